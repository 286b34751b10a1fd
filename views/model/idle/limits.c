#include "views/model/idle/limits.h"

/* A CPU that is idle for less of the time than this has no sleep to speak of. */
#define LEAST_IDLE_PERCENT 10.0

struct latency_limit idle_latency_limit_of(const struct figures *figures, unsigned cpu,
                                           int64_t below_ns)
{
    struct tally_range limits = figures_range(figures, cpu, TALLY_LATENCY_LIMIT);
    struct latency_limit longest = {.limit_ns = TIME_LIMIT_NS};
    ARRAY_EACH (tally, &limits)
        if (idle_limit_in(tally).limit_ns < below_ns &&
            idle_limit_in(tally).held_ns > longest.held_ns)
            longest = idle_limit_in(tally);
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

int64_t idle_proven_ns(const struct model *model, const struct figures *figures, unsigned cpu,
                       const struct idle_figures *idle, unsigned state, struct span lengths)
{
    unsigned activity = ACTIVITY_STATE + state;
    int64_t time_ns = idle->time_ns[activity];
    bool is_bounded = lengths.to_ns < TIME_LIMIT_NS;
    if (gives_only_shares(model_basis(model)))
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
            light_ns += idle_proven_ns(model, figures, cpu, &idle, lighter,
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
