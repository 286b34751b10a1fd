/* Conditions as they are typed, and when they fire in synthetic traces. */
#include "tests/support/check.h"

#include "decode/support/text.h"
#include "tests/support/capture.h"
#include "tests/support/scenario.h"
#include "tests/support/watching.h"
#include "tui/options/conditions.h"

#define QUIET "cpus 2\nlength 20s\ncpu 0 every 100ms until 20s sleep 99ms 0\n"
#define DPC(length) " kernel 0x0f44 v2 ago:" length " ptr:0xfffff80100002000\n"

/* Each firing's time in seconds, and its cause. */
static const char *firings(const char *condition, const char *scenario)
{
    static char log[1024];
    struct watching watching;
    struct trigger trigger;
    struct fault fault;
    struct bytes file = synthesize(scenario);
    assert_true(condition_parse_trigger(condition, &trigger, &fault));
    read_capture(&file, watching_open(&watching, &trigger));
    log[0] = '\0';
    ARRAY_EACH (firing, &watching.firings)
        text_append(log, sizeof log, "%.4f %s; ", (double)firing->time_ns / NS_PER_S,
                    firing->cause);
    watching_close(&watching);
    ARRAY_FREE(&file);
    return log;
}

TEST(a_storm_fires_once_however_long_it_lasts)
{
    const char *storm = QUIET "cpu 1 at 5s every 1ms until 19s sleep 900us 0\n";
    assert_string_equal(firings("wakes>500/s", storm), "5.5000 510 wake-ups within a second; ");
    assert_string_equal(firings("wakes>1010/s", storm), "");
}

TEST(a_storm_across_a_chunk_s_edge_counts_as_one)
{
    assert_string_equal(
        firings("wakes>500/s", QUIET "cpu 1 at 4.7s every 1ms until 5.3s sleep 900us 0\n"),
        "5.2000 510 wake-ups within a second; ");
}

TEST(a_condition_fires_again_only_after_a_rest)
{
    assert_string_equal(
        firings("dpc>1ms", QUIET "cpu 1 at 3s every 1500ms until 8s" DPC("3ms") "cpu 1 at 10s" DPC(
                               "1ms") "cpu 0 at 15s" DPC("1500us")),
        "2.9980 one ran for 3 ms on CPU 1; 14.9995 one ran for 1.5 ms on CPU 0; ");
}

TEST(an_isr_is_no_dpc)
{
    assert_string_equal(
        firings("dpc>1ms", QUIET "cpu 1 at 3s kernel 0x0f43 v2 ago:5ms ptr:0x1000 u32:1\n"), "");
}

TEST(a_busy_period_fires_as_it_passes_the_limit_and_before_it_ends)
{
    const char *periods = QUIET "cpu 1 sleep 1s 0\ncpu 1 at 1050ms sleep 2930ms 0\n";
    assert_string_equal(firings("busy>50ms", periods), "4.0300 CPU 1 stayed busy; ");
    assert_string_equal(firings("busy>49ms", periods), "1.0490 CPU 1 stayed busy; "
                                                       "4.0290 CPU 1 stayed busy; ");
    assert_string_equal(firings("busy>10s", periods), "13.9800 CPU 1 stayed busy; ");
}

TEST(lost_events_are_not_a_busy_period)
{
    assert_string_equal(firings("busy>50ms", QUIET "cpu 1 sleep 1s 0\ncpu 1 at 9s loss\n"
                                                   "cpu 1 at 9s sleep 11s 0\n"),
                        "");
}

TEST(only_a_cpu_that_was_asked_to_wake_is_silent)
{
#define ASLEEP QUIET "cpu 1 at 1ms enter 0\n"
    assert_string_equal(firings("silent>2s", ASLEEP), "");
    assert_string_equal(
        firings("silent>2s",
                ASLEEP "cpu 0 at 1099.5ms kernel 0x0f70 v2 ago:1us ptr:0 u64:0 u32:1 u64:2\n"),
        "3.0995 CPU 1 does not answer; ");
}

TEST(conditions_are_read_with_their_units)
{
    static const struct trigger cases[] = {{TRIGGER_WAKES, 2000, "wakes>2000/s", NULL},
                                           {TRIGGER_BUSY, 50000000, "Busy > 50 ms", NULL},
                                           {TRIGGER_GROWTH, 1 << 20, "growth>1MiB/s", NULL},
                                           {TRIGGER_GROWTH, 1500, "growth>1.5kB/s", NULL},
                                           {TRIGGER_DPC, 250000, "dpc>250us", NULL},
                                           {TRIGGER_SILENT, 2000000000, "silent>2s", NULL},
                                           {TRIGGER_SIGNAL, 0, "signal", NULL}};
    struct trigger trigger;
    struct threshold threshold;
    struct fault fault;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(condition_parse_trigger(cases[i].text, &trigger, &fault));
        assert_int_equal(trigger.kind, cases[i].kind);
        assert_int_equal(trigger.limit, cases[i].limit);
    }
    assert_true(condition_parse_threshold("wakes>+2.5%", &threshold, &fault));
    assert_true(threshold.is_relative && threshold.rise == 2.5);
    assert_true(condition_parse_threshold("busy>+5%", &threshold, &fault));
    assert_true(!threshold.is_relative && threshold.rise == 5);
    assert_true(condition_parse_threshold("growth>+100KiB/s", &threshold, &fault));
    assert_true(threshold.rise == 102400);
}

TEST(a_mistyped_condition_is_refused_with_an_example)
{
    static const char *const triggers[] = {
        "",
        "wakes",
        "wakes>",
        "wakes>2000",
        "wakes<5/s",
        "wakes>-1/s",
        "wakes>nan/s",
        "wakes>1e9/s",
        "wakes>1.2.3/s",
        "wake>5/s",
        "busy>50",
        "busy>50%",
        "growth>1MiB",
        "dpc>fast",
        "silent>10ms",
        "signal>1",
        "wakes>=5/s",
        "wakes>+10%",
        "busy>1ms                                                                    ,dpc>1ms"};
    static const char *const thresholds[] = {"",          "wakes",      "wakes>10%",
                                             "wakes>+%",  "wakes>+10",  "wakes>-10%",
                                             "busy>+5ms", "growth>+5%", "silent>+2s"};
    struct trigger trigger;
    struct threshold threshold;
    struct fault fault;
    for (size_t i = 0; i < COUNT_OF(triggers); i++) {
        assert_false(condition_parse_trigger(triggers[i], &trigger, &fault));
        assert_contains(fault.text, " like '");
    }
    for (size_t i = 0; i < COUNT_OF(thresholds); i++) {
        assert_false(condition_parse_threshold(thresholds[i], &threshold, &fault));
        assert_contains(fault.text, " like '");
    }
}

RUN_TESTS(T(a_storm_fires_once_however_long_it_lasts),
          T(a_storm_across_a_chunk_s_edge_counts_as_one),
          T(a_condition_fires_again_only_after_a_rest), T(an_isr_is_no_dpc),
          T(a_busy_period_fires_as_it_passes_the_limit_and_before_it_ends),
          T(lost_events_are_not_a_busy_period), T(only_a_cpu_that_was_asked_to_wake_is_silent),
          T(conditions_are_read_with_their_units),
          T(a_mistyped_condition_is_refused_with_an_example))
