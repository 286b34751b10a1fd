/* Power in both exports, and in a part of a recording. */
#include "tests/support/check.h"

#include "decode/fact.h"
#include "decode/gauge.h"
#include "tests/support/automation.h"
#include "tests/support/capture.h"
#include "tests/support/power_story.h"

#define COUNTER(seconds, name, value)                                                              \
    "\"ts\":" seconds "000000.000,\"name\":\"" name "\",\"args\":{\"value\":" value "}}"

static const char *export_of(struct power_story story, enum export_format format)
{
    struct bytes file = power_story_record(story);
    const char *text = automation_export(&file, format, (struct span){0});
    ARRAY_FREE(&file);
    return text;
}

TEST(lines_give_means_with_their_spans_and_ids_with_their_names)
{
    const char *text =
        export_of((struct power_story){.sleeps = true, .is_plugged_in = true}, EXPORT_JSONL);
    assert_contains(text, "{\"time_ns\":999999999,\"cpu\":null,\"kind\":\"gauge_mean\",\"lane\":"
                          "\"platform\",\"gauge\":\"zone_watts\",\"zone\":3,\"name\":\"dram\","
                          "\"value\":0.8,\"unit\":\"watts\",\"span_ns\":1000000000,"
                          "\"weight_ns\":1000000000}\n");
    assert_contains(text, "\"gauge\":\"package_c10\",\"package\":0,\"value\":61,");
    assert_contains(text, "\"cpu\":3,\"kind\":\"gauge_mean\",\"gauge\":\"delivered_mhz\",\"value\":"
                          "2300,\"unit\":\"mhz\",\"span_ns\":1000000000,\"weight_ns\":40000000}");
    assert_contains(text, "\"status\":\"charging\",\"energy_mwh\":50100,\"charge_permille\":810}");
    assert_contains(text, "\"kind\":\"zone\",\"fact\":true,\"id\":2,\"zone_kind\":\"graphics\","
                          "\"package\":0,\"text\":\"uncore\"}");
    assert_contains(text, "\"kind\":\"watts_basis\",\"fact\":true,\"basis\":\"packages\"}");
    assert_contains(text, "\"length_ns\":10000000000,\"hardware_ns\":9800000000}");
}

TEST(a_part_of_a_recording_keeps_the_names_the_battery_and_the_part_of_a_mean)
{
    struct bytes file = power_story_record((struct power_story){0});
    struct bytes part = record_capture(&file, (struct span){10250 * NS_PER_MS, 10750 * NS_PER_MS});
    const char *text = automation_export(&part, EXPORT_JSONL, (struct span){0});
    assert_contains(text, "\"name\":\"package-0\",\"value\":5.2,\"unit\":\"watts\","
                          "\"span_ns\":500000000,\"weight_ns\":500000000}");
    assert_contains(text, "\"status\":\"discharging\",\"energy_mwh\":50100");
    assert_contains(text, "\"basis\":\"packages\"");
    ARRAY_FREE(&part);
    ARRAY_FREE(&file);
}

TEST(each_figure_has_a_counter_of_its_own)
{
    const char *text = export_of((struct power_story){.package_count = 2}, EXPORT_TRACE_EVENT);
    assert_contains(text, COUNTER("10", "machine power W", "10.4"));
    assert_contains(text, COUNTER("10", "zone package-1 power W", "5.2"));
    assert_contains(text, COUNTER("10", "zone dram (package 1) power W", "0.8"));
    assert_contains(text, COUNTER("10", "machine battery W", "7.9"));
    assert_contains(text, COUNTER("10", "package 1 measured C10 %", "61"));
    assert_contains(text, COUNTER("10", "core 2 measured C7 %", "92.5"));
    assert_contains(text, COUNTER("10", "CPU 3 delivered MHz", "2300"));
    assert_contains(text, "\"machine battery charge %\",\"args\":{\"value\":81}");
    assert_lacks(text, "\"value\":-1");
    assert_lacks(text, "gauge_mean");
}

TEST(a_counter_does_not_hold_its_value_through_unknown_time)
{
    const char *text = export_of((struct power_story){.sleeps = true}, EXPORT_TRACE_EVENT);
    assert_contains(text, COUNTER("5", "machine power W", "-1"));
    assert_contains(text, COUNTER("5", "CPU 3 delivered MHz", "-1"));
    assert_contains(text, COUNTER("15", "machine power W", "5.2"));

    text = export_of((struct power_story){.is_plugged_in = true}, EXPORT_TRACE_EVENT);
    assert_contains(text, COUNTER("15", "machine battery W", "-1"));
    const char *change = strstr(text, "\"status\":\"charging\"");
    assert_non_null(change);
    assert_lacks(change + 1, "\"status\"");
}

/* A core is read at 1 s, sleeps, and is next read at 9 s. */
static void put_long_sleep(struct batch *batch)
{
    gauge_add_mean(&batch->events, GAUGE_CORE_C7, 0, (struct span){0, NS_PER_S}, 50, NS_PER_S);
    gauge_add_mean(&batch->events, GAUGE_CORE_C7, 0, (struct span){8 * NS_PER_S, 9 * NS_PER_S}, 99,
                   8 * NS_PER_S);
}

TEST(a_mean_that_follows_a_long_sleep_is_drawn_over_it)
{
    const char *text = export_of(
        (struct power_story){.has_nothing = true, .put_more = put_long_sleep}, EXPORT_TRACE_EVENT);
    assert_contains(text, COUNTER("1", "core 0 measured C7 %", "99"));
    assert_lacks(text, COUNTER("1", "core 0 measured C7 %", "-1"));
    assert_contains(text, COUNTER("9", "core 0 measured C7 %", "-1"));
}

static void put_strange_zone(struct batch *batch)
{
    struct event fact = event_make(FACT_ZONE, 0, 0);
    fact.zone.id = 3;
    fact_put(&batch->facts, &fact, "a\"\n\033%s");
}

TEST(a_zone_s_name_stays_text)
{
    const struct power_story story = {.put_more = put_strange_zone};
    assert_contains(export_of(story, EXPORT_JSONL), "\"name\":\"a\\\"\\u000a\\u001b%s\"");
    assert_contains(export_of(story, EXPORT_TRACE_EVENT), "\"zone a\\\"\\u000a\\u001b%s power W\"");
}

RUN_TESTS(T(lines_give_means_with_their_spans_and_ids_with_their_names),
          T(a_part_of_a_recording_keeps_the_names_the_battery_and_the_part_of_a_mean),
          T(each_figure_has_a_counter_of_its_own),
          T(a_counter_does_not_hold_its_value_through_unknown_time),
          T(a_mean_that_follows_a_long_sleep_is_drawn_over_it), T(a_zone_s_name_stays_text))
