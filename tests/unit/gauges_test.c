/* Gauges from their source to every output. Only the tests' table has the fans, the clock and a few
 * more, so nothing but a row can know of them. */
#include "decode/pipeline/pipeline.h"
#include "tests/support/automation.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/sampled_gauge_table.h"
#include "tui/options/conditions.h"
#include "views/model/gauges/stretches.h"
#include "views/model/gauges/values.h"
#include "views/model/summary.h"
#include "views/text/format.h"

#include <math.h>

static const char *report_of(struct gauge_variant variant, enum report_format format)
{
    struct bytes file = sampled_gauges_record(variant);
    const char *text = report_capture(&file, (struct span){0}, format);
    ARRAY_FREE(&file);
    return text;
}

TEST(each_scope_is_counted_once_and_combined_as_its_row_says)
{
    const char *csv = report_of((struct gauge_variant){0}, REPORT_CSV);
    assert_figure(csv, "power,,packages.0.fan_watts", "5.900"); /* 4 for 10.5 s, and 8 for 9.5 s */
    assert_figure(csv, "power,,packages.1.fan_watts", "2.500");
    assert_figure(csv, "power,,machine.fan_watts", "8.400");
    assert_figure(csv, "power,3,residency.0.percent", "60.500");
    assert_figure(csv, "power,6,rest_percent", "");
    assert_figure(csv, "power,,battery.watts", "7.900");
    assert_figure(csv, "power,7,clock_mhz", "1700.000");
    assert_figure(csv, "power,3,clock_mhz", "4000.000");
    assert_figure(csv, "power,,machine.clock_mhz", "4000.000");
    assert_lacks(csv, "packages.2.");
    assert_figure(csv, "idle,,platform", "");
    assert_figure(csv, "perf,,", "");
}

TEST(the_text_and_the_json_have_them)
{
    const char *text = report_of((struct gauge_variant){0}, REPORT_TEXT);
    assert_contains(text, "  fans         8.40 W  mean, summed over packages\n"
                          "  top clock  4000 MHz  peak, highest of the CPUs\n\n"
                          "  package    fans\n"
                          "  0        5.90 W\n"
                          "  1        2.50 W\n");
    assert_contains(text, "  3     4000 MHz\n");
    const char *json = report_of((struct gauge_variant){0}, REPORT_JSON);
    assert_contains(json, "\"fan_watts\": 2.500\n");
}

TEST(a_capture_without_them_has_no_word_of_them)
{
    for (enum report_format format = REPORT_TEXT; format <= REPORT_CSV; format++)
        assert_lacks(report_of((struct gauge_variant){.has_no_gauges = true}, format), "fan");
    assert_lacks(report_of((struct gauge_variant){.has_no_gauges = true}, REPORT_OPENMETRICS),
                 "watts");
    struct bytes file = sampled_gauges_record((struct gauge_variant){.has_no_gauges = true});
    struct rig rig;
    rig_open(&rig, &file, 120, 30);
    assert_lacks(rig_keys(&rig, "8"), "Power");
    rig_close(&rig);
    ARRAY_FREE(&file);
}

TEST(what_is_unknown_stays_so)
{
    const char *csv = report_of((struct gauge_variant){.lacks_package_1 = true}, REPORT_CSV);
    assert_figure(csv, "power,,packages.0.fan_watts", "5.900");
    assert_figure(csv, "power,,packages.1.fan_watts", "");
    assert_figure(csv, "power,,machine.fan_watts", "");
    assert_lacks(report_of((struct gauge_variant){.lacks_package_1 = true}, REPORT_OPENMETRICS),
                 "waketop_fan_watts");

    struct bytes file = sampled_gauges_record((struct gauge_variant){0});
    csv = report_capture(&file, (struct span){6 * NS_PER_S, 9 * NS_PER_S}, REPORT_CSV);
    assert_figure(csv, "power,,machine.fan_watts", "6.500");
    assert_figure(csv, "power,,battery", "");
    ARRAY_FREE(&file);

    struct event_list events = {0};
    gauge_add(&events, FANS, 0, 0, -1);
    gauge_add(&events, FANS, 0, 0, 4000.5);
    gauge_add(&events, FANS, CPU_LIMIT, 0, 1);
    assert_int_equal(events.count, 2);
    ARRAY_EACH (event, &events)
        assert_int_equal(event->gauge.steps, GAUGE_UNKNOWN);
    ARRAY_FREE(&events);
}

