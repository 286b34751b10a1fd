/* A counter that is read at odd moments, and whose growth is wanted by spans.
 *
 * Between two readings it is taken to grow evenly, so the parts add up to what was read. */
#pragma once

#include "decode/support/array.h"

struct meter_part {
    double growth;
    int64_t length_ns; /* the time over which that is known; zero when nothing is */
};

/* A zeroed one is valid. */
struct meter {
    ARRAY(struct meter_reading {
        int64_t time_ns;
        double growth; /* since the one before */
    }) readings;       /* the first marks how far it has been taken */
    double carried;    /* grown in no time, so it waits for a part that has some */
};

/* `growth` is since the last reading, and NaN where it is not known, as across a suspension. That
 * of the first reading is not used. A time before the last reading's counts as the same. */
void meter_add(struct meter *meter, int64_t time_ns, double growth);
/* The time of the last reading, or INT64_MIN. */
int64_t meter_read_until_ns(const struct meter *meter);
/* All that has not been taken yet, up to that time or the last reading. */
struct meter_part meter_take(struct meter *meter, int64_t until_ns);
void meter_free(struct meter *meter);
