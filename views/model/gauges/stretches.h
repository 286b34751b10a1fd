/* Quantities that hold a value over time. Figures and timelines both take their means. */
#pragma once

#include "views/model/tracks.h"

/* Stored in summaries by number: add new ones at the end. */
enum gauge {
    GAUGE_INTERRUPTS = 0, /* in millionths of the time */
    GAUGE_SILENCE = 1,    /* above zero wherever the CPU failed to answer */
    /* A request's percentages, and its window in microseconds. */
    GAUGE_MIN = 2,
    GAUGE_MAX = 3,
    GAUGE_DESIRED = 4,
    GAUGE_EPP = 5,
    GAUGE_WINDOW = 6,
    /* These four follow enum measure. */
    GAUGE_DELIVERED = 7,
    GAUGE_DELIVERED_MHZ = 8,
    GAUGE_REQUESTED_MHZ = 9,
    GAUGE_BUSY_CORES = 10,
    /* Each of these is logged at the end of the time that it is about. */
    GAUGE_UTILIZATION = 11,
    GAUGE_UTILITY = 12,
    /* 100 while any kind of parking, or any cap, holds. */
    GAUGE_PARKED = 13,
    GAUGE_CAPPED = 14,
    GAUGE_COUNT,
};

enum { GAUGE_WHOLE = 1000000 };

struct gauge_stretch {
    struct span span;
    enum gauge gauge;
    uint32_t value;
    bool is_extra; /* it adds to a stretch that covers the same time */
};

struct gauge_sink {
    void (*take)(void *context, const struct gauge_stretch *stretch);
    void *context;
};

/* Gives the parts of the lane's stretches that lie in `span`. None is empty. What is logged at
 * its end may have begun before the chunk, and is given from `earliest_ns` on. */
void gauges_read(const struct track *track, struct span span, int64_t earliest_ns,
                 struct gauge_sink sink);
