#include "views/model/idle/limits.h"

/* A CPU that is idle for less of the time than this has no sleep to speak of. */
#define LEAST_IDLE_PERCENT 10.0

struct in_force {
    uint32_t disabled, machine_us, own_us;
};

static void add_time(struct lane_tallies *lane, enum tally_kind kind, uint32_t id, int64_t time_ns)
{
    figures_add_tally(lane,
                      (struct tally){.key = (int64_t)kind << 32 | id, .sum = (uint64_t)time_ns});
}

static void add_stretch(struct lane_tallies *lane, struct in_force limits, struct span stretch)
{
    int64_t length_ns = span_length_ns(stretch);
    uint32_t limit_us = MIN(limits.machine_us, limits.own_us);
    if (length_ns > 0 && limits.disabled != MEASURE_WITHDRAWN)
        add_time(lane, TALLY_DISABLED, limits.disabled, length_ns);
    if (length_ns > 0 && limit_us < INT32_MAX)
        add_time(lane, TALLY_LATENCY_LIMIT, limit_us << 1 | (limit_us < limits.machine_us),
                 length_ns);
}

void idle_add_limit_tallies(struct lane_tallies *lane, const struct event_list *events,
                            struct span span)
{
    struct in_force limits = {MEASURE_WITHDRAWN, MEASURE_WITHDRAWN, MEASURE_WITHDRAWN};
    int64_t since_ns = span.from_ns;
    ARRAY_EACH (event, events) {
        if (!is_idle_limit(event))
            continue;
        int64_t until_ns = CLAMP(event->time_ns, since_ns, span.to_ns);
        add_stretch(lane, limits, (struct span){since_ns, until_ns});
        since_ns = until_ns;
        if (event->measure.measure == MEASURE_DISABLED_STATES)
            limits.disabled = event->measure.value;
        else if (event->measure.measure == MEASURE_LATENCY_LIMIT_US)
            limits.machine_us = event->measure.value;
        else
            limits.own_us = event->measure.value;
    }
    add_stretch(lane, limits, (struct span){since_ns, span.to_ns});
}

static struct latency_limit limit_in(const struct tally *tally)
{
    return (struct latency_limit){
        tally_id(tally) == TALLY_OTHERS ? TIME_LIMIT_NS : (tally_id(tally) >> 1) * NS_PER_US,
        to_ns(tally->sum, 1), tally_id(tally) & 1};
}

static void read_own_times(struct idle_figures *idle, const struct model *model,
                           const struct figures *figures, unsigned cpu)
{
    struct tally_range masks = figures_range(figures, cpu, TALLY_DISABLED);
    struct tally_range limits = figures_range(figures, cpu, TALLY_LATENCY_LIMIT);
    struct event key = event_make(FACT_IDLE_STATE, cpu, 0);
    for (uint8_t i = 0; i < STATE_LIMIT && masks.count + limits.count > 0; i++) {
        key.state.index = i;
        const struct fact *state = fact_find(&model->facts, &key);
        ARRAY_EACH (mask, &masks)
            if (tally_id(mask) != TALLY_OTHERS && tally_id(mask) >> i & 1)
                idle->disabled_ns[i] =
                    MIN(idle->disabled_ns[i] + to_ns(mask->sum, 1), idle->window_ns);
        /* Under any limit, the kernel falls back on the first state. */
        if (i == 0 || !state || state->event.state.latency_ns >= TIME_LIMIT_NS)
            continue;
        ARRAY_EACH (tally, &limits)
            if (limit_in(tally).limit_ns < state->event.state.latency_ns)
                idle->limited_ns[i] =
                    MIN(idle->limited_ns[i] + limit_in(tally).held_ns, idle->window_ns);
    }
}

/* All CPUs together are in a state only while one of them is, so the freest one counts. */
void idle_read_barred_times(struct idle_figures *idle, const struct model *model,
                            const struct figures *figures, unsigned cpu)
{
    if (cpu != CPU_ALL) {
        read_own_times(idle, model, figures, cpu);
        return;
    }
    bool has_any = true;
    for (size_t at = 0; has_any && at < ARRAY_POSITION(&figures->lanes, CPU_LIMIT); at++) {
        struct idle_figures own = {.window_ns = idle->window_ns};
        read_own_times(&own, model, figures, (unsigned)figures->lanes.items[at].cpu);
        has_any = false;
        for (size_t i = 0; i < STATE_LIMIT; i++) {
            idle->disabled_ns[i] =
                at ? MIN(idle->disabled_ns[i], own.disabled_ns[i]) : own.disabled_ns[i];
            idle->limited_ns[i] =
                at ? MIN(idle->limited_ns[i], own.limited_ns[i]) : own.limited_ns[i];
            has_any |= idle->disabled_ns[i] > 0 || idle->limited_ns[i] > 0;
        }
    }
}

