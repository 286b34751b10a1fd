/* Reports that are read back from their JSON. */
#include "tests/support/check.h"

#include "decode/support/text.h"
#include "tests/support/capture.h"
#include "tests/support/power_story.h"
#include "views/reports/comparison_output.h"
#include "views/reports/saved_report.h"

#define FRAME "{\"schema\": 1, \"source\": {\"kind\": \"etl\"}, \"warnings\": "

/* Why it is refused, or else its comparison with `other`, or with itself. */
static const char *outcome_of(const char *json, const struct value *other)
{
    static struct fault fault;
    static struct bytes text;
    struct value tree = {0};
    bool is_read = saved_report_read(json, &tree, &fault);
    struct comparison comparison = {.names = {"a", "b"}, .reports = {&tree, other ? other : &tree}};
    text.count = 0;
    if (is_read) {
        comparison_make(&comparison);
        comparison_judge(&comparison, (struct threshold){.text = "w", .metric_name = "watts"});
        comparison_judge(
            &comparison,
            (struct threshold){.text = "s", .metric_name = "wakeups", .guards_sleep = true});
        comparison_output_json(&comparison, &text);
        comparison_output_print(&comparison, &text);
        comparison_free(&comparison);
    }
    value_free(&tree);
    return is_read ? (const char *)text.items : fault.text;
}

/* The caller frees both. */
static char *report_story(struct value *tree)
{
    struct bytes file = power_story_record((struct power_story){.cycle_ns = NS_PER_S});
    struct model *model = model_create(&(struct model_settings){0});
    read_capture(&file, (struct chunk_sink){model_take, model});
    const struct figures *totals = model_totals(model);
    *tree = report_tree(&(struct report){.model = model, .figures = totals, .kind = "etl"});
    char *json = text_duplicate(report_figures(model, totals, REPORT_JSON));
    model_destroy(model);
    ARRAY_FREE(&file);
    return json;
}

TEST(a_report_has_the_figures_of_its_capture)
{
    struct value tree;
    char *json = report_story(&tree);
    assert_true(saved_report_is_likely(json));
    const char *text = outcome_of(json, &tree);
    assert_contains(text, "package 0 went from 4.70 W to 4.70 W");
    assert_contains(text, "No change in ");
    assert_lacks(text, "Not shared");

    text = outcome_of(FRAME "[]}", &tree);
    assert_contains(text, "all power figures: only after");
    assert_contains(text, "UNKNOWN w");
    value_free(&tree);
    free(json);
}

TEST(escapes_become_text_that_stays_harmless)
{
    assert_contains(outcome_of(FRAME "[\"\\\"\\/\\u00b5\\ud83d\\ude00\\u001b\\n\\u0000\"]}", NULL),
                    "Warning: \"/µ\xf0\x9f\x98\x80??\xef\xbf\xbd\n");
}

TEST(what_is_no_whole_report_is_refused)
{
    static const char *const cases[][2] = {
        {FRAME "[\"a", "cut off"},
        {FRAME "[\"\\u12\"]}", "damaged"},
        {FRAME "[], \"a\": 1e99}", "damaged"},
        {FRAME "[], \"a\": 1.2.3}", "damaged"},
        {FRAME "[[[[[[[[[[[[[[]]]]]]]]]]]]]]}", "damaged"},
        {FRAME "[]} {}", "damaged"},
        {FRAME "[null]}", "no report"},
        {FRAME "null}", "no report"},
        {"{\"schema\": 1, \"source\": {\"kind\": \"\\u001b\"}, \"warnings\": []}", "no report"},
        {"{\"schema\": 2}", "a later waketop"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(outcome_of(cases[i][0], NULL), cases[i][1]);

    char whole[] = FRAME "[\"\\n\\ud83d\\ude00\"], \"a\": [true, false, null, -1.5, {}]}";
    assert_contains(outcome_of(whole, NULL), "share no figures");
    for (size_t length = strlen(whole); length-- > 0;) {
        whole[length] = '\0';
        assert_contains(outcome_of(whole, NULL), "its JSON is ");
    }
}

/* Each key in turn, of those that differ, loses its name and so its value. */
TEST(a_report_may_lack_any_figure)
{
    struct value tree;
    char *json = report_story(&tree);
    size_t compared = 0;
    for (char *end = json; (end = strstr(end + 1, "\": "));) {
        char key[64] = "", *start = end - 1, last = end[-1];
        while (*start != '\n')
            start--;
        text_append(key, sizeof key, "%.*s", (int)(end + 1 - start), start);
        if (strstr(json, key) != start)
            continue;
        end[-1] = '#';
        compared += strstr(outcome_of(json, &tree), "\"compared\"") != NULL;
        end[-1] = last;
    }
    assert_true(compared > 50);
    value_free(&tree);
    free(json);
}

RUN_TESTS(T(a_report_has_the_figures_of_its_capture), T(escapes_become_text_that_stays_harmless),
          T(what_is_no_whole_report_is_refused), T(a_report_may_lack_any_figure))
