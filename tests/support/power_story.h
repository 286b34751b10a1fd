/* A recording of a Linux laptop at rest, with all that `--collect power` gives.
 *
 * It lasts 20 s. A package has four cores of two CPUs, and a core goes by its first CPU. Every
 * 100 ms all CPUs work for 4 ms, and then ask for C10, of POLL, C1, C6 and C10.
 *
 *   zones      package-0 4.2 W, core 1.5 W, uncore 0.3 W, dram 0.8 W; from 10 s on, the first two
 *              draw 1 W more, so that their means are 4.7 W and 2 W
 *   battery    discharging at 7.9 W, with 50.1 Wh or 81%
 *   package    C2 9%, C3 2%, C6 3%, C8 15%, C10 61%
 *   cores      C1 0.5%, C6 1%, and C7 93.5% less the core's place in its package
 *   delivered  2000 MHz and 100 more for each CPU's place in its package, of a nominal 2000 MHz */
#pragma once

#include "decode/batch.h"

struct power_story {
    unsigned package_count; /* zero is one; each has the same zones, under the same short names */
    unsigned held_packages; /* a bit for each that is in C2 for 90%, and never deeper */
    double saved_watts;     /* off each package, its cores and the battery */
    bool has_only_battery;  /* as on a machine without counters, whose notes say so */
    bool has_nothing;       /* the same without a battery, as in a virtual machine */
    bool has_no_battery;
    bool is_plugged_in; /* at 15 s, from when it charges */
    bool sleeps;        /* from 5 s to 15 s, of which the hardware sleeps for 9.8 s */
    bool is_throttled;  /* CPUs 2 and 3, from 12 s to 16 s */

    /* What gives a package a reason of its own to stay awake. */
    bool asks_for_c1, has_shallow_cores;
    int64_t cycle_ns; /* in place of the 100 ms */

    void (*put_more)(struct batch *batch); /* may be NULL */
};

/* The caller frees it. */
struct bytes power_story_record(struct power_story story);
