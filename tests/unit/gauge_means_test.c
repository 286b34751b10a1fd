/* Gauges that come as means over a span that has just ended, each with its weight. */
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/power_story.h"
#include "views/model/power/power.h"

#include <math.h>

#define MS(from, to) ((struct span){(from)*NS_PER_MS, (to)*NS_PER_MS})

static void put_means(struct batch *batch)
{
    struct event_list *events = &batch->events;
    gauge_add_mean(events, GAUGE_WATTS, 0, MS(10000, 11000), 2, NS_PER_S);
    gauge_add_mean(events, GAUGE_WATTS, 0, MS(11000, 11500), 10, 500 * NS_PER_MS);
    gauge_add_mean(events, GAUGE_WATTS, 0, MS(11500, 12000), 6, 500 * NS_PER_MS);
    /* Busy for a tenth of one second, and for most of the next. */
    gauge_add_mean(events, GAUGE_DELIVERED_MHZ, 1, MS(10000, 11000), 3000, 100 * NS_PER_MS);
    gauge_add_mean(events, GAUGE_DELIVERED_MHZ, 1, MS(11000, 12000), 1000, 900 * NS_PER_MS);
    /* A core is read again only after a sleep of nine seconds. */
    gauge_add_mean(events, GAUGE_CORE_C7, 2, MS(0, 1000), 0, NS_PER_S);
    gauge_add_mean(events, GAUGE_CORE_C7, 2, MS(9000, 10000), 100, 9 * NS_PER_S);
}

static struct bytes record(void (*put_more)(struct batch *batch), bool is_crowded)
{
    return power_story_record((struct power_story){
        .has_nothing = true, .cycle_ns = is_crowded ? 10 * NS_PER_MS : 0, .put_more = put_more});
}

static struct model *open_model(const struct bytes *file)
{
    struct model *model = model_create(&(struct model_settings){.history_bytes = 64 * MIB});
    assert_true(model_open_index(model, view_of(file)));
    return model;
}

/* From running totals, from summaries with the chunks at the edges, and from a trimmed copy. */
static void assert_in_window(const struct bytes *file, struct span window, const char *key,
                             const char *expected)
{
    struct model *model = open_model(file);
    struct bytes part = record_capture(file, window);
    assert_string_equal(figure_text(report_capture(file, window, REPORT_CSV), "%s", key), expected);
    assert_string_equal(
        figure_text(report_figures(model, model_figures(model, window), REPORT_CSV), "%s", key),
        expected);
    assert_string_equal(figure_text(report_capture(&part, (struct span){0}, REPORT_CSV), "%s", key),
                        expected);
    model_destroy(model);
    ARRAY_FREE(&part);
}

TEST(each_mean_counts_by_the_part_of_its_weight_in_the_window)
{
    struct bytes file = record(put_means, false);
    assert_in_window(&file, MS(0, 20000), "power,,machine.watts", "5.000");
    assert_in_window(&file, MS(0, 20000), "power,,machine.known_ns", "2000000000");
    assert_in_window(&file, MS(0, 20000), "power,1,delivered_mhz", "1200");
    assert_in_window(&file, MS(0, 20000), "power,3,residency.0.percent", "90.000");
    assert_in_window(&file, MS(10750, 11250), "power,,machine.energy_uj", "3000000");
    assert_in_window(&file, MS(11100, 11200), "power,,machine.energy_uj", "1000000");
    assert_in_window(&file, MS(11400, 11600), "power,,machine.watts", "8.000");
    assert_in_window(&file, MS(10100, 11100), "power,1,delivered_mhz", "2000");
    assert_in_window(&file, MS(9000, 10000), "power,,machine.watts", "");
    assert_in_window(&file, MS(0, 20000), "idle,,platform", "");
    ARRAY_FREE(&file);
}

TEST(the_joules_of_neighbouring_windows_add_up)
{
    struct bytes file = record(put_means, false);
    struct model *model = open_model(&file);
    uint64_t seed = 1;
    for (int i = 0; i < 50; i++) {
        int64_t cut_ns = 10001 * NS_PER_MS + (int64_t)random_below(&seed, 1998 * NS_PER_MS);
        const struct figures *before = model_figures(model, (struct span){0, cut_ns});
        const struct figures *after = model_figures(model, (struct span){cut_ns, 20 * NS_PER_S});
        assert_float_equal(power_draw_of(before, GAUGE_WATTS, 0).joules +
                               power_draw_of(after, GAUGE_WATTS, 0).joules,
                           10, 2e-5);
    }
    model_destroy(model);
    ARRAY_FREE(&file);
}

static double value_at(struct model *model, enum gauge gauge, int64_t id, struct span cell)
{
    const struct timeline *timeline =
        model_timeline(model, cell.from_ns, span_length_ns(cell), 2, true);
    return gauge_joint_value_at(timeline, gauge_row(gauge), &(struct gauge_ids){&id, .count = 1},
                                0);
}

