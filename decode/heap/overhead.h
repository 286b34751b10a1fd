/* Whether probes slow a process too much to stay. */
#pragma once

#include "decode/support/basics.h"

#define OVERHEAD_PERIOD_NS (380 * NS_PER_MS)

enum { OVERHEAD_PERIOD_COUNT = 4 };

/* What happened in one period. The process's times are summed over its threads. */
struct overhead_period {
    int64_t length_ns, probes_ns;
    int64_t running_ns; /* which includes the probes' time */
    int64_t waiting_ns; /* for a CPU */
    bool has_lost_calls;
};

enum overhead_verdict {
    OVERHEAD_BEARABLE,
    OVERHEAD_TAKES_CPU,   /* the probes take over a quarter of a CPU */
    OVERHEAD_STARVES,     /* it wants more CPU than it gets, and they take over a quarter of that */
    OVERHEAD_LOSES_CALLS, /* its calls come faster than they are read */
};

/* Zero it to begin. */
struct overhead {
    unsigned expensive_periods;                            /* in a row */
    struct overhead_period periods[OVERHEAD_PERIOD_COUNT]; /* the latest first */
    uint16_t cost_permille;                                /* of a CPU, over the last two periods */
    uint16_t own_permille; /* of the process's CPU time, over them all */
};

/* A burst is borne: a verdict against the probes rests on OVERHEAD_PERIOD_COUNT periods. */
enum overhead_verdict overhead_add(struct overhead *overhead, struct overhead_period period);
