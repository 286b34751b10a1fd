/* What each system can find out about the kernel that a perf.data file was recorded on. Whatever
 * does not come from the file comes from a kernel that is provably the same build. */
#pragma once

#include "decode/perf/data.h"
#include "decode/perf/ring.h"
#include "decode/support/fault.h"
#include "sources/symbols/name.h"

/* Leaves alone the formats of tracepoints that the file lacks. Fails when it cannot tell all. */
bool os_read_recorded_formats(const struct perf_data *data,
                              struct tracepoint_format formats[TRACEPOINT_COUNT],
                              struct fault *fault);

struct recorded_symbols;

/* NULL when none are to be had. `data` must outlive them. */
struct recorded_symbols *os_open_recorded_symbols(const struct perf_data *data);
/* Names the function that starts there. False if it knows none. */
bool os_name_recorded_routine(const struct recorded_symbols *symbols, uint64_t address,
                              struct symbol_name *name);
void os_close_recorded_symbols(struct recorded_symbols *symbols);
