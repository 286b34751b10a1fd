/* Turns a target's values into events: the changes at each sample, and all of them in between. */
#pragma once

#include "decode/heap/vocabulary.h"

/* The times at which events may still be placed. A sample from outside them is placed at the
 * nearest, and keeps its true time in a field. */
struct open_times {
    int64_t earliest_ns, latest_ns;
};

/* A zeroed one is valid. */
struct delta_encoder {
    struct event sample; /* the last; its time is that of the last events made */
    struct event_list values;
    bool owes_complete;
};

/* Where a sample goes that tells of all that happened before taken_ns. */
static inline int64_t place_sample(struct open_times open_times, int64_t taken_ns)
{
    return CLAMP(taken_ns - 1, open_times.earliest_ns, open_times.latest_ns);
}

/* `values` are in the order of their ids. They are swapped for an empty list. */
void delta_encoder_put(struct delta_encoder *encoder, struct event sample,
                       struct event_list *values, struct event_list *out);
/* Repeats the last sample in full wherever one is due before until_ns. */
void delta_encoder_carry(struct delta_encoder *encoder, int64_t until_ns, struct event_list *out);
void delta_encoder_free(struct delta_encoder *encoder);