TEST(a_suspension_has_no_say_and_an_offline_cpu_only_over_its_own)
{
    const char *csv = report_of((struct gauge_variant){.sleeps = true}, REPORT_CSV);
    assert_figure(csv, "power,,packages.0.fan_watts", "7.600"); /* 4 for 1 s, and 8 for 9 s */
    csv = report_of((struct gauge_variant){.loses_first_cpus = true}, REPORT_CSV);
    assert_figure(csv, "power,,packages.0.fan_watts", "5.900");
    assert_figure(csv, "power,3,clock_mhz", "1300.000");
}

TEST(a_part_of_a_recording_starts_with_the_values_in_force)
{
    struct bytes file = sampled_gauges_record((struct gauge_variant){0});
    struct bytes part = record_capture(&file, (struct span){10700 * NS_PER_MS, 11200 * NS_PER_MS});
    const char *csv = report_capture(&part, (struct span){0}, REPORT_CSV);
    assert_figure(csv, "power,,packages.0.fan_watts", "8.000");
    assert_figure(csv, "power,,packages.1.fan_watts", "2.500");
    ARRAY_FREE(&part);
    ARRAY_FREE(&file);
}

static double value_at(struct model *model, enum gauge gauge, int64_t cell_ns, int64_t time_ns)
{
    const struct gauge_row *row = gauge_row(gauge);
    struct gauge_ids ids =
        gauge_ids_of(model_machine(model), model_figures(model, model->span), row->scope);
    const struct timeline *timeline =
        model_timeline(model, round_down(time_ns, cell_ns), cell_ns, 2, GAUGES_ALL);
    double value = gauge_joint_value_at(timeline, row, &ids, 0);
    ARRAY_FREE(&ids);
    return value;
}

/* By the length of its cells, a timeline comes from events, from slices or from tallies. */
TEST(summaries_give_what_the_events_give)
{
    struct bytes file = sampled_gauges_record((struct gauge_variant){.is_crowded = true});
    struct model *model = model_create(&(struct model_settings){.history_bytes = 64 * MIB});
    assert_true(model_open_index(model, view_of(&file)));
    assert_true(model->has_listed_gauges);
    struct chunk summary;
    assert_true(
        history_load(&model->history, &model->history.levels[0].items[10].summary, &summary));
    assert_int_equal(summary_slice_ns(summary), 10 * NS_PER_MS);
    assert_figure(report_figures(model, model_figures(model, model->span), REPORT_CSV),
                  "power,,machine.fan_watts", "8.400");

    static const int64_t cells_ns[] = {NS_PER_MS, 100 * NS_PER_MS, NS_PER_S, 10 * NS_PER_S};
    static const double watts_at_10_s[] = {6.5, 6.5, 8.5, 10.3};
    for (size_t i = 0; i < COUNT_OF(cells_ns); i++) {
        assert_float_equal(value_at(model, FANS, cells_ns[i], 10 * NS_PER_S), watts_at_10_s[i],
                           0.01);
        assert_float_equal(value_at(model, GAUGE_CORE_C7, cells_ns[i], 10 * NS_PER_S), 60.5, 0.11);
        assert_float_equal(value_at(model, CLOCK, cells_ns[i], 12 * NS_PER_S), 4000, 0.01);
        assert_float_equal(value_at(model, GAUGE_BATTERY_WATTS, cells_ns[i], 0), 7.9, 0.01);
        assert_true(isnan(value_at(model, GAUGE_BATTERY_WATTS, cells_ns[i], 10 * NS_PER_S)));
    }
    model_destroy(model);
    ARRAY_FREE(&file);
}

