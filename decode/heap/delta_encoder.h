/* Turns a target's levels into events: the changes at each reading, and all of them in between. */
#pragma once

#include "decode/heap/vocabulary.h"

/* The times at which events may still be placed. A reading from outside them is placed at the
 * nearest, and keeps its true time in a field. */
struct placement {
    int64_t earliest_ns, latest_ns;
};

/* A zeroed one is valid. */
struct meter {
    struct event reading; /* the last; its time is that of the last events made */
    struct event_list levels;
    bool owes_complete;
};

/* Where a reading goes that tells of all that happened before taken_ns. */
static inline int64_t place_reading(struct placement placement, int64_t taken_ns)
{
    return CLAMP(taken_ns - 1, placement.earliest_ns, placement.latest_ns);
}

/* `levels` are in the order of their ids. They are swapped for an empty list. */
void meter_tell(struct meter *meter, struct event reading, struct event_list *levels,
                struct event_list *out);
/* Repeats the last reading in full wherever one is due before until_ns. */
void meter_carry(struct meter *meter, int64_t until_ns, struct event_list *out);
void meter_free(struct meter *meter);
