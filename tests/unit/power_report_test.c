/* The report's `power` section, and what was delivered in its `perf` section. */
#include "decode/fact.h"
#include "decode/gauge.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/power_story.h"

static const char *window_of(struct power_story story, struct span window,
                             enum report_format format)
{
    struct bytes file = power_story_record(story);
    const char *text = report_capture(&file, window, format);
    ARRAY_FREE(&file);
    return text;
}

static const char *report_of(struct power_story story, enum report_format format)
{
    return window_of(story, (struct span){0}, format);
}

TEST(the_section_has_every_figure)
{
    const char *csv = report_of((struct power_story){.package_count = 2}, REPORT_CSV);
    assert_figure(csv, "power,,machine.basis", "packages");
    assert_figure(csv, "power,,machine.watts", "9.400");
    assert_figure(csv, "power,,machine.energy_uj", "188000000");
    assert_figure(csv, "power,,zones.7.name", "dram");
    assert_figure(csv, "power,,zones.7.kind", "memory");
    assert_figure(csv, "power,,zones.7.package", "1");
    assert_figure(csv, "power,,zones.7.energy_uj", "16000000");
    assert_figure(csv, "power,,battery.status", "discharging");
    assert_figure(csv, "power,,battery.watts", "7.900");
    assert_figure(csv, "power,,battery.charge_percent", "81.000");
    assert_figure(csv, "power,,battery.left_ns", "22830000000000"); /* 50.1 Wh over 7.9 W */
    assert_figure(csv, "power,,packages.1.residency.4.name", "C10");
    assert_figure(csv, "power,,packages.1.residency.4.percent", "61.000");
    assert_figure(csv, "power,,packages.1.rest_percent", "10.000");
    assert_figure(csv, "power,11,delivered_mhz", "2300");
    assert_figure(csv, "power,11,residency.2.percent", "92.500");
    assert_figure(csv, "power,,finding", "");
    assert_figure(csv, "idle,,platform", "");
    assert_lacks(csv, "incomplete,,power");
}

TEST(the_text_sets_what_was_measured_beside_what_was_requested)
{
    assert_matches_file(
        report_of((struct power_story){.held_packages = 1, .sleeps = true, .is_throttled = true},
                  REPORT_TEXT),
        "power-report.txt");
}

TEST(the_text_of_many_cpus_has_means_and_the_worst)
{
    const char *text =
        report_of((struct power_story){.package_count = 32, .cycle_ns = 5 * NS_PER_S}, REPORT_TEXT);
    assert_contains(text, "\n  8 in package 31    |    4.0  96.0  |     6.5  0.5  1.0  92.0  |"
                          "       2350\n"
                          "  most awake: CPU 6  |    4.0  96.0  |     8.0  0.5  1.0  90.5  |"
                          "       2600\n");
    for (const char *line = strstr(text, "\nPower: ") + 1; *line; line += strcspn(line, "\n") + 1)
        assert_in_range(strcspn(line, "\n"), 0, 100);
}

static enum zone_kind second_kind;

static void put_two_zones(struct batch *batch)
{
    for (uint16_t id = 0; id < 2; id++) {
        struct event fact = event_make(FACT_ZONE, 0, 0);
        fact.zone.id = id;
        fact.zone.kind = (uint8_t)(id ? second_kind : ZONE_PACKAGE);
        fact_put(&batch->facts, &fact, id ? "second" : "package-0");
        gauge_add(&batch->events, GAUGE_ZONE_WATTS, id, 0, 5);
    }
}

TEST(only_zones_that_overlap_are_said_to)
{
    for (second_kind = 0; second_kind < ZONE_KIND_COUNT; second_kind++) {
        const char *text = report_of(
            (struct power_story){.has_nothing = true, .put_more = put_two_zones}, REPORT_TEXT);
        assert_int_equal(strstr(text, "these overlap") == NULL,
                         second_kind == ZONE_PACKAGE || second_kind == ZONE_MEMORY);
    }
}

TEST(a_machine_without_the_hardware_has_one_line_on_it)
{
    const char *text = report_of((struct power_story){.has_nothing = true}, REPORT_TEXT);
    assert_contains(text, "\nNo power figures: This machine has no energy counters.\n");
    assert_lacks(text, "Power:");
    text = report_of((struct power_story){.has_nothing = true}, REPORT_CSV);
    assert_figure(text, "power,,", "");
    assert_figure(text, "unavailable,,power", "This machine has no energy counters.");
}

TEST(a_battery_alone_gives_the_machines_watts_while_it_discharges)
{
    const struct power_story story = {.has_only_battery = true, .is_plugged_in = true};
    const char *text = report_of(story, REPORT_TEXT);
    assert_contains(text, "Power: the machine on battery drew 7.90 W, or 118 J in 15 s\n"
                          "  battery  7.90 W  118 J  charging, 81%; known for 15 s\n"
                          "  This machine has no energy counters. This machine has no residency");
    assert_lacks(text, "measured");
    text = window_of(story, (struct span){16 * NS_PER_S, 0}, REPORT_CSV);
    assert_figure(text, "power,,machine.basis", "battery");
    assert_figure(text, "power,,machine.energy_uj", "");
    assert_figure(text, "power,,battery.status", "charging");
    assert_figure(text, "power,,battery.left_ns", "");
    assert_contains(text, "incomplete,,power,");
    assert_figure(window_of(story, (struct span){0, 15 * NS_PER_S}, REPORT_CSV),
                  "power,,battery.status", "discharging");
}

static void assert_run(struct power_story story, const char *sentence)
{
    struct bytes file = power_story_record(story), text = {0};
    struct model *model = model_create(&(struct model_settings){0});
    read_capture(&file, (struct chunk_sink){model_take, model});
    report_write(
        &(struct report){
            .model = model, .figures = model_totals(model), .kind = "live", .command_ended = true},
        REPORT_TEXT, &text);
    assert_contains((const char *)text.items, sentence);
    model_destroy(model);
    ARRAY_FREE(&file);
    ARRAY_FREE(&text);
}