TEST(the_metrics_have_each_part_and_the_machine)
{
    const char *text = report_of((struct gauge_variant){0}, REPORT_OPENMETRICS);
    assert_contains(text, "# HELP waketop_fan_watts What the packages' fans draw.\n"
                          "# TYPE waketop_fan_watts gauge\nwaketop_fan_watts 8.4\n");
    assert_contains(text, "waketop_package_fan_watts{package=\"0\"} 5.9\n"
                          "waketop_package_fan_watts{package=\"1\"} 2.5\n");
    assert_contains(text, "waketop_cpu_clock_hertz{cpu=\"3\"} 4000000000\n");
}

static const char *diff_of(struct gauge_variant before, struct gauge_variant after,
                           const char *condition)
{
    return automation_diff(sampled_gauges_record(before), sampled_gauges_record(after), condition,
                           REPORT_TEXT);
}

TEST(diff_compares_and_judges_them)
{
    const struct gauge_variant usual = {0}, worse = {.more_watts = 1};
    const char *text = diff_of(usual, worse, "fan_watts>+10%");
    assert_contains(text, "  fans    the machine  8.40 W  9.40 W  +1.00 W  +12%\n");
    assert_contains(text, "  fans    package 0    5.90 W  6.90 W  +1.00 W  +17%\n");
    assert_contains(text, "FAILED fan_watts>+10%: fans went from 8.40 W to 9.40 W\n");
    assert_contains(diff_of(usual, worse, "fan_watts>+15%"), "ok fan_watts>+15%");
    assert_contains(diff_of(usual, worse, "fan_watts>+0.9W"), "FAILED");
    assert_contains(diff_of(usual, worse, "fan_watts>+1.1W"), "ok fan_watts");
    assert_contains(diff_of(usual, worse, "clock>+1%"), "ok clock>+1%: no change");
    assert_contains(
        diff_of((struct gauge_variant){.loses_first_cpus = true}, usual, "clock>+2000MHz"),
        "FAILED clock>+2000MHz: top clock went from 1700 MHz to 4000 MHz");

    text = diff_of(usual, (struct gauge_variant){.lacks_package_1 = true}, "fan_watts>+10%");
    assert_contains(text, "fans by package: 1 of 2 rows only before");
    assert_contains(text, "UNKNOWN fan_watts>+10%");
    assert_contains(diff_of((struct gauge_variant){.has_no_gauges = true}, usual, "fan_watts>+1W"),
                    "all power figures: only after");

    struct fault fault = {0};
    assert_false(condition_parse_threshold("fan_watts>+1", &(struct threshold){0}, &fault));
    assert_contains(fault.text, "write it like 'fan_watts>+10%' or 'fan_watts>+5W'");
    assert_false(condition_parse_threshold("volts>+1%", &(struct threshold){0}, &fault));
    assert_contains(fault.text, "'dpc>+1ms', or name a gauge: fan_watts, clock, stalls, limit");
    assert_lacks(fault.text, "epp");
}

static const char *export_of(struct gauge_variant variant, enum export_format format)
{
    struct bytes file = sampled_gauges_record(variant);
    const char *text = automation_export(&file, format, (struct span){0});
    ARRAY_FREE(&file);
    return text;
}

