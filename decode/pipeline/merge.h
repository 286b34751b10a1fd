/* Puts the per-CPU streams into one time order, up to a watermark. */
#pragma once

#include "decode/event.h"

struct merge_lane {
    struct event_list waiting;
    size_t first; /* those before it have been released */
};

struct merge {
    ARRAY(struct merge_lane) lanes; /* by CPU id */
    size_t cpu_count;               /* from there up to CPU_LIMIT, all are empty */
    /* A tournament of the lanes that have events to release: head i is the winner of 2i and 2i + 1.
     */
    ARRAY(struct merge_lane *) entrants;
    ARRAY(struct merge_head {
        int64_t time_ns;
        size_t entrant;
    }) heads;
    int64_t released_ns; /* everything before this has gone on */
};

/* Queues an event after those of its CPU that are not later. One from before `released_ns` is
 * moved up to then. */
void merge_add(struct merge *merge, const struct event *event);
/* An event of this CPU from then on can go after all that are waiting, as it is. */
int64_t merge_appendable_ns(struct merge *merge, unsigned cpu);
/* Queues one or more such events of that CPU, which must be in order. */
void merge_append(struct merge *merge, const struct event *events, size_t count);
/* The CPU's newest waiting event of this kind, or NULL. */
struct event *merge_find_newest(struct merge *merge, unsigned cpu, enum event_kind kind);
/* Passes on all events before the watermark, in time order, and by CPU within one instant. */
void merge_release(struct merge *merge, int64_t watermark_ns, struct burst_sink sink);
void merge_free(struct merge *merge);
