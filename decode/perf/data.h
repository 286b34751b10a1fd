/* A perf.data file, plain or piped: what it says before its samples, and its Intel PT buffers. */
#pragma once

#include "decode/perf/attributes.h"
#include "decode/perf/features.h"
#include "decode/pt/snapshot.h"

/* Trace bytes that follow each other without a gap. */
struct perf_buffer {
    uint32_t index, tid, cpu; /* the last two are UINT32_MAX when it is not tied to one */
    uint64_t next_offset, size, tsc;
    ARRAY(struct perf_extent) extents;
};

struct perf_mapping {
    uint32_t pid;         /* PERF_UNTOLD for the kernel and its modules */
    struct module module; /* owns its path */
};

struct perf_thread {
    uint32_t pid, tid, parent_pid;
    char name[SNAPSHOT_NAME_BYTES];
};

#define PERF_KERNEL_NAME "[kernel.kallsyms]"

enum { PERF_INFO_COUNT = 16 };

struct perf_data {
    struct file_view file;
    uint64_t size;              /* by its header's account; all of the file when that has none */
    struct perf_extent section; /* of the records */
    struct perf_attributes attributes;
    struct perf_features features;
    ARRAY(struct perf_buffer) buffers; /* in file order */
    uint64_t records;
    bool is_cut, is_damaged, lost_trace;
    bool follows_tasks; /* and not whole CPUs */

    ARRAY(struct perf_mapping) mappings;
    ARRAY(struct module) builds; /* only paths and identities */
    /* Where a symbol of the kernel lay, which tells how far it was moved at boot. */
    char kernel_symbol[32];
    uint64_t kernel_symbol_address;
    ARRAY(struct perf_thread) threads;
    uint64_t info[PERF_INFO_COUNT];
    uint32_t trace_kind, first_traced_tid;
};

/* Reads up to the first sample; of a file with Intel PT, all but the trace bytes. */
void perf_data_open(struct perf_data *data, struct file_view file);
/* From the first. The caller frees them. */
struct perf_records perf_data_records(const struct perf_data *data);
/* Where it ends in its file, which may hold more. `records` have been read until they stopped. */
uint64_t perf_data_end(const struct perf_data *data, const struct perf_records *records);
/* NULL when the file does not say where the kernel lay. */
const struct module *perf_data_kernel(const struct perf_data *data);
/* With its modules, and no code. Its time counts from `origin_ns` of the samples' clock; if that
 * is zero or the clocks are unrelated, from the earliest buffer's. */
struct pt_snapshot *perf_data_snapshot(const struct perf_data *data,
                                       const struct perf_buffer *buffer, uint64_t origin_ns);
void perf_data_close(struct perf_data *data);
