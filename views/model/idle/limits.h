/* Idle states that were disabled or too slow for a latency limit, and whether that mattered. */
#pragma once

#include "views/model/idle/idle.h"

/* Adds the time that each of the lane's limits held within `span`. */
void idle_add_limit_tallies(struct lane_tallies *lane, const struct event_list *events,
                            struct span span);
/* Fills in `disabled_ns` and `limited_ns`. */
void idle_read_barred_times(struct idle_figures *idle, const struct model *model,
                            const struct figures *figures, unsigned cpu);

struct latency_limit {
    int64_t limit_ns; /* TIME_LIMIT_NS when there was none */
    int64_t held_ns;
    bool is_own; /* the CPU's, and not the whole machine's */
};

/* The limit under `below_ns` that was in force on the CPU for longest. */
struct latency_limit idle_latency_limit_of(const struct figures *figures, unsigned cpu,
                                           int64_t below_ns);

/* Whether the time is most of the window. */
bool idle_is_most_of(const struct idle_figures *idle, int64_t time_ns);

/* What keeps a CPU out of a state that its sleeps were long enough for. */
struct hindrance {
    const struct idle_state *state; /* NULL when the figures prove nothing of the kind */
    bool is_disabled, leaves_polling;
    struct latency_limit limit;
};

struct hindrance idle_hindrance_of(const struct model *model, const struct figures *figures,
                                   const struct processor *processor);