TEST(both_exports_have_them)
{
    const char *text = export_of((struct gauge_variant){0}, EXPORT_JSONL);
    assert_contains(text, "{\"time_ns\":10500000000,\"cpu\":null,\"kind\":\"gauge\",\"lane\":"
                          "\"platform\",\"gauge\":\"fan_watts\",\"package\":0,\"value\":8,\"unit\":"
                          "\"watts\"}\n");
    assert_contains(text, "\"gauge\":\"core_c7\",\"core\":4,\"value\":30.5,\"unit\":\"percent\"}");
    assert_contains(text, "\"gauge\":\"battery_watts\",\"value\":null,");
    assert_contains(text, "\"cpu\":3,\"kind\":\"gauge\",\"gauge\":\"clock\",\"value\":4000,");

    text = export_of((struct gauge_variant){0}, EXPORT_TRACE_EVENT);
    assert_contains(text, "10500000.000,\"name\":\"package 0 fans W\",\"args\":{\"value\":8}");
    assert_contains(text, "\"package 1 fans W\",\"args\":{\"value\":2.5}");
    assert_contains(text, "\"core 4 measured C7 %\",\"args\":{\"value\":30.5}");
    assert_contains(text, "\"machine battery W\",\"args\":{\"value\":7.9}");
    assert_contains(text, "\"CPU 3 top clock MHz\",\"args\":{\"value\":4000}");
    assert_lacks(text, "battery W\",\"args\":{\"value\":0}");
    assert_lacks(text, "platform");
}

TEST(the_screen_has_a_timeline_and_a_value_for_each)
{
    struct bytes file = sampled_gauges_record((struct gauge_variant){0});
    struct rig rig;
    rig_open(&rig, &file, 120, 18);
    assert_lacks(rig_screen(&rig), "platform");
    assert_matches_file(rig_keys(&rig, "8 Down Down Down Enter"), "gauges-120x18.txt");
    const char *text = rig_keys(&rig, "/ 1 Enter");
    assert_contains(text, "package 1");
    assert_lacks(text, "package 0");
    rig_keys(&rig, "Esc");
    for (rig.grid.width = 1; rig.grid.width < 140; rig.grid.width += 3)
        for (rig.grid.height = 1; rig.grid.height < 12; rig.grid.height++)
            rig_screen(&rig);
    rig_close(&rig);
    ARRAY_FREE(&file);
}

static void put_other_scopes(struct event_list *events, double more)
{
    gauge_add(events, STALLS, 2, 0, 11 + more);
    gauge_add(events, LIMIT, 0, 0, 22 + more);
    gauge_add(events, BACKLIGHT, 0, 0, 33 + more);
    gauge_add(events, PACKAGE_C12, 1, 0, 44 + more);
}

static void put_low_values(struct event_list *events)
{
    put_other_scopes(events, 0);
}

static void put_high_values(struct event_list *events)
{
    put_other_scopes(events, 7);
}

TEST(a_row_of_any_other_scope_reaches_every_output)
{
    static const struct {
        const char *label, *figure, *value, *metric, *change, *line, *counter;
    } rows[] = {
        {"stalls", "cores.1.stalls_percent", "11.000", "core_stalls_ratio{core=\"2\"} 0.11",
         "18.0%", "\"stalls\",\"core\":2,", "\"core 2 stalls %\""},
        {"power limit", "zones.0.limit_watts", "22.000", "zone_limit_watts{zone=\"zone 0\"",
         "29.0 W", "\"limit\",\"zone\":0,", "zone 0 power limit W\""},
        {"backlight", "machine.backlight_percent", "33.000", "waketop_backlight_ratio 0.33",
         "40.0%", "\"backlight\",\"value\":33", "\"machine backlight %\""},
        {"C12", "packages.1.residency.0.percent", "44.000", "{package=\"1\",state=\"C12\"} 0.44",
         "51.0%", "\"package_c12\",\"package\":1,", "\"package 1 measured C12 %\""},
    };
    const struct gauge_variant low = {.has_no_gauges = true, .put_more = put_low_values};
    const struct gauge_variant high = {.has_no_gauges = true, .put_more = put_high_values};
    struct bytes file = sampled_gauges_record(low);
    struct rig rig;
    rig_open(&rig, &file, 120, 40);
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        assert_contains(rig_keys(&rig, "8"), rows[i].label);
        assert_contains(report_of(low, REPORT_TEXT), rows[i].label);
        assert_figure(report_of(low, REPORT_CSV), format_word("power,,%s", rows[i].figure).text,
                      rows[i].value);
        assert_contains(report_of(low, REPORT_OPENMETRICS), rows[i].metric);
        assert_contains(diff_of(low, high, "limit>+1W"), rows[i].change);
        assert_contains(export_of(low, EXPORT_JSONL), rows[i].line);
        assert_contains(export_of(low, EXPORT_TRACE_EVENT), rows[i].counter);
    }
    assert_contains(diff_of(low, high, "limit>+1W"), "FAILED");
    assert_contains(diff_of(low, high, "stalls>+5%"), "FAILED");
    assert_contains(diff_of(low, high, "backlight>+8%"), "ok backlight");
    assert_true(condition_parse_trigger("backlight>50%", &(struct trigger){0}, &(struct fault){0}));
    rig_close(&rig);
    ARRAY_FREE(&file);
}

