/* A lane's events as stretches of time over which a gauge has one value. */
#pragma once

#include "decode/gauge.h"
#include "views/model/tracks.h"

enum { GAUGE_WHOLE = 1000000 }; /* all of the time, in the steps of interrupts and of silence */

struct gauge_stretch {
    struct span span;
    uint32_t series; /* as in struct gauge_place */
    uint32_t steps;
    bool is_extra; /* it adds to a stretch that covers the same time */
    double weight; /* in a mean, for each moment of it; most often 1 */
};

/* A lane's series take turns, so whoever looks them up keeps the latest in so many slots.
 * Both the gauges of one CPU and the cores of one gauge spread over them. */
enum { GAUGE_SLOT_COUNT = 16 };

static inline unsigned gauge_slot(uint32_t series)
{
    return (gauge_of_series(series) + 5 * gauge_id_of_series(series)) % GAUGE_SLOT_COUNT;
}

struct gauge_sink {
    void (*take)(void *context, const struct gauge_stretch *stretch);
    void *context;
};

/* Gives the parts of the lane's stretches that lie in `span`. None is empty. What is logged at
 * its end may have begun before the chunk, and is given from `earliest_ns` on. */
void gauges_read(const struct track *track, struct span chunk, struct span span,
                 int64_t earliest_ns, struct gauge_sink sink);
