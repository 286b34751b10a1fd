/* The comparison of a live capture with the system's own counters. */
#include "sources/live/cross_check.h"
#include "tests/support/check.h"

#include <string.h>

static void ignore(void *context, struct chunk chunk)
{
    (void)context, (void)chunk;
}

/* One CPU's events and counters, and the cross-check that compares them. */
struct rig {
    struct pipeline pipeline;
    struct cross_check check;
    struct batch batch;
    struct cpu_times times;
    unsigned detached_count;
};

static void count_detached(void *count, unsigned cpu)
{
    (void)cpu;
    ++*(unsigned *)count;
}

static struct rig *rig_open(enum basis basis)
{
    static struct rig rig;
    memset(&rig, 0, sizeof rig);
    *ARRAY_PUSH(&rig.times) = (struct cpu_time){0};
    pipeline_init(&rig.pipeline, (struct chunk_sink){ignore, NULL});
    pipeline_set_basis(&rig.pipeline, basis, "test");
    cross_check_init(&rig.check, &rig.pipeline, &rig.times);
    rig.check.detached = (struct cpu_sink){count_detached, &rig.detached_count};
    return &rig;
}

/* Hands over the events so far, with counters that say `idle_ms` of the second was idle. */
static void rig_pass_second(struct rig *rig, int64_t idle_ms, int64_t watermark_ns)
{
    pipeline_add(&rig->pipeline, &rig->batch);
    rig->times.time_ns += NS_PER_S;
    rig->times.items[0].idle_ns += idle_ms * NS_PER_MS;
    rig->times.items[0].busy_ns += (1000 - idle_ms) * NS_PER_MS;
    cross_check_add_reading(&rig->check, &rig->times);
    cross_check_judge(&rig->check, watermark_ns);
    pipeline_release(&rig->pipeline, watermark_ns);
}

static void rig_close(struct rig *rig)
{
    cross_check_free(&rig->check);
    pipeline_free(&rig->pipeline);
    batch_free(&rig->batch);
    ARRAY_FREE(&rig->times);
}

/* For a minute the counters say that the CPU is 90% idle, and its events that it is `idle_ms` in
 * each second. */
static bool disagrees(enum basis basis, int64_t idle_ms)
{
    struct rig *rig = rig_open(basis);
    for (int64_t at_ns = 0; at_ns < 60 * NS_PER_S; at_ns += NS_PER_S) {
        if (basis == BASIS_COUNTERS) {
            struct event *sample = event_add(&rig->batch.events, EVENT_IDLE_SAMPLE, 0, at_ns);
            sample->sample.span_ns = NS_PER_S;
            sample->sample.idle_ns = idle_ms * NS_PER_MS;
        } else {
            event_add(&rig->batch.events, EVENT_IDLE_ENTER, 0, at_ns);
            event_add(&rig->batch.events, EVENT_IDLE_EXIT, 0, at_ns + idle_ms * NS_PER_MS);
        }
        rig_pass_second(rig, 900, at_ns + NS_PER_S);
    }
    bool verdict = rig->check.disagrees;
    rig_close(rig);
    return verdict;
}

TEST(transitions_are_judged_by_the_counters)
{
    assert_false(disagrees(BASIS_TRANSITIONS, 900));
    assert_true(disagrees(BASIS_TRANSITIONS, 100));
}

TEST(counters_do_not_disagree_with_themselves)
{
    assert_false(disagrees(BASIS_COUNTERS, 900));
}

/* The counters say that the CPU idles for `idle_ms` a second, and after one period it logs only
 * switches from the idle thread. Returns whether that is taken for a fault of the capture. */
static bool is_doubted(int64_t turns_per_s, int64_t idle_ms)
{
    struct rig *rig = rig_open(BASIS_TRANSITIONS);
    event_add(&rig->batch.events, EVENT_IDLE_ENTER, 0, 0);
    event_add(&rig->batch.events, EVENT_IDLE_EXIT, 0, 1);
    for (int64_t at_ns = 0; at_ns < 15 * NS_PER_S; at_ns += NS_PER_S) {
        for (int64_t i = 0; i < turns_per_s; i++)
            event_add(&rig->batch.events, EVENT_SWITCH, 0, at_ns + 2 + i * NS_PER_S / turns_per_s)
                ->context_switch.new_tid = 7;
        rig_pass_second(rig, idle_ms, at_ns + NS_PER_S - 30 * NS_PER_MS);
    }
    bool verdict = rig->detached_count > 0 || rig->check.disagrees;
    rig_close(rig);
    return verdict;
}

TEST(an_idle_thread_that_is_woken_before_it_can_sleep_is_no_loss)
{
    assert_false(is_doubted(20000, 300));
    assert_true(is_doubted(20000, 900));
    assert_true(is_doubted(100, 300));
    assert_true(is_doubted(0, 300));
}

/* The CPU sleeps for half of each second until `last_s`, and its counters say so throughout. Its
 * events come four seconds late. Returns how often it was doubted. */
static unsigned count_doubts_of_a_late_cpu(int64_t last_s)
{
    struct rig *rig = rig_open(BASIS_TRANSITIONS);
    for (int64_t now_s = 1; now_s < 40; now_s++) {
        int64_t watermark_ns = MAX(now_s - 4, 0) * NS_PER_S;
        if (watermark_ns > 0 && watermark_ns <= last_s * NS_PER_S) {
            event_add(&rig->batch.events, EVENT_IDLE_ENTER, 0, watermark_ns - 700 * NS_PER_MS);
            event_add(&rig->batch.events, EVENT_IDLE_EXIT, 0, watermark_ns - 200 * NS_PER_MS);
        }
        rig_pass_second(rig, 500, watermark_ns);
    }
    assert_true(rig->check.compared_ns > 0 && !rig->check.disagrees);
    rig_close(rig);
    return rig->detached_count;
}

TEST(a_cpu_is_judged_by_the_watermark_s_time)
{
    assert_int_equal(count_doubts_of_a_late_cpu(60), 0);
    assert_int_equal(count_doubts_of_a_late_cpu(20), 1);
}

RUN_TESTS(T(a_cpu_is_judged_by_the_watermark_s_time),
          T(an_idle_thread_that_is_woken_before_it_can_sleep_is_no_loss),
          T(transitions_are_judged_by_the_counters), T(counters_do_not_disagree_with_themselves))
