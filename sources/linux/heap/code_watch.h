/* The code that a running process maps, and when, from the kernel's mmap records.
 *
 * Those come for one thread, or for all that run on one CPU. So each CPU has a ring, and other
 * processes' records are dropped. No ring wakes anyone. */
#pragma once

#include "decode/support/bytes.h"
#include "sources/linux/procfs.h"

struct code_watch {
    uint32_t pid;
    int64_t clock_offset_ns; /* of uv_hrtime from the records' times */
    size_t mapped_bytes;     /* of each ring */
    ARRAY(struct perf_event_mmap_page *) rings;
    ARRAY(struct watched_mapping {
        int64_t monotonic_ns;
        struct code_mapping mapping; /* it owns its path */
    }) mappings;                     /* oldest first */
    size_t taken_count;
    struct bytes records;
};

/* A CPU whose ring is refused goes unwatched. */
void code_watch_open(struct code_watch *watch, uint32_t pid);
/* Empties the rings. False when one has overflowed. */
bool code_watch_read(struct code_watch *watch);
/* Takes the oldest mapping, if it was made by that time. It lasts until the next reading. */
const struct code_mapping *code_watch_next(struct code_watch *watch, int64_t until_monotonic_ns);
void code_watch_close(struct code_watch *watch);

/* Replaces `records` with all that any perf ring holds, and empties it. */
void code_watch_drain_ring(struct perf_event_mmap_page *control, struct bytes *records);
