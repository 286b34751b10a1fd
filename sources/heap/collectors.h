/* The two auxiliary collectors that watch memory, and what each system supplies to the first. */
#pragma once

#include "decode/heap/delta_encoder.h"
#include "sources/live/collector.h"

/* Every process's private and shared memory. It needs no rights. */
extern const struct collector memory_collector;
/* Call stacks, for the processes that it is asked to trace. Each system has its own. */
extern const struct collector heap_collector;

struct process_memory {
    int64_t pid;
    uint64_t birth; /* differs between two processes that had the same pid */
    uint64_t private_bytes, data_bytes;
    uint64_t shared_bytes; /* resident, and backed by no file on a disk */
    uint32_t parent_pid;
    char name[64];
};

struct process_memories {
    struct process_memory *items;
    size_t count, capacity;
};

struct os_processes;

/* Whether a scan fills in shared_bytes. */
extern const bool os_tells_shared_memory;

struct os_processes *os_processes_open(struct os_machine *machine);
/* Appends every process that has memory of its own, by pid. */
bool os_processes_scan(struct os_processes *self, struct process_memories *found);
void os_processes_close(struct os_processes *self);

/* Where this poll's samples go. One from just after the watermark is placed before it, or it
 * would wait a whole refresh to be seen; the last one always is, or it would be dropped. */
static inline struct open_times collector_open_times(const struct collector_context *context,
                                                     bool is_last)
{
    bool is_near = collector_now_ns(context) - context->watermark_ns < 500 * NS_PER_MS;
    return (struct open_times){context->released_ns,
                               is_near || is_last ? context->watermark_ns - 1 : TIME_LIMIT_NS};
}
