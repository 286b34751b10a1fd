#include "tests/support/check.h"
#include "views/text/symbol_words.h"

#define QUEUE "net!app::io::Queue<app::Packet, app::Lock>::drain"

TEST(a_name_loses_its_types_then_its_scopes_then_its_end)
{
    static const struct {
        const char *symbol;
        int width;
        const char *fitted;
    } cases[] = {
        {QUEUE, 49, QUEUE},
        {QUEUE, 48, "net!app::io::Queue<>::drain"},
        {QUEUE, 26, "net!…io::Queue<>::drain"},
        {QUEUE, 19, "net!…Queue<>::drain"},
        {QUEUE, 18, "net!…drain"},
        {QUEUE, 9, "net!…dra…"},
        {"nt!KeFlushMultipleRangeTb", 12, "nt!KeFlushM…"},
        {"app::rows::Row::operator!", 16, "…Row::operator!"},
        {"a!<app::Row as core::clone::Clone>::clone", 30, "a!<app::Row as Clone>::clone"},
        {"nt!KeSetTimer", 0, "…"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(symbol_words_fit(cases[i].symbol, cases[i].width, "…").text,
                            cases[i].fitted);
    assert_string_equal(symbol_words_fit(QUEUE, 21, "...").text, "net!...Queue<>::drain");
}

RUN_TESTS(T(a_name_loses_its_types_then_its_scopes_then_its_end))
