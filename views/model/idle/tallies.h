/* The tallies of what limits the choice of an idle state. */
#pragma once

#include "views/model/figures.h"

struct latency_limit {
    int64_t limit_ns; /* TIME_LIMIT_NS when there was none */
    int64_t held_ns;
    bool is_own; /* the CPU's, and not the whole machine's */
};

/* Adds the time that each of the lane's limits held within `span`. */
void idle_add_limit_tallies(struct lane_tallies *lane, const struct event_list *events,
                            struct span span);
/* What a TALLY_LATENCY_LIMIT says. */
struct latency_limit idle_limit_in(const struct tally *tally);
