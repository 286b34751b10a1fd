/* Whether probes slow a process too much to stay. */
#pragma once

#include "decode/support/basics.h"

#define TOLL_PERIOD_NS (380 * NS_PER_MS)

enum { TOLL_PERIOD_COUNT = 4 };

/* What happened in one period. The process's times are summed over its threads. */
struct toll_period {
    int64_t length_ns, probes_ns;
    int64_t running_ns; /* which includes the probes' time */
    int64_t waiting_ns; /* for a CPU */
    bool has_lost_calls;
};

enum toll_verdict {
    TOLL_BEARABLE,
    TOLL_TAKES_CPU,   /* the probes take over a quarter of a CPU */
    TOLL_STARVES,     /* it wants more CPU than it gets, and they take over a quarter of that */
    TOLL_LOSES_CALLS, /* its calls come faster than they are read */
};

/* Zero it to begin. */
struct toll {
    unsigned dear_periods;                         /* in a row */
    struct toll_period periods[TOLL_PERIOD_COUNT]; /* the latest first */
    uint16_t cost_permille;                        /* of a CPU, over the last two periods */
    uint16_t own_permille;                         /* of the process's CPU time, over them all */
};

/* A burst is borne: a verdict against the probes rests on TOLL_PERIOD_COUNT periods. */
enum toll_verdict toll_add(struct toll *toll, struct toll_period period);
