/* The condition of the `growth` trigger. */
#pragma once

#include "views/model/model.h"

struct grower {
    const struct process_growth
        *process; /* NULL when there is none; lasts as model_growth's does */
    double bytes_per_s;
    int64_t pause_ns; /* for which it may now stand still, because it grows in steps */
    bool goes_on; /* it has held, and some process is still steady, if not rising at this moment */
};

/* A process that has grown steadily and faster than the limit for 10 s, up to the end of the last
 * chunk. */
struct grower growth_trigger_find(struct model *model, struct span chunk, int64_t limit_bytes_per_s,
                                  bool has_held);
