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

/* A zeroed one is empty and valid. Its modules own their paths, which are NULL when not found. */
struct recorded_kernel {
    struct module list;  /* of that build's symbols, which may be of another boot */
    uint64_t shift;      /* from the recorded addresses to the list's, in the kernel proper */
    struct module image; /* its vmlinux, placed where the recorded kernel lay */
};

/* Sets the list and its shift. False when none is to be had. */
bool os_find_recorded_list(const struct perf_data *data, struct recorded_kernel *kernel);
/* The ELF file of a kernel module, or with a NULL name of the kernel proper. It owns its path. */
struct module os_describe_recorded_file(const struct perf_data *data, const char *name,
                                        const struct build_identity *identity);

/* These two block. The first is false when there is neither a list nor a vmlinux. */
bool recorded_kernel_find(struct recorded_kernel *kernel, const struct perf_data *data,
                          struct symbols *symbols);
/* Names the routine that starts there, if it knows one. The caller frees the frames either way. */
bool recorded_kernel_name(const struct recorded_kernel *kernel, const struct perf_data *data,
                          struct symbols *symbols, uint64_t address, struct symbol_name *name);
void recorded_kernel_free(struct recorded_kernel *kernel);
