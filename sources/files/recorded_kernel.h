/* What can be found out about the kernel that a perf.data file was recorded on. Whatever does not
 * come from the file comes from a kernel that is provably the same build. */
#pragma once

#include "decode/perf/data.h"
#include "decode/perf/ring.h"
#include "decode/support/fault.h"
#include "sources/symbols/symbols.h"

/* Leaves alone the formats of tracepoints that the file lacks. Fails when it cannot tell all. */
bool os_read_recorded_formats(const struct perf_data *data,
                              struct tracepoint_format formats[TRACEPOINT_COUNT],
                              struct fault *fault);

/* A list of that build's symbols, which may be of another boot. */
struct recorded_kernel {
    struct module list; /* owns its path */
    uint64_t shift;     /* from the recorded addresses to the list's, in the kernel proper */
};

/* False when none is to be had. */
bool os_find_recorded_kernel(const struct perf_data *data, struct recorded_kernel *kernel);
/* Blocks, to name the routine that starts there. False if it knows none. */
const struct symbol_name *recorded_kernel_name(const struct recorded_kernel *kernel,
                                               const struct perf_data *data,
                                               struct symbols *symbols, uint64_t address);
