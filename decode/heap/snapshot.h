/* Windows's heap snapshots: chunks of one stream, which lists call stacks and then live blocks. */
#pragma once

#include "decode/heap/profile.h"
#include "decode/support/fault.h"

struct heap_snapshot {
    uint32_t instance;
    ARRAY(struct snapshot_chunk {
        int64_t sequence;
        struct bytes bytes;
    }) chunks;
    size_t size;
    /* Its end is announced twice: after the stacks, and after the blocks. */
    unsigned end_count;
    uint32_t announced_size;
    int64_t ended_ns;
};

/* Chunks may come in any order. */
void heap_snapshot_add_chunk(struct heap_snapshot *snapshot, uint32_t sequence,
                             struct reader bytes);
void heap_snapshot_add_end(struct heap_snapshot *snapshot, uint32_t total_size, int64_t time_ns);
/* Replaces the profile's totals with the snapshot's. On failure they stay as they were. */
bool heap_snapshot_read(const struct heap_snapshot *snapshot, struct heap_profile *profile,
                        struct fault *fault);
void heap_snapshot_free(struct heap_snapshot *snapshot);

static inline bool heap_snapshot_has_ended(const struct heap_snapshot *snapshot)
{
    return snapshot->end_count >= 2;
}
