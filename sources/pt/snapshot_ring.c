#include "sources/pt/snapshot_ring.h"

void snapshot_ring_init(struct snapshot_ring *ring)
{
    *ring = (struct snapshot_ring){.put_count = 0};
    if (uv_mutex_init(&ring->lock) != 0)
        abort();
}

static bool is_wanted(const struct snapshot_ring *ring, const struct pt_snapshot *snapshot)
{
    return (!ring->pid || ring->pid == snapshot->header.pid) &&
           (!ring->tid || ring->tid == snapshot->header.tid);
}

void snapshot_ring_follow(struct snapshot_ring *ring, uint32_t pid, uint32_t tid)
{
    uv_mutex_lock(&ring->lock);
    ring->pid = pid;
    ring->tid = tid;
    uv_mutex_unlock(&ring->lock);
}

void snapshot_ring_put(void *context, struct pt_snapshot *snapshot)
{
    struct snapshot_ring *ring = context;
    struct pt_snapshot *unwanted = snapshot;
    uv_mutex_lock(&ring->lock);
    if (is_wanted(ring, snapshot)) {
        struct pt_snapshot **slot = &ring->slots[ring->put_count++ % SNAPSHOT_RING_LIMIT];
        unwanted = *slot;
        *slot = snapshot;
    }
    uv_mutex_unlock(&ring->lock);
    pt_snapshot_release(unwanted);
}

size_t snapshot_ring_take(struct snapshot_ring *ring,
                          struct pt_snapshot *taken[SNAPSHOT_RING_LIMIT])
{
    size_t count = 0;
    uv_mutex_lock(&ring->lock);
    for (size_t i = 0; i < SNAPSHOT_RING_LIMIT; i++) {
        struct pt_snapshot **slot = &ring->slots[(ring->put_count + i) % SNAPSHOT_RING_LIMIT];
        if (*slot && is_wanted(ring, *slot))
            taken[count++] = *slot;
        else
            pt_snapshot_release(*slot);
        *slot = NULL;
    }
    uv_mutex_unlock(&ring->lock);
    return count;
}

void snapshot_ring_free(struct snapshot_ring *ring)
{
    for (size_t i = 0; i < SNAPSHOT_RING_LIMIT; i++)
        pt_snapshot_release(ring->slots[i]);
    uv_mutex_destroy(&ring->lock);
}
