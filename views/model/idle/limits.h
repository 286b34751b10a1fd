/* Idle states that were disabled or too slow for a latency limit, and whether that mattered. */
#pragma once

#include "views/model/idle/idle.h"
#include "views/model/idle/tallies.h"

/* The limit under `below_ns` that was in force on the CPU for longest. */
struct latency_limit idle_latency_limit_of(const struct figures *figures, unsigned cpu,
                                           int64_t below_ns);

/* Whether the time is most of the window. */
bool idle_is_most_of(const struct idle_figures *idle, int64_t time_ns);

/* The least time that the lane can have spent in the state in sleeps of such lengths. */
int64_t idle_proven_ns(const struct model *model, const struct figures *figures, unsigned cpu,
                       const struct idle_figures *idle, unsigned state, struct span lengths);

/* What keeps a CPU out of a state that its sleeps were long enough for. */
struct hindrance {
    const struct idle_state *state; /* NULL when the figures prove nothing of the kind */
    bool is_disabled, leaves_polling;
    struct latency_limit limit;
};

struct hindrance idle_hindrance_of(const struct model *model, const struct figures *figures,
                                   const struct processor *processor);