struct latency_limit idle_latency_limit_of(const struct figures *figures, unsigned cpu,
                                           int64_t below_ns)
{
    struct tally_range limits = figures_range(figures, cpu, TALLY_LATENCY_LIMIT);
    struct latency_limit longest = {.limit_ns = TIME_LIMIT_NS};
    ARRAY_EACH (tally, &limits)
        if (limit_in(tally).limit_ns < below_ns && limit_in(tally).held_ns > longest.held_ns)
            longest = limit_in(tally);
    return longest;
}

bool idle_is_most_of(const struct idle_figures *idle, int64_t time_ns)
{
    return time_ns > idle->window_ns / 2;
}

static int64_t barred_ns(const struct idle_figures *idle, unsigned state)
{
    return MAX(idle->disabled_ns[state], idle->limited_ns[state]);
}

/* The most time that so many periods can hold, if each is shorter than `length_ns`. */
static int64_t room_ns(uint64_t periods, int64_t length_ns)
{
    return length_ns > 0 ? to_ns(periods, length_ns) : 0;
}

/* The least time that the CPU can have spent in the state in sleeps of such lengths. */
static int64_t proven_ns(const struct model *model, const struct figures *figures, unsigned cpu,
                         const struct idle_figures *idle, unsigned state, struct span lengths)
{
    unsigned activity = ACTIVITY_STATE + state;
    int64_t time_ns = idle->time_ns[activity];
    bool is_bounded = lengths.to_ns < TIME_LIMIT_NS;
    if (model_basis(model) == BASIS_COUNTERS)
        return is_bounded ? 0 : MAX(time_ns - room_ns(idle->periods[activity], lengths.from_ns), 0);

    struct histogram histogram = {0};
    int64_t within_ns = 0, long_ns = time_ns;
    idle_histogram_add(&histogram, model, figures, cpu, activity);
    for (size_t i = 0; i < histogram.cell_count; i++) {
        if ((i ? model->buckets.limits_ns[i - 1] : 0) < lengths.from_ns)
            long_ns -= MIN(MIN(histogram.period_ns[i], long_ns),
                           room_ns(histogram.periods[i], lengths.from_ns));
        else if (i < model->buckets.count && model->buckets.limits_ns[i] <= lengths.to_ns)
            within_ns = MIN(within_ns + histogram.period_ns[i], time_ns);
    }
    return is_bounded ? within_ns : long_ns;
}

/* It takes most of the idle time in lighter sleeps for which the barred state would have paid off,
 * but no deeper one that was allowed. Time in which it was not barred proves nothing. */
struct hindrance idle_hindrance_of(const struct model *model, const struct figures *figures,
                                   const struct processor *processor)
{
    unsigned cpu = (unsigned)processor->cpu;
    struct idle_figures idle = idle_figures_of(model, figures, cpu);
    int64_t allowed_from_ns = TIME_LIMIT_NS;
    bool sleeps = idle_percent(&idle, idle.idle_ns) >= LEAST_IDLE_PERCENT && !idle.is_sliver;
    for (unsigned i = processor->state_count; sleeps && i-- > 1;) {
        const struct idle_state *state = &processor->states[i];
        if (!idle_is_most_of(&idle, barred_ns(&idle, i))) {
            allowed_from_ns = MIN(allowed_from_ns, state->break_even_ns);
            continue;
        }
        int64_t light_ns = 0;
        for (unsigned lighter = 0; lighter < i && state->break_even_ns < allowed_from_ns; lighter++)
            light_ns += proven_ns(model, figures, cpu, &idle, lighter,
                                  (struct span){state->break_even_ns, allowed_from_ns});
        int64_t free_ns = idle.window_ns - barred_ns(&idle, i) - idle.time_ns[ACTIVITY_STATE + i];
        if (light_ns - MAX(free_ns, 0) <= idle.idle_ns / 2)
            continue;
        return (struct hindrance){
            .state = state,
            .is_disabled = idle_is_most_of(&idle, idle.disabled_ns[i]),
            .leaves_polling =
                processor->states[0].polls && idle.time_ns[ACTIVITY_STATE] > idle.idle_ns / 2,
            .limit = idle_latency_limit_of(
                figures, cpu, idle_is_most_of(&idle, idle.limited_ns[i]) ? state->latency_ns : 0)};
    }
    return (struct hindrance){0};
}
