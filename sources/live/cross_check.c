#include "sources/live/cross_check.h"

#include "decode/schema.h"

#define FIRST_COMPARISON_NS (1900 * NS_PER_MS)
#define LATER_COMPARISON_NS (10 * NS_PER_S)
/* The OS also counts its idle loop and the interrupts between two periods as idle. In a storm,
 * the idle thread may even end each of its turns before it comes to a period. */
#define ALLOWANCE_PER_PERIOD_NS (50 * NS_PER_US)
#define ALLOWED_SHARE 0.15
#define CLEAR_SHARE 0.8

enum { READING_LIMIT = 256 };

static inline struct checked_cpu *checked(struct cross_check *check, unsigned cpu)
{
    while (check->cpus.count <= cpu)
        *ARRAY_PUSH(&check->cpus) = (struct checked_cpu){.lane = lane_unknown(0)};
    return &check->cpus.items[cpu];
}

static void close_activity(const struct cross_check *check, struct checked_cpu *cpu,
                           struct lane_state lane, int64_t end_ns)
{
    int64_t length_ns = end_ns - MAX(lane.since_ns, check->start.time_ns);
    if (length_ns <= 0 || lane.activity == ACTIVITY_BUSY)
        return;
    cpu->has_gap |= !is_idle(lane.activity);
    cpu->idle_ns += length_ns;
    cpu->periods++;
}

static void observe(void *context, const struct event *events, size_t count)
{
    struct checked_cpu *cpu = checked(context, events->cpu);
    uint64_t turns = 0;
    for (const struct event *event = events; event < events + count; event++) {
        if (!kind_is(event->kind, KIND_MOVES_LANE)) {
            turns += event->kind == EVENT_SWITCH && event->context_switch.old_tid == 0;
            continue;
        }
        struct lane_state before = cpu->lane;
        if (lane_apply(&cpu->lane, event))
            close_activity(context, cpu, before, event->time_ns);
    }
    cpu->turns += turns;
}

static void copy_times(struct cpu_times *copy, const struct cpu_times *times)
{
    copy->count = 0;
    copy->time_ns = times->time_ns;
    ARRAY_EACH (time, times)
        *ARRAY_PUSH(copy) = *time;
}

/* While a source is stalled, the newest stands for all those that found no room. */
void cross_check_add_reading(struct cross_check *check, const struct cpu_times *times)
{
    if (check->readings.count < READING_LIMIT)
        *ARRAY_PUSH(&check->readings) = (struct cpu_times){0};
    copy_times(&check->readings.items[check->readings.count - 1], times);
}

void cross_check_init(struct cross_check *check, struct pipeline *pipeline,
                      const struct cpu_times *times)
{
    *check = (struct cross_check){.pipeline = pipeline};
    copy_times(&check->start, times);
    cross_check_add_reading(check, times);
    pipeline->observer = (struct burst_sink){observe, check};
}

/* The CPU's idle share between two readings, or -1 when they cannot tell. */
static double idle_share(const struct cpu_times pair[2], unsigned cpu)
{
    const struct cpu_time *then = cpu_time_of(&pair[0], cpu);
    const struct cpu_time *now = cpu_time_of(&pair[1], cpu);
    if (!then || !now)
        return -1;
    int64_t idle_ns = MAX(now->idle_ns - then->idle_ns, 0);
    int64_t total_ns = idle_ns + MAX(now->busy_ns - then->busy_ns, 0);
    return total_ns > 0 ? (double)idle_ns / (double)total_ns : -1;
}

/* It stops at half of the time, so that a storm cannot hide a dead tracepoint. */
static int64_t allowance_for_turns_ns(uint64_t turns, int64_t span_ns)
{
    return MIN((int64_t)turns * ALLOWANCE_PER_PERIOD_NS, span_ns / 2);
}

static uint8_t activity_of_share(double share)
{
    return share < 0                  ? ACTIVITY_UNKNOWN
           : share >= CLEAR_SHARE     ? ACTIVITY_IDLE
           : share <= 1 - CLEAR_SHARE ? ACTIVITY_BUSY
                                      : ACTIVITY_UNKNOWN;
}

/* A CPU that has yet to log anything is doing what the counters say. */
static void settle_cpu(struct cross_check *check, const struct cpu_times pair[2], unsigned cpu)
{
    struct chains *chains = &check->pipeline->chains;
    const struct chain *chain = chain_of(chains, cpu);
    uint8_t activity = activity_of_share(idle_share(pair, cpu));
    if (!chain->settled && chain->newest_ns <= pair[0].time_ns && activity != ACTIVITY_UNKNOWN)
        chain_assert(chains, cpu, activity, chain->newest_ns);
}

