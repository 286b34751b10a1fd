/* The newest of the snapshots that ETW takes by itself. A trigger such as a context switch makes
 * thousands a second, so they wait here until some are wanted. Any thread may use it. */
#pragma once

#include "decode/pt/snapshot.h"

#include <uv.h>

enum { SNAPSHOT_RING_LIMIT = 32 };

struct snapshot_ring {
    uv_mutex_t lock;
    uint32_t pid, tid; /* zero takes all */
    struct pt_snapshot *slots[SNAPSHOT_RING_LIMIT];
    uint64_t put_count;
};

void snapshot_ring_init(struct snapshot_ring *ring);
/* Keeps only this thread's from now on. */
void snapshot_ring_follow(struct snapshot_ring *ring, uint32_t pid, uint32_t tid);
/* A snapshot_sink. */
void snapshot_ring_put(void *ring, struct pt_snapshot *snapshot);
/* Empties it into `taken`, oldest first, and returns how many there were. */
size_t snapshot_ring_take(struct snapshot_ring *ring,
                          struct pt_snapshot *taken[SNAPSHOT_RING_LIMIT]);
void snapshot_ring_free(struct snapshot_ring *ring);