/* As a later version's gauge would be, or one that a damaged file puts on the wrong lane. */
TEST(a_value_that_fits_no_row_is_passed_over)
{
    assert_non_null(gauge_row_at((struct gauge_place){CPU_PLATFORM, gauge_series(FANS, 1)}));
    assert_null(gauge_row_at((struct gauge_place){CPU_PLATFORM, gauge_series(199, 1)}));
    assert_null(gauge_row_at((struct gauge_place){0, FANS}));
    assert_null(gauge_row_at((struct gauge_place){CPU_PLATFORM, gauge_series(FANS, CPU_LIMIT)}));
    assert_null(
        gauge_row_at((struct gauge_place){CPU_PLATFORM, gauge_series(GAUGE_BATTERY_WATTS, 1)}));
    assert_null(gauge_row_at((struct gauge_place){CPU_PLATFORM, CLOCK}));
    assert_null(gauge_row_at((struct gauge_place){3, gauge_series(CLOCK, 3)}));
    assert_null(gauge_row_at((struct gauge_place){LANE_MEMORY, GAUGE_BATTERY_WATTS}));
}

static void count_stretch(void *count, const struct gauge_stretch *stretch)
{
    (void)stretch;
    ++*(size_t *)count;
}

/* Of a platform's lane with every core id, whose state changes so often, to these two in turn. */
static size_t stretches_of(unsigned changes, enum activity first, enum activity second)
{
    struct event_list events = {0};
    struct track track = {.cpu = CPU_PLATFORM, .events = &events};
    size_t count = 0;
    *ARRAY_PUSH(&track.steps) = (struct step){.activity = ACTIVITY_BUSY};
    for (unsigned core = 0; core < CPU_LIMIT; core++)
        gauge_add(&events, GAUGE_CORE_C7, core, 0, 50);
    for (unsigned i = 0; i < changes; i++)
        event_add(&events, EVENT_CPU_STATE, CPU_PLATFORM, (i + 1) * NS_PER_US)->cpu_state.activity =
            (uint8_t)(i % 2 ? second : first);
    gauges_read(&track, (struct span){0, NS_PER_S}, (struct span){0, NS_PER_S}, 0,
                (struct gauge_sink){count_stretch, &count});
    ARRAY_FREE(&track.steps);
    ARRAY_FREE(&events);
    return count;
}

TEST(the_stretches_of_a_damaged_lane_grow_only_with_its_events)
{
    enum { CHANGES = 20000, MOST = 65 * (CPU_LIMIT + CHANGES) };
    assert_int_equal(stretches_of(20, ACTIVITY_OFFLINE, ACTIVITY_BUSY), 11 * CPU_LIMIT);
    assert_in_range(stretches_of(CHANGES, ACTIVITY_OFFLINE, ACTIVITY_BUSY), CPU_LIMIT, MOST);
    assert_in_range(stretches_of(CHANGES, ACTIVITY_BUSY, ACTIVITY_BUSY), CPU_LIMIT, MOST);
}

