/* A recording with a sampled gauge of each scope. A program that uses it takes their rows from
 * tests/support/sampled_gauge_table.h. */
#pragma once

#include "decode/batch.h"
#include "decode/gauge.h"

#define POWER ((enum gauge)200)
#define RESIDENCY ((enum gauge)201)
#define BATTERY ((enum gauge)202)
#define CLOCK ((enum gauge)203)

struct gauge_variant {
    double more_watts; /* in package 0 */
    bool has_no_gauges, lacks_package_1, is_crowded, sleeps, loses_first_cpus;
    void (*put_more)(struct event_list *events); /* may be NULL */
};

/* 20 s of two packages of two cores, each with two CPUs. With `sleeps`, it is suspended from 1 s
 * to 11 s. The caller frees it. */
struct bytes sampled_gauges_record(struct gauge_variant variant);
