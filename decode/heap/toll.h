/* Whether probes slow a process too much to stay. */
#pragma once

#include "decode/support/basics.h"

#define TOLL_PERIOD_NS (380 * NS_PER_MS)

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
    TOLL_STARVES,     /* it wants more CPU than it gets, and they take over half of that */
    TOLL_LOSES_CALLS, /* its calls come faster than they are read */
};

/* Zero it to begin. */
struct toll {
    unsigned dear_periods; /* in a row */
    struct toll_period last;
    uint16_t cost_permille; /* of a CPU, over the last two periods */
};

/* A burst is borne: the verdict is against the probes only after four dear periods in a row. */
enum toll_verdict toll_add(struct toll *toll, struct toll_period period);