/* All events from between the two readings must have arrived. */
static void check_silent_cpu(struct cross_check *check, const struct cpu_times pair[2],
                             unsigned cpu)
{
    struct chains *chains = &check->pipeline->chains;
    const struct chain *chain = chain_of(chains, cpu);
    struct checked_cpu *doubt = checked(check, cpu);
    double share = idle_share(pair, cpu);
    uint8_t activity = activity_of_share(share);
    int64_t span_ns = pair[1].time_ns - pair[0].time_ns;
    int64_t overhead_ns = allowance_for_turns_ns(doubt->turns - doubt->turns_at_refresh, span_ns);
    doubt->turns_at_refresh = doubt->turns;
    if (chain->activity == ACTIVITY_BUSY && share * (double)span_ns < (double)overhead_ns)
        activity = ACTIVITY_BUSY;
    if (share < 0 || !chain->settled || chain->newest_ns > pair[0].time_ns ||
        chain->activity == activity || chain->activity == ACTIVITY_OFFLINE)
        return;
    struct event loss = event_make(EVENT_LOSS, cpu, 0);
    chains_add(chains, &loss, 1);
    if (activity != ACTIVITY_UNKNOWN)
        chain_assert(chains, cpu, activity, pair[0].time_ns);
    check->detached.take(check->detached.context, cpu);
}

static void compare_cpu(struct cross_check *check, const struct cpu_time *now, int64_t end_ns)
{
    struct checked_cpu *cpu = checked(check, (unsigned)now->cpu);
    const struct cpu_time *then = cpu_time_of(&check->start, (unsigned)now->cpu);
    close_activity(check, cpu, cpu->lane, end_ns);
    if (!then || cpu->has_gap)
        return;
    int64_t span_ns = end_ns - check->start.time_ns;
    int64_t counted_ns = CLAMP(now->idle_ns - then->idle_ns, 0, span_ns);
    check->compared_ns += span_ns;
    check->event_idle_ns += cpu->idle_ns;
    check->counter_idle_ns += counted_ns;

    int64_t allowed_ns = (int64_t)((double)span_ns * ALLOWED_SHARE);
    int64_t overhead_ns = MAX((int64_t)cpu->periods * ALLOWANCE_PER_PERIOD_NS,
                              allowance_for_turns_ns(cpu->turns - cpu->turns_at_start, span_ns));
    if (cpu->idle_ns <= counted_ns + allowed_ns &&
        cpu->idle_ns >= counted_ns - allowed_ns - overhead_ns)
        return;
    check->disagrees = true;
    fact_put_note(
        &check->pipeline->facts, NOTE_DISAGREEMENT,
        "By its events CPU %d was %.0f%% idle, but by the system's own counters %.0f%%, so "
        "distrust these figures. `waketop doctor -o FILE` saves what a bug report needs.",
        (int)now->cpu, 100 * (double)cpu->idle_ns / (double)span_ns,
        100 * (double)counted_ns / (double)span_ns);
}

static void compare(struct cross_check *check, const struct cpu_times *end, int64_t watermark_ns)
{
    int64_t wanted_ns = check->compared_ns ? LATER_COMPARISON_NS : FIRST_COMPARISON_NS;
    if (end->time_ns - check->start.time_ns < wanted_ns)
        return;
    if (check->releasing.take)
        check->releasing.take(check->releasing.context, end->time_ns, watermark_ns);
    pipeline_release(check->pipeline, end->time_ns);
    ARRAY_EACH (now, end)
        compare_cpu(check, now, end->time_ns);
    ARRAY_EACH (cpu, &check->cpus) {
        cpu->idle_ns = 0;
        cpu->periods = 0;
        cpu->turns_at_start = cpu->turns;
        cpu->has_gap = false;
    }
    copy_times(&check->start, end);
}

void cross_check_judge(struct cross_check *check, int64_t watermark_ns)
{
    if (check->pipeline->chains.basis == BASIS_COUNTERS) /* there is nothing to compare them with */
        return;
    while (check->readings.count > 1 && check->readings.items[0].time_ns < watermark_ns) {
        struct cpu_times *pair = check->readings.items;
        ARRAY_EACH (time, &pair[1])
            settle_cpu(check, pair, (unsigned)time->cpu);
        if (pair[1].time_ns > watermark_ns)
            break;
        ARRAY_EACH (time, &pair[1])
            check_silent_cpu(check, pair, (unsigned)time->cpu);
        compare(check, &pair[1], watermark_ns);
        ARRAY_FREE(&pair[0]);
        ARRAY_REMOVE(&check->readings, 0, 1);
    }
}

void cross_check_free(struct cross_check *check)
{
    ARRAY_EACH (reading, &check->readings)
        ARRAY_FREE(reading);
    ARRAY_FREE(&check->readings);
    ARRAY_FREE(&check->cpus);
    ARRAY_FREE(&check->start);
}
