/* Triggers on the machine's watts and on the battery's. */
#include "tests/support/check.h"

#include "decode/support/text.h"
#include "tests/support/capture.h"
#include "tests/support/power_story.h"
#include "tests/support/thread_story.h"
#include "tests/support/watching.h"
#include "tui/options/conditions.h"

#include <math.h>

static struct trigger trigger;
static struct watching watching;

static struct chunk_sink watch_for(const char *condition)
{
    assert_true(condition_parse_trigger(condition, &trigger, &(struct fault){0}));
    return watching_open(&watching, &trigger);
}

/* Each firing's time in seconds and its cause, and then why it could not fire. */
static const char *outcome(void)
{
    static char log[1024];
    const char *unavailable = trigger_unavailable(&trigger, watching.model);
    const char *unseen = trigger_unseen(&watching.watch, 0, watching.model);
    log[0] = '\0';
    ARRAY_EACH (firing, &watching.firings)
        text_append(log, sizeof log, "%.1f %s. ", (double)firing->time_ns / NS_PER_S,
                    firing->cause);
    if (unavailable || unseen)
        text_append(log, sizeof log, "%s: %s", unavailable ? "never" : "not yet",
                    unavailable ? unavailable : unseen);
    watching_close(&watching);
    return log;
}

static const char *in_story(const char *condition, struct power_story story)
{
    struct bytes file = power_story_record(story);
    read_capture(&file, watch_for(condition));
    ARRAY_FREE(&file);
    return outcome();
}

struct second {
    double watts;     /* or NaN */
    int64_t weight_s; /* zero is one */
    int64_t hog_ms;
};

/* Of 'watts>15', on a machine where "hog" runs beside "clock", which takes 1% of a CPU. */
static const char *in_seconds(const struct second *seconds, size_t count)
{
    struct thread_story story;
    struct chunk_sink sink = watch_for("watts>15");
    struct event basis = event_make(FACT_WATTS_BASIS, 0, 0);
    thread_story_begin(&story, BASIS_COUNTERS, 1);
    basis.watts_basis.basis = WATTS_PLATFORM;
    fact_put(&story.facts, &basis, NULL);
    uint32_t hog = thread_story_thread(&story, (struct thread_identity){7, 7, "hog", "hog"});
    uint32_t clock = thread_story_thread(&story, (struct thread_identity){8, 8, "clock", "clock"});
    *ARRAY_PUSH(&story.segment.lanes) =
        (struct segment_lane){.cpu = CPU_PLATFORM, .opening = lane_unknown(0)};
    for (size_t i = 0; i < count; i++) {
        struct span span = {(int64_t)i * NS_PER_S, (int64_t)(i + 1) * NS_PER_S};
        thread_story_use(&story, 0, 0, 0, 0);
        thread_story_use(&story, 0, hog, seconds[i].hog_ms * NS_PER_MS, 1);
        thread_story_use(&story, 0, clock, 10 * NS_PER_MS, 1);
        gauge_add_mean(&story.segment.lanes.items[1].events, GAUGE_WATTS, 0, span, seconds[i].watts,
                       MAX(seconds[i].weight_s, 1) * NS_PER_S);
        thread_story_seal(&story, span.to_ns);
    }
    for (size_t at = 0; at < story.chunks.count; at += chunk_at(story.chunks.items + at).size)
        sink.take(sink.context, chunk_at(story.chunks.items + at));
    thread_story_free(&story);
    return outcome();
}

#define IN_SECONDS(...)                                                                            \
    in_seconds((struct second[]){__VA_ARGS__}, COUNT_OF(((struct second[]){__VA_ARGS__})))

TEST(a_drain_fires_once_and_says_what_drew_it)
{
    assert_string_equal(in_story("watts>5", (struct power_story){0}),
                        "10.0 the processor package drew 5.20 W. ");
    assert_string_equal(in_story("watts>5.2", (struct power_story){0}), "");
    assert_string_equal(in_story("watts>10", (struct power_story){.package_count = 2}),
                        "10.0 the 2 processor packages drew 10.4 W. ");
    assert_string_equal(in_story("battery_watts>7", (struct power_story){0}),
                        "0.0 the battery gave 7.90 W. ");
    assert_string_equal(in_story("watts>7", (struct power_story){.has_only_battery = true}),
                        "0.0 the machine on battery drew 7.90 W. ");
}

TEST(it_fires_again_only_after_a_rest_and_names_who_was_busiest_then)
{
    assert_string_equal(IN_SECONDS({.watts = 4, .hog_ms = 100}, {.watts = 20, .hog_ms = 900},
                                   {.watts = 4}, {.watts = 20}, {.watts = 4}, {.watts = 4},
                                   {.watts = 16}),
                        "1.0 the whole platform drew 20.0 W; hog was busiest, with 90% of a CPU. "
                        "6.0 the whole platform drew 16.0 W; hardly any program ran. ");
}

TEST(time_that_a_later_mean_covers_is_no_rest)
{
    assert_string_equal(IN_SECONDS({.watts = 20}, {.watts = NAN}, {.watts = NAN}, {.watts = NAN},
                                   {.watts = 20, .weight_s = 4}),
                        "0.0 the whole platform drew 20.0 W; hardly any program ran. ");
}

TEST(a_capture_without_the_figure_says_why)
{
    assert_string_equal(in_story("watts>1", (struct power_story){.has_nothing = true}),
                        "never: This machine has no energy counters.");
    assert_string_equal(
        in_story("battery_watts>1", (struct power_story){.has_no_battery = true}),
        "not yet: It needs a battery that discharges, and the capture has seen none.");
    assert_string_equal(in_story("battery_watts>9", (struct power_story){.is_plugged_in = true}),
                        "");
    assert_string_equal(IN_SECONDS({.watts = NAN}),
                        "not yet: The capture has had no reading of it.");
    assert_string_equal(IN_SECONDS({.watts = NAN}, {.watts = 4}), "");
}

TEST(limits_are_read_as_people_type_them)
{
    static const struct {
        const char *text;
        int64_t milliwatts;
    } limits[] = {{"watts>15", 15000},      {"watts>15W", 15000},   {"Watts > 15.5 W", 15500},
                  {"watts>500mW", 500},     {"watts>4.35 w", 4350}, {"watts>1.001", 1001},
                  {"battery_watts>.5", 500}};
    static const char *const mistakes[][2] = {{"watts>15,5", "has a comma"},
                                              {"watts>15%", "like 'watts>15W'"},
                                              {"watts>+15", "like 'watts>15W'"},
                                              {"watts>1kW", "like 'watts>15W'"},
                                              {"watts", "quote it"},
                                              {"watts>15000", "no value above 4000 W"},
                                              {"zone_watts>1", "'battery_watts>20'"}};
    struct fault fault;
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        assert_true(condition_parse_trigger(limits[i].text, &trigger, &fault));
        assert_int_equal(trigger.limit, limits[i].milliwatts);
    }
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        assert_false(condition_parse_trigger(mistakes[i][0], &trigger, &fault));
        assert_contains(fault.text, mistakes[i][1]);
    }
}

RUN_TESTS(T(a_drain_fires_once_and_says_what_drew_it),
          T(it_fires_again_only_after_a_rest_and_names_who_was_busiest_then),
          T(time_that_a_later_mean_covers_is_no_rest), T(a_capture_without_the_figure_says_why),
          T(limits_are_read_as_people_type_them))
