/* The parser of tracepoint formats, libtraceevent, exists only for Linux. */
#include "sources/files/recorded_kernel.h"

bool os_read_recorded_formats(const struct perf_data *data,
                              struct tracepoint_format formats[TRACEPOINT_COUNT],
                              struct fault *fault)
{
    (void)data;
    (void)formats;
    return fail(fault, "its tracepoints can be read only on Linux. Convert it there with `waketop "
                       "record perf.data -o FILE.wtr`, and open that");
}

void os_name_recorded_routines(const struct perf_data *data, struct kernel_routine *routines,
                               size_t count)
{
    (void)data;
    (void)routines;
    (void)count;
}