/* By the length of its cells, a timeline comes from events, from slices or from tallies. */
TEST(a_timeline_has_them_at_every_zoom)
{
    for (int is_crowded = 0; is_crowded < 2; is_crowded++) {
        struct bytes file = record(put_means, is_crowded);
        struct model *model = open_model(&file);
        struct chunk summary;
        assert_true(
            history_load(&model->history, &model->history.levels[0].items[11].summary, &summary));
        assert_int_equal(summary_slice_ns(summary) > 0, is_crowded);
        assert_float_equal(value_at(model, GAUGE_WATTS, 0, MS(11000, 11001)), 10, 0.002);
        assert_float_equal(value_at(model, GAUGE_WATTS, 0, MS(11400, 11600)), 8, 0.002);
        assert_float_equal(value_at(model, GAUGE_WATTS, 0, MS(10000, 20000)), 5, 0.002);
        assert_true(isnan(value_at(model, GAUGE_WATTS, 0, MS(12000, 12100))));
        assert_float_equal(value_at(model, GAUGE_DELIVERED_MHZ, 1, MS(10000, 10100)), 3000, 0.5);
        assert_float_equal(value_at(model, GAUGE_DELIVERED_MHZ, 1, MS(10000, 12000)), 1200, 0.5);
        assert_float_equal(value_at(model, GAUGE_CORE_C7, 2, MS(0, 10000)), 90, 0.02);
        model_destroy(model);
        ARRAY_FREE(&file);
    }
}

static void put_one_instant(struct batch *batch)
{
    gauge_add_mean(&batch->events, GAUGE_WATTS, 0, (struct span){NS_PER_S, NS_PER_S + 1}, 3,
                   NS_PER_S);
}

TEST(a_span_of_an_instant_keeps_its_weight)
{
    struct bytes file = record(put_one_instant, false);
    assert_in_window(&file, MS(0, 2000), "power,,machine.energy_uj", "3000000");
    ARRAY_FREE(&file);
}

static struct event *put_zone(struct batch *batch, unsigned id)
{
    gauge_add_mean(&batch->events, GAUGE_ZONE_WATTS, id, MS(1000, 2000), 4000, NS_PER_S);
    return &batch->events.items[batch->events.count - 1];
}

static void put_damaged_means(struct batch *batch)
{
    put_zone(batch, 0)->gauge.weight_ns = TIME_LIMIT_NS - 1;
    put_zone(batch, 1)->gauge.span_ns = TIME_LIMIT_NS - 1;
    put_zone(batch, 2)->gauge.span_ns = 0;
    put_zone(batch, 3)->gauge.weight_ns = 0;
    put_zone(batch, 4)->gauge.steps = GAUGE_STEP_LIMIT + 1;
    put_zone(batch, 5)->gauge.id = UINT16_MAX;
    put_zone(batch, 6)->cpu = 0;
}

TEST(a_damaged_mean_gives_its_own_value_or_none)
{
    struct bytes file = record(put_damaged_means, true);
    assert_in_window(&file, MS(1500, 3000), "power,,zones.0.watts", "4000.000");
    assert_in_window(&file, MS(1500, 3000), "power,,zones.1.energy_uj", "2000000000");
    assert_in_window(&file, MS(1500, 3000), "power,,zones.2.energy_uj", "4000000000");
    assert_lacks(report_capture(&file, (struct span){0}, REPORT_CSV), "zones.3.");
    struct model *model = open_model(&file);
    assert_float_equal(value_at(model, GAUGE_ZONE_WATTS, 0, MS(1000, 1001)), 4000, 0.01);
    assert_float_equal(value_at(model, GAUGE_ZONE_WATTS, 0, MS(0, 10000)), 4000, 0.01);
    model_destroy(model);
    ARRAY_FREE(&file);
}

TEST(the_platforms_lane_makes_no_row_on_a_screen)
{
    struct bytes file = power_story_record((struct power_story){.sleeps = true});
    struct rig rig;
    rig_open(&rig, &file, 120, 40);
    assert_lacks(rig_screen(&rig), "platform");
    assert_lacks(rig_keys(&rig, "2"), "platform");
    rig_close(&rig);
    ARRAY_FREE(&file);
}

RUN_TESTS(T(each_mean_counts_by_the_part_of_its_weight_in_the_window),
          T(the_joules_of_neighbouring_windows_add_up), T(a_timeline_has_them_at_every_zoom),
          T(a_span_of_an_instant_keeps_its_weight), T(a_damaged_mean_gives_its_own_value_or_none),
          T(the_platforms_lane_makes_no_row_on_a_screen))
