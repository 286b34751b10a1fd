/* The thread that the probes are tied to, which confines their breakpoints to its address space.
 * Everything here may block. */
#pragma once

#include "decode/heap/overhead.h"

struct probe_anchor {
    uint32_t pid, tid;
    int events; /* polls as hung up when the thread has ended */
    int memory; /* stays with the address space, whoever has the pid later */
    struct perf_event_mmap_page *control;
};

enum anchor_state { ANCHOR_HOLDS, ANCHOR_THREAD_ENDED, ANCHOR_PROCESS_ENDED, ANCHOR_NEW_PROGRAM };

/* Picks the oldest thread. Returns zero, or a negative errno, which is ENOBUFS for want of locked
 * memory. Close it either way. */
int probe_anchor_open(struct probe_anchor *anchor, uint32_t pid);
/* For a new program, it also lowers `*monotonic_ns` to when that began. */
enum anchor_state probe_anchor_check(struct probe_anchor *anchor, int64_t *monotonic_ns);
/* The process's running and waiting times so far. A thread that ends takes its waiting with it. */
struct overhead_period probe_anchor_times(const struct probe_anchor *anchor);
void probe_anchor_close(struct probe_anchor *anchor);
