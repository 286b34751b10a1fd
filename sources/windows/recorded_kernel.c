/* The parser of tracepoint formats, libtraceevent, exists only for Linux. */
#include "sources/files/recorded_kernel.h"

bool os_read_recorded_formats(const struct perf_data *data,
                              struct tracepoint_format formats[TRACEPOINT_COUNT],
                              struct fault *fault)
{
    (void)data;
    (void)formats;
    return fault_set(fault,
                     "its tracepoints can be read only on Linux. Convert it there with `waketop "
                     "record perf.data -o FILE.wtr`, and open that");
}

struct recorded_symbols *os_open_recorded_symbols(const struct perf_data *data)
{
    (void)data;
    return NULL;
}

bool os_name_recorded_routine(const struct recorded_symbols *symbols, uint64_t address,
                              struct symbol_name *name)
{
    (void)symbols;
    (void)address;
    (void)name;
    return false;
}

void os_close_recorded_symbols(struct recorded_symbols *symbols)
{
    (void)symbols;
}
