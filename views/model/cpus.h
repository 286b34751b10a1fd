/* Sets of CPUs: those to look at, and those on which something was found. */
#pragma once

#include "decode/event.h"

struct cpu_filter {
    const unsigned *items; /* NULL means every CPU */
    size_t count;
};

/* The CPUs on which something happened. */
struct cpu_spread {
    unsigned count, lowest, highest;
    unsigned newest; /* each CPU's additions must come together */
};

void cpu_spread_add(struct cpu_spread *spread, unsigned cpu);
bool cpu_filter_passes(struct cpu_filter cpus, int64_t cpu);
