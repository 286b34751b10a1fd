/* The newest of the snapshots that ETW takes by itself. A trigger such as a context switch makes
 * thousands a second, so they wait here until some are wanted. Any thread may use it. */
#pragma once

#include "decode/pt/snapshot.h"

#include <uv.h>

enum { SHELF_LIMIT = 32 };

struct snapshot_shelf {
    uv_mutex_t lock;
    uint32_t pid, tid; /* zero takes all */
    struct pt_snapshot *slots[SHELF_LIMIT];
    uint64_t put_count;
};

void snapshot_shelf_init(struct snapshot_shelf *shelf);
/* Keeps only this thread's from now on. */
void snapshot_shelf_follow(struct snapshot_shelf *shelf, uint32_t pid, uint32_t tid);
/* A snapshot_sink. */
void snapshot_shelf_put(void *shelf, struct pt_snapshot *snapshot);
/* Empties it into `taken`, oldest first, and returns how many there were. */
size_t snapshot_shelf_take(struct snapshot_shelf *shelf, struct pt_snapshot *taken[SHELF_LIMIT]);
void snapshot_shelf_free(struct snapshot_shelf *shelf);
