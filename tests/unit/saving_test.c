/* Power in `diff` and in the metrics. */
#include "tests/support/check.h"

#include "decode/fact.h"
#include "decode/gauge.h"
#include "decode/support/text.h"
#include "tests/support/automation.h"
#include "tests/support/capture.h"
#include "tests/support/power_story.h"
#include "tui/options/conditions.h"

static const struct power_story usual = {0}, held = {.held_packages = 1};
static const struct power_story fixed = {.saved_watts = 1.3};

/* With its lines joined, since the sentence is wrapped. */
static const char *diff_of(struct power_story before, struct power_story after,
                           const char *condition)
{
    static char text[16 * KIB];
    text_copy(text, sizeof text,
              automation_diff(power_story_record(before), power_story_record(after), condition,
                              REPORT_TEXT));
    for (char *at = text; (at = strchr(at, '\n'));)
        *at = ' ';
    return text;
}

static const char *json_of(struct power_story before, struct power_story after)
{
    return automation_diff(power_story_record(before), power_story_record(after), "watts>+10%",
                           REPORT_JSON);
}

static const char *metrics_of(struct power_story story)
{
    struct bytes file = power_story_record(story);
    const char *text = report_capture(&file, (struct span){0}, REPORT_OPENMETRICS);
    ARRAY_FREE(&file);
    return text;
}

TEST(a_fix_is_told_in_watts_and_residency)
{
    assert_matches_file(automation_diff(power_story_record(held), power_story_record(fixed),
                                        "watts>+10%", REPORT_TEXT),
                        "power-diff.txt");
    assert_contains(json_of(held, fixed), "\"saving\": {\n    \"figure\": \"watts\",\n"
                                          "    \"watts\": 1.300,\n    \"percent\": 27.660,\n"
                                          "    \"finding\": \"Saved 1.30 W (28%): ");
}

TEST(a_cost_and_no_change_are_told_too)
{
    const char *text = diff_of(fixed, held, "watts>+10%");
    assert_contains(text, "Cost 1.30 W more (38%): package 0 went from 3.40 W to 4.70 W;");
    assert_contains(text, "package C10 fell from 61.0% to 0.0%.");
    assert_contains(json_of(fixed, held), "\"watts\": -1.300,");
    text = diff_of(usual, (struct power_story){.saved_watts = 0.02}, "watts>+10%");
    assert_contains(text, "About the same power: ");
    assert_lacks(text, "measured");
    assert_contains(diff_of((struct power_story){.has_shallow_cores = true}, usual, "watts>+1%"),
                    "core C7 rose from 0.0% to 92.0%.");
}

TEST(a_rise_fails_by_a_proportion_or_by_watts)
{
    assert_contains(diff_of(fixed, usual, "watts>+35%"),
                    "FAILED watts>+35%: power of the packages went from 3.40 W to 4.70 W");
    assert_contains(diff_of(fixed, usual, "watts>+40%"), "ok watts");
    assert_contains(diff_of(fixed, usual, "watts>+1.2W"), "FAILED");
    assert_contains(diff_of(fixed, usual, "watts>+1400mW"), "ok watts");
    assert_contains(diff_of(fixed, usual, "battery_watts>+15%"), "FAILED");
    assert_contains(diff_of(fixed, usual, "battery_watts>+25%"), "ok battery_watts");
}

TEST(watts_of_different_things_are_not_compared)
{
    const struct power_story two = {.package_count = 2, .has_no_battery = true};
    const char *text = diff_of(usual, two, "watts>+10%");
    assert_contains(text, "No saving can be told: the watts are of package 0 before, but of 2");
    assert_contains(text, "UNKNOWN watts>+10%: the watts are of package 0 before, but of 2");
    assert_lacks(json_of(usual, two), "\"figure\": \"watts\"");
    assert_contains(json_of(usual, two), "\"failed\": null");

    text = diff_of(usual, (struct power_story){.has_only_battery = true, .saved_watts = 1},
                   "watts>+10%");
    assert_contains(text, "Saved 1.00 W (13%): the battery went from 7.90 W to 6.90 W.");
    assert_contains(text, "UNKNOWN watts>+10%: the watts are of package 0 before, but of the");
}

TEST(a_side_without_watts_cannot_pass)
{
    const struct power_story nothing = {.has_nothing = true};
    const char *text = diff_of(usual, nothing, "watts>+10%");
    assert_contains(text, "all power figures: only before (after: This machine has no energy");
    assert_contains(text, "UNKNOWN watts>+10%");
    assert_contains(json_of(nothing, usual), "\"saving\": null");
    assert_contains(diff_of(nothing, nothing, "watts>+10%"), "UNKNOWN");
    assert_contains(
        diff_of(usual, (struct power_story){.has_no_battery = true}, "battery_watts>+1W"),
        "UNKNOWN");
}

static void put_last_seconds(struct batch *batch)
{
    struct event fact = event_make(FACT_WATTS_BASIS, 0, 0);
    struct span end = {19 * NS_PER_S, 20 * NS_PER_S};
    fact.watts_basis.basis = WATTS_BATTERY;
    fact_put(&batch->facts, &fact, NULL);
    gauge_add_mean(&batch->events, GAUGE_WATTS, 0, end, 2, NS_PER_S);
    gauge_add_mean(&batch->events, GAUGE_BATTERY_WATTS, 0, end, 2, NS_PER_S);
}