TEST(a_commands_run_has_the_machines_joules)
{
    assert_run((struct power_story){0}, "undecoded\nIn the run, the processor package used 94.0 J "
                                        "(4.70 W) for all that ran, not the command alone.\n");
    assert_run((struct power_story){.has_only_battery = true, .is_plugged_in = true},
               "\nIn 15 s of the run's 20 s, the machine on battery used 118 J");
    assert_run((struct power_story){.sleeps = true}, "\nIn 10 s of the run's 20 s, the processor");
    assert_run((struct power_story){.has_nothing = true}, "undecoded\n\n");
}

TEST(hardware_sleep_is_of_a_whole_suspension)
{
    const struct power_story story = {.sleeps = true};
    assert_figure(report_of(story, REPORT_CSV), "suspensions,,0.hardware_sleep_ns", "9800000000");
    assert_figure(window_of(story, (struct span){0, 8 * NS_PER_S}, REPORT_CSV),
                  "suspensions,,0.hardware_sleep_ns", "");
}

static void put_no_requests(struct batch *batch)
{
    fact_put_note(&batch->facts, NOTE_NO_HWP, "They were not collected.");
}

TEST(what_was_delivered_needs_no_requests)
{
    const char *csv = report_of(
        (struct power_story){.is_throttled = true, .put_more = put_no_requests}, REPORT_CSV);
    assert_figure(csv, "perf,5,delivered_mhz", "2500");
    assert_figure(csv, "perf,5,delivered_percent", "125.000");
    assert_figure(csv, "perf,5,utility_percent", "5.000");
    assert_figure(csv, "perf,1,utility_percent", "4.200");
    assert_figure(csv, "perf,5,requested_mhz", "");
    assert_figure(csv, "perf,5,throttled_percent", "0.000");
    assert_figure(csv, "perf,3,throttled_percent", "20.000");
    assert_figure(csv, "incomplete,,perf", "No requests: They were not collected.");
}

static void put_requests(struct batch *batch)
{
    for (unsigned cpu = 0; cpu < 2; cpu++) {
        struct event *event = event_add(&batch->events, EVENT_MEASURE, cpu, 0);
        event->about = (uint16_t)cpu;
        event->measure.measure = MEASURE_REQUESTED_MHZ;
        event->measure.value = 3900;
    }
}

static void put_requests_and_one_delivery(struct batch *batch)
{
    put_requests(batch);
    gauge_add_mean(&batch->events, GAUGE_DELIVERED_MHZ, 0, (struct span){0, NS_PER_S}, 800,
                   NS_PER_MS);
}

TEST(a_request_never_stands_among_what_was_delivered)
{
    struct power_story story = {.has_nothing = true, .put_more = put_requests};
    const char *text = report_of(story, REPORT_CSV);
    assert_figure(text, "perf,1,frequency_mhz", "3900");
    assert_figure(text, "perf,1,delivered_mhz", "");
    assert_contains(report_of(story, REPORT_TEXT), " raw   MHz  |  perf%");
    story.put_more = put_requests_and_one_delivery;
    text = report_of(story, REPORT_CSV);
    assert_figure(text, "perf,0,frequency_mhz", "800");
    assert_figure(text, "power,0,delivered_mhz", "800");
    assert_figure(text, "perf,1,frequency_mhz", "");
    assert_figure(text, "perf,1,requested_mhz", "3900");
    assert_contains(report_of(story, REPORT_TEXT), " raw  |  MHz  perf%");
}

static void put_odd_facts(struct batch *batch)
{
    struct event fact = event_make(FACT_ZONE, 0, 0);
    fact.zone.kind = 200;
    fact_put(&batch->facts, &fact, "=1\x1b[2J\n\"");
    fact = event_make(FACT_WATTS_BASIS, 0, 0);
    fact.watts_basis.basis = 200;
    fact_put(&batch->facts, &fact, NULL);
    gauge_add(&batch->events, GAUGE_ZONE_WATTS, 40, 0, 1);
    struct event *battery =
        event_add(&batch->events, EVENT_BATTERY, CPU_PLATFORM, 19500 * NS_PER_MS);
    battery->battery.status = 200;
    battery->battery.charge_permille = UINT16_MAX;
}

TEST(odd_facts_stay_harmless)
{
    const struct power_story story = {.put_more = put_odd_facts};
    assert_lacks(report_of(story, REPORT_TEXT), "\x1b");
    const char *csv = report_of(story, REPORT_CSV);
    assert_int_not_equal(figure_text(csv, "power,,zones.0.name")[0], '=');
    assert_figure(csv, "power,,zones.0.kind", "other");
    assert_figure(csv, "power,,zones.4.name", "zone 40");
    assert_figure(csv, "power,,machine.basis", "");
    assert_figure(csv, "power,,battery.status", "unknown");
    assert_figure(csv, "power,,battery.charge_percent", "100.000");
}

RUN_TESTS(T(the_section_has_every_figure),
          T(the_text_sets_what_was_measured_beside_what_was_requested),
          T(the_text_of_many_cpus_has_means_and_the_worst), T(only_zones_that_overlap_are_said_to),
          T(a_machine_without_the_hardware_has_one_line_on_it),
          T(a_battery_alone_gives_the_machines_watts_while_it_discharges),
          T(a_commands_run_has_the_machines_joules), T(hardware_sleep_is_of_a_whole_suspension),
          T(what_was_delivered_needs_no_requests),
          T(a_request_never_stands_among_what_was_delivered), T(odd_facts_stay_harmless))