TEST(the_cores_of_a_gauge_have_slots_of_their_own)
{
    unsigned used = 0;
    for (unsigned core = 0; core < GAUGE_SLOT_COUNT; core++)
        used |= 1u << gauge_slot(gauge_series(GAUGE_CORE_C7, core));
    assert_int_equal(used, (1u << GAUGE_SLOT_COUNT) - 1);
}

static void put_too_many_steps(struct event_list *events)
{
    gauge_add(events, FANS, 0, 0, 3);
    gauge_add(events, FANS, 0, 5 * NS_PER_S, 0);
    events->items[events->count - 1].gauge.steps = GAUGE_STEP_LIMIT + 1;
}

TEST(a_stored_value_above_the_limit_is_unknown)
{
    struct gauge_variant variant = {.has_no_gauges = true, .put_more = put_too_many_steps};
    assert_figure(report_of(variant, REPORT_CSV), "power,,packages.0.fan_watts", "3.000");
    const char *lines = export_of(variant, EXPORT_JSONL);
    assert_contains(lines, "\"package\":0,\"value\":null,");
}

static void put_first_values_asleep(struct event_list *events)
{
    for (unsigned package = 0; package < 2; package++)
        gauge_add(events, FANS, package, 1500 * NS_PER_MS, 20);
    for (unsigned package = 0; package < 2; package++)
        gauge_add(events, FANS, package, 11 * NS_PER_S, 2);
}

TEST(a_first_value_during_a_suspension_does_not_count_the_sleep)
{
    const char *csv = report_of((struct gauge_variant){.has_no_gauges = true,
                                                       .sleeps = true,
                                                       .put_more = put_first_values_asleep},
                                REPORT_CSV);
    assert_figure(csv, "power,,packages.0.fan_watts", "2.000");
    assert_figure(csv, "power,,machine.fan_watts", "4.000");
}

static void drop_chunk(void *context, struct chunk chunk)
{
    (void)context, (void)chunk;
}

static void count_events(void *total, const struct event *events, size_t count)
{
    (void)events;
    *(size_t *)total += count;
}

/* The live cross-check observes, and keeps an array by CPU. */
TEST(an_observer_is_not_shown_the_platforms_lane)
{
    struct pipeline *pipeline = array_allocate(1, sizeof *pipeline);
    struct batch batch = {0};
    size_t seen = 0;
    pipeline_init(pipeline, (struct chunk_sink){drop_chunk, NULL});
    pipeline->observer = (struct burst_sink){count_events, &seen};
    gauge_add(&batch.events, FANS, 0, 0, 1);
    gauge_add(&batch.events, CLOCK, 0, 0, 1);
    pipeline_add(pipeline, &batch);
    pipeline_finish(pipeline, NS_PER_S);
    assert_int_equal(seen, 1);
    pipeline_free(pipeline);
    free(pipeline);
    batch_free(&batch);
}

static void put_packages_in_turn(struct event_list *events)
{
    gauge_add(events, FANS, 0, 0, 10);
    gauge_add(events, FANS, 0, 10 * NS_PER_S, NAN);
    gauge_add(events, FANS, 1, 10 * NS_PER_S, 30);
}

static void put_one_package_late(struct event_list *events)
{
    gauge_add(events, FANS, 0, 0, 10);
    gauge_add(events, FANS, 1, NS_PER_S, 30);
}

TEST(a_sum_needs_parts_that_were_known_together)
{
    struct gauge_variant variant = {.has_no_gauges = true, .put_more = put_packages_in_turn};
    const char *csv = report_of(variant, REPORT_CSV);
    assert_figure(csv, "power,,packages.0.fan_watts", "10.000");
    assert_figure(csv, "power,,packages.1.fan_watts", "30.000");
    assert_figure(csv, "power,,machine.fan_watts", "");

    struct bytes file = sampled_gauges_record(variant);
    struct model *model = model_create(&(struct model_settings){.history_bytes = 64 * MIB});
    assert_true(model_open_index(model, view_of(&file)));
    assert_true(isnan(value_at(model, FANS, 20 * NS_PER_S, 0)));
    model_destroy(model);
    ARRAY_FREE(&file);

    variant.put_more = put_one_package_late;
    assert_figure(report_of(variant, REPORT_CSV), "power,,machine.fan_watts", "40.000");
}

