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

bool os_find_recorded_list(const struct perf_data *data, struct recorded_kernel *kernel)
{
    (void)data;
    (void)kernel;
    return false;
}

struct module os_describe_recorded_file(const struct perf_data *data, const char *name,
                                        const struct build_identity *identity)
{
    (void)data;
    return module_copy(&(struct module){.path = name ? name : "vmlinux", .identity = *identity});
}
