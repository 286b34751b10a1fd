/* What people type, and outside text on its way to a terminal, JSON or CSV. */
#include "decode/files/file_kind.h"
#include "decode/support/text.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/scenario.h"
#include "tui/options/options.h"
#include "tui/options/quantity.h"
#include "views/text/format.h"

#include <math.h>
#include <string.h>

TEST(durations_as_people_type_them)
{
    static const struct {
        const char *text;
        int64_t ms;
    } accepted[] = {{"10", 10000},   {"10s", 10000},     {"1.5 s", 1500}, {"1m30s", 90000},
                    {"500MS", 500},  {"0.1", 100},       {".5s", 500},    {" 2 min ", 120000},
                    {"1:30", 90000}, {"1h 1m", 3660000}, {"1000µs", 1}};
    static const char *const refused[] = {"",     "s",    "-1s", "1,5s", "10x",
                                          "1s1m", "1m30", "1e3", "1:75", "99999999999999999999d",
                                          "nan"};
    struct fault fault;
    int64_t found_ns;
    for (size_t i = 0; i < COUNT_OF(accepted); i++) {
        assert_true(quantity_parse_duration(accepted[i].text, &found_ns, &fault));
        assert_int_equal(found_ns, accepted[i].ms * NS_PER_MS);
    }
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        assert_false(quantity_parse_duration(refused[i], &found_ns, &fault));
        assert_contains(fault.text, refused[i]);
    }
}

TEST(sizes_and_buckets)
{
    struct fault fault;
    struct buckets buckets;
    uint64_t bytes;
    assert_true(quantity_parse_size("64MiB", &bytes, &fault) && bytes == 67108864);
    assert_true(quantity_parse_size("1.5 GB", &bytes, &fault) && bytes == 1500000000);
    assert_false(quantity_parse_size("64 parsecs", &bytes, &fault));
    assert_true(quantity_parse_buckets("100us, 1ms,1s", &buckets, &fault));
    assert_int_equal(buckets.count, 3);
    assert_int_equal(buckets.limits_ns[1], 1000000);
    assert_false(quantity_parse_buckets("1ms,100us", &buckets, &fault));
    assert_false(quantity_parse_buckets("100,200", &buckets, &fault));
    assert_false(quantity_parse_buckets("1ms,", &buckets, &fault));
}

#define REFUSAL(...) refusal((char *[]){__VA_ARGS__, NULL})

static const char *refusal(char **arguments)
{
    static struct fault fault;
    struct options options;
    return options_parse(&options, arguments, &fault) ? "accepted" : fault.text;
}

TEST(wrong_usage_is_named)
{
    assert_contains(REFUSAL("report", "-d", "1.5", "s"), "accepted");
    assert_contains(REFUSAL("--frobnicate"), "no option --frobnicate");
    assert_contains(REFUSAL("record"), "needs a file to write");
    assert_contains(REFUSAL("report", "--from", "5", "--to", "2"), "later than --from");
    assert_contains(REFUSAL("a.etl", "-d", "5"), "use --from and --to");
    assert_contains(REFUSAL("--format", "json"), "it does to `waketop report`");
    assert_contains(REFUSAL("sleep", "5"), "put -- before it");
    assert_contains(REFUSAL("--collect", "idle,hepa"), "'hepa' is not one of");
    assert_contains(REFUSAL("--collect", "heap"), "need a target");
    assert_contains(REFUSAL("--pid", "-4"), "not the number of a process");
}

TEST(foreign_files_are_named_for_what_they_are)
{
    static const char *const kinds[][2] = {{"", "empty"},
                                           {"PK\3\4....", "zip archive"},
                                           {"\x1f\x8b\x08", "gzip"},
                                           {"hello\n", "text file"},
                                           {"\x7f\x45LF\2", "a program"},
                                           {"\xff\xfe\x89", "PowerShell"}};
    struct fault fault;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        assert_int_equal(
            file_kind_identify((const uint8_t *)kinds[i][0], strlen(kinds[i][0]), &fault),
            FILE_KIND_NONE);
        assert_contains(fault.text, kinds[i][1]);
    }
}

TEST(names_from_a_trace_stay_text)
{
    struct bytes file = synthesize("cpus 1\nlength 1s\nmodel \x1b]0;x\x07\xc2\x9b\xe2\x80\xae\"\\\n"
                                   "state =cmd|\"a\",\x1b[2J 1 1us 1us 1\ncpu 0 sleep 1ms 0\n");
    const char *report = report_capture(&file, (struct span){0}, REPORT_CSV);
    assert_contains(report, ",\"'=cmd|\"\"a\"\",?[2J\"\n");
    report = report_capture(&file, (struct span){0}, REPORT_JSON);
    assert_contains(report, "\"\\u001b]0;x\\u0007\\u009b\\u202e\\\"\\\\\"");
    report = report_capture(&file, (struct span){0}, REPORT_TEXT);
    assert_contains(report, "?]0;x???\"\\");
    assert_lacks(report, "\x1b");

    struct rig rig;
    rig_open(&rig, &file, 200, 60);
    assert_contains(rig_screen(&rig), "?]0;x???\"\\");
    assert_lacks(rig_screen(&rig), "\x1b");
    rig_close(&rig);
    ARRAY_FREE(&file);
}

TEST(unknown_is_never_zero)
{
    assert_string_equal(format_percent(NAN).text, "-");
    assert_string_equal(format_rate(NAN).text, "-");
    assert_string_equal(format_length(TIME_LIMIT_NS).text, "-");
    assert_string_equal(format_percent(0.001).text, "<0.1");
}

TEST(figures_as_people_read_them)
{
    assert_string_equal(format_length(999600).text, "1 ms");
    assert_string_equal(format_length(1250000).text, "1.25 ms");
    assert_string_equal(format_bytes(1536).text, "1.5 KiB");
    assert_string_equal(format_bytes(MIB - 1).text, "1 MiB");
    assert_string_equal(format_date(1709251199).text, "2024-02-29 23:59:59");
    assert_string_equal(format_clock(3723 * NS_PER_S).text, "1:02:03");
}

TEST(only_ascii_letters_have_a_case)
{
    assert_true(text_contains_ignoring_case("aaAb", "AaB"));
    assert_true(text_contains_ignoring_case("", ""));
    assert_false(text_contains_ignoring_case("ab", "abc"));
    assert_false(text_contains_ignoring_case("É", "é"));
    assert_true(text_compare_ignoring_case("a", "B") < 0);
    assert_true(text_compare_ignoring_case("É", "z") > 0);
}

RUN_TESTS(T(only_ascii_letters_have_a_case), T(durations_as_people_type_them), T(sizes_and_buckets),
          T(wrong_usage_is_named), T(foreign_files_are_named_for_what_they_are),
          T(names_from_a_trace_stay_text), T(unknown_is_never_zero), T(figures_as_people_read_them))