TEST(a_summary_adds_only_the_tallies_of_known_gauges_and_activities)
{
    static const enum tally_kind kinds[] = {TALLY_TIME, TALLY_PERIODS, TALLY_COUNTED_PERIODS,
                                            TALLY_GAUGE};
    static const size_t kept[] = {ACTIVITY_COUNT, ACTIVITY_COUNT << 8, ACTIVITY_COUNT, 64};
    struct bytes summary = {0}, tallies = {0};
    struct figures figures = {0};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        for (unsigned id = 0; id < 64 << 8; id++) {
            const uint64_t fields[] = {kinds[i], id, 1, 1, 1};
            bool is_real = kinds[i] == TALLY_GAUGE && gauge_of_series(id) != FANS &&
                           gauge_row(gauge_of_series(id));
            for (size_t field = 0; !is_real && field < COUNT_OF(fields); field++)
                bytes_put_varint(&tallies, fields[field]);
        }
    }
    chunk_begin(&summary);
    segment_put_span(&summary, (struct span){0, NS_PER_S});
    bytes_put_varint(&summary, 0); /* no slices */
    bytes_put_varint(&summary, CPU_PLATFORM);
    bytes_put_part(&summary, &tallies);
    bytes_put_varint(&summary, 0);
    bytes_put_varint(&summary, 0);
    assert_true(summary_add_to_figures(chunk_finish(&summary, CHUNK_SUMMARY), &figures));
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        assert_int_equal(figures_range(&figures, CPU_PLATFORM, kinds[i]).count, kept[i]);
    figures_free(&figures);
    ARRAY_FREE(&summary);
    ARRAY_FREE(&tallies);
}

static void put_later_gauge(struct event_list *events)
{
    gauge_add(events, FANS, 0, 0, 1);
    events->items[events->count - 1].gauge.gauge = 199;
}

TEST(a_later_versions_gauge_survives_a_conversion)
{
    struct bytes file = sampled_gauges_record((struct gauge_variant){.put_more = put_later_gauge});
    struct bytes copy = record_capture(&file, (struct span){0});
    assert_figure(report_capture(&copy, (struct span){0}, REPORT_CSV), "power,,machine.fan_watts",
                  "8.400");
    const char *lines = automation_export(&copy, EXPORT_JSONL, (struct span){0});
    assert_contains(lines, "\"gauge\":199,");
    ARRAY_FREE(&copy);
    ARRAY_FREE(&file);
}

RUN_TESTS(
    T(each_scope_is_counted_once_and_combined_as_its_row_says), T(the_text_and_the_json_have_them),
    T(a_capture_without_them_has_no_word_of_them), T(what_is_unknown_stays_so),
    T(a_suspension_has_no_say_and_an_offline_cpu_only_over_its_own),
    T(a_part_of_a_recording_starts_with_the_values_in_force),
    T(summaries_give_what_the_events_give), T(the_metrics_have_each_part_and_the_machine),
    T(diff_compares_and_judges_them), T(both_exports_have_them),
    T(the_screen_has_a_timeline_and_a_value_for_each),
    T(a_row_of_any_other_scope_reaches_every_output), T(a_value_that_fits_no_row_is_passed_over),
    T(the_stretches_of_a_damaged_lane_grow_only_with_its_events),
    T(the_cores_of_a_gauge_have_slots_of_their_own), T(a_stored_value_above_the_limit_is_unknown),
    T(a_first_value_during_a_suspension_does_not_count_the_sleep),
    T(an_observer_is_not_shown_the_platforms_lane), T(a_sum_needs_parts_that_were_known_together),
    T(a_summary_adds_only_the_tallies_of_known_gauges_and_activities),
    T(a_later_versions_gauge_survives_a_conversion))
