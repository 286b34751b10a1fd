/* /tmp/perf-PID.map, in which a runtime names the code that it compiles, as the process sees it.
 *
 * Anyone may write to /tmp. So only a regular file is read, which belongs to the process's user or
 * to root and was written after the program began. */
#pragma once

#include "sources/linux/symbols/owner.h"
#include "sources/symbols/methods.h"

struct perf_map_writer {
    uint32_t pid, inner_pid; /* the second is the one in its own namespace */
    struct process_owner owner;
    int64_t began_unix_ns;
};

/* Asks a process that still runs. False when it has ended. */
bool perf_map_describe_writer(uint32_t pid, struct perf_map_writer *writer);
/* The file need not exist yet, and the process may have ended. It may block. While the source is
 * open it holds the process's /tmp, if that is not ours, so close it soon after the process ends.
 */
struct method_source perf_map_open(const struct perf_map_writer *writer);
