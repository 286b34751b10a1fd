/* What watching costs: waketop's own CPU time and wake-ups. */
#pragma once

#include "views/screens/frame/view.h"

/* A zeroed one is valid. */
struct own_cost {
    struct usage {
        uint64_t time_ns, cpu_ns, wakes;
    } older, newer;
};

/* Gives the session the rates over the last few seconds. `loop_sleeps` stands in for the wake-ups
 * where the OS does not count them. */
void own_cost_update(struct own_cost *cost, uint64_t loop_sleeps, struct monitor_status *session);
