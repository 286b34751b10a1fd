/* What each system can find out about the kernel that a perf.data file was recorded on. Whatever
 * does not come from the file comes from a kernel that is provably the same build. */
#pragma once

#include "decode/perf/data.h"
#include "decode/perf/ring.h"
#include "decode/support/fault.h"

/* Leaves alone the formats of tracepoints that the file lacks. Fails when it cannot tell. */
bool os_read_recorded_formats(const struct perf_data *data,
                              struct tracepoint_format formats[TRACEPOINT_COUNT],
                              struct fault *fault);

struct kernel_routine {
    uint64_t address;
    char function[128];
};

/* Names those that lie in the kernel proper, where it can. */
void os_name_recorded_routines(const struct perf_data *data, struct kernel_routine *routines,
                               size_t count);