TEST(watts_of_a_small_part_do_not_speak_for_a_capture)
{
    const struct power_story whole = {.has_only_battery = true};
    const struct power_story part = {.has_nothing = true, .put_more = put_last_seconds};
    const char *text = diff_of(whole, part, "watts>+10%");
    assert_contains(text, "No saving can be told: the watts are known for only 1 s of the 20 s");
    assert_contains(text, "UNKNOWN watts>+10%: the watts are known for only 1 s of the 20 s after");
    assert_lacks(text, "2.00 W");
    assert_contains(diff_of(part, whole, "battery_watts>+10%"),
                    "UNKNOWN battery_watts>+10%: the battery's watts are known for only 1 s of the "
                    "20 s before");
    assert_contains(diff_of(usual, (struct power_story){.sleeps = true}, "watts>+10%"), "ok watts");
}

static void put_requests(struct batch *batch)
{
    for (unsigned cpu = 0; cpu < 8; cpu++) {
        struct event *event = event_add(&batch->events, EVENT_MEASURE, cpu, 0);
        event->about = (uint16_t)cpu;
        event->measure.measure = MEASURE_REQUESTED_MHZ;
        event->measure.value = 3900;
    }
}

static void put_faster_cpu(struct batch *batch)
{
    gauge_add_mean(&batch->events, GAUGE_DELIVERED_MHZ, 3, (struct span){0, NS_PER_S}, 4000,
                   NS_PER_S);
}

TEST(a_requested_frequency_is_never_taken_for_a_delivered_one)
{
    const struct power_story asked = {.has_nothing = true, .put_more = put_requests};
    const struct power_story both = {.put_more = put_requests};
    const char *text = diff_of(asked, both, "busy>+1%");
    assert_contains(text, "frequency: requested before, delivered after");
    assert_lacks(text, "MHz");
    text = diff_of(both, (struct power_story){.has_nothing = true, .put_more = put_faster_cpu},
                   "busy>+1%");
    assert_contains(text, "frequency  CPU 3 (delivered)  2300 MHz  4000 MHz");

    text = metrics_of(both);
    assert_contains(text, "waketop_cpu_frequency_hertz{cpu=\"3\"} 2300000000\n");
    assert_contains(text, "waketop_cpu_requested_frequency_hertz{cpu=\"3\"} 3900000000\n");
    text = metrics_of(asked);
    assert_contains(text, "waketop_cpu_frequency_hertz{cpu=\"3\"} 3900000000\n");
    assert_lacks(text, "delivered_frequency");
}

static void put_late_zone(struct batch *batch)
{
    gauge_add_mean(&batch->events, GAUGE_ZONE_WATTS, 4,
                   (struct span){19900 * NS_PER_MS, 20 * NS_PER_S}, 3, 100 * NS_PER_MS);
}

TEST(a_zone_of_a_short_time_alone_is_left_out_of_the_metrics)
{
    const char *text = metrics_of((struct power_story){.put_more = put_late_zone});
    assert_contains(text, "waketop_zone_watts{zone=\"dram\"");
    assert_lacks(text, "zone 4");
}

TEST(a_condition_without_sense_is_refused)
{
    static const char *const mistakes[][2] = {{"package_c10>+5%", "is no fault"},
                                              {"zone_watts>+5%", "zones overlap"},
                                              {"watts>+0,5W", "has a comma"},
                                              {"volts>+1%", "a gauge: watts, battery_watts"}};
    struct fault fault;
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        assert_false(condition_parse_threshold(mistakes[i][0], &(struct threshold){0}, &fault));
        assert_contains(fault.text, mistakes[i][1]);
    }
    assert_lacks(fault.text, "_c");
}

TEST(the_metrics_have_power_in_base_units)
{
    static const char *const lines[] = {
        "waketop_watts{basis=\"packages\"} 9.4\n",
        "waketop_zone_watts{zone=\"dram\",package=\"1\",kind=\"memory\"} 0.8\n",
        "waketop_battery_watts 7.9\n",
        "waketop_battery_charge_ratio 0.81\n",
        "waketop_package_measured_state_ratio{package=\"1\",state=\"C10\"} 0.61\n",
        "waketop_cpu_measured_state_ratio{cpu=\"3\",state=\"C7\"} 0.925\n",
        "waketop_cpu_delivered_frequency_hertz{cpu=\"3\"} 2300000000\n",
        "waketop_cpu_throttled_ratio{cpu=\"3\"} 0.2\n"};
    const char *text = metrics_of((struct power_story){.package_count = 2, .is_throttled = true});
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_contains(text, lines[i]);
    assert_lacks(metrics_of((struct power_story){.has_nothing = true}), "watts");
}

static void put_strange_zone(struct batch *batch)
{
    struct event fact = event_make(FACT_ZONE, 0, 0);
    fact.zone.id = 1;
    fact_put(&batch->facts, &fact, "a\"\\\n\033[2J");
}

TEST(a_zone_s_name_stays_text)
{
    struct power_story before = {.put_more = put_strange_zone}, after = before;
    after.saved_watts = 1;
    assert_contains(metrics_of(before),
                    "{zone=\"a\\\"\\\\??[2J\",package=\"\",kind=\"other\"} 2\n");
    assert_contains(diff_of(before, after, "watts>+1%"), "zone a\"\\??[2J ");
}

RUN_TESTS(T(a_fix_is_told_in_watts_and_residency), T(a_cost_and_no_change_are_told_too),
          T(a_rise_fails_by_a_proportion_or_by_watts),
          T(watts_of_different_things_are_not_compared), T(a_side_without_watts_cannot_pass),
          T(watts_of_a_small_part_do_not_speak_for_a_capture),
          T(a_requested_frequency_is_never_taken_for_a_delivered_one),
          T(a_zone_of_a_short_time_alone_is_left_out_of_the_metrics),
          T(a_condition_without_sense_is_refused), T(the_metrics_have_power_in_base_units),
          T(a_zone_s_name_stays_text))
