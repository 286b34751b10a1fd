/* A recording with gauges whose values hold until the next. Some are the tests' own, and a program
 * that uses it takes their rows from tests/support/sampled_gauge_table.h. */
#pragma once

#include "decode/batch.h"
#include "decode/gauge.h"

#define FANS ((enum gauge)200)
#define CLOCK ((enum gauge)201)
/* The recording has none of these, unless `put_more` adds them. */
#define STALLS ((enum gauge)202)
#define LIMIT ((enum gauge)203)
#define BACKLIGHT ((enum gauge)204)
#define PACKAGE_C12 ((enum gauge)205)

struct gauge_variant {
    double more_watts; /* in package 0 */
    bool has_no_gauges, lacks_package_1, is_crowded, sleeps, loses_first_cpus;
    void (*put_more)(struct event_list *events); /* may be NULL */
};

/* 20 s of two packages of two cores, each with two CPUs. With `sleeps`, it is suspended from 1 s
 * to 11 s. The caller frees it. */
struct bytes sampled_gauges_record(struct gauge_variant variant);
