/* How an amount of memory moves: its sustained growth, and the shape of its course. */
#pragma once

#include "decode/support/basics.h"

enum { SERIES_LIMIT = 68, TREND_SAMPLES = 3 };

/* Sizes from outside are held at this, so that sums and differences cannot overflow. */
#define BYTES_LIMIT (INT64_C(1) << 50)

/* Samples in rising order of time. */
struct byte_series {
    size_t count;
    int64_t times_ns[SERIES_LIMIT], bytes[SERIES_LIMIT];
};

enum shape {
    SHAPE_UNKNOWN,
    SHAPE_FLAT,
    SHAPE_STEADY,
    SHAPE_RISING, /* lately, or too little yet to be sustained */
    SHAPE_PLATEAU,
    SHAPE_SAWTOOTH,
    SHAPE_FALLING,
    SHAPE_TURNOVER, /* no series has it by itself; see turnover.h */
};

struct trend {
    /* The median of the slopes between all pairs of samples (Theil-Sen), which one jump does not
     * move. NaN under TREND_SAMPLES, and never above zero for what holds nothing. */
    double bytes_per_s;
    int64_t bytes, change_bytes; /* the last sample, and that less the first */
    int64_t length_ns;           /* from the first to the last */
    int64_t wait_ns;             /* since it first reached its highest */
    /* The growth over all the history, where that is steady and goes on; otherwise zero. */
    double lasting_bytes_per_s;
    enum shape shape;
    unsigned sample_count;
};

struct trend trend_of(const struct byte_series *series);
/* Whether what came before could change the trend. */
bool trend_needs_history(const struct trend *trend);
/* Judges it again by a longer series with the same last sample: a climb may be one tooth of a saw,
 * and a small or halting one may have lasted. */
void trend_add_history(struct trend *trend, const struct byte_series *history);
/* Fastest growth first; where that is unknown or equal, the largest change and then size. */
int trend_order(const struct trend *a, const struct trend *b);
/* Empty for SHAPE_UNKNOWN. */
const char *trend_shape_name(enum shape shape);
/* Between the samples on either side; NaN before the first and after the last. */
double trend_series_at(const struct byte_series *series, int64_t time_ns);
