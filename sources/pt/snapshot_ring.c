#include "sources/pt/snapshot_ring.h"

void snapshot_shelf_init(struct snapshot_shelf *shelf)
{
    *shelf = (struct snapshot_shelf){.put_count = 0};
    if (uv_mutex_init(&shelf->lock) != 0)
        abort();
}

static bool is_wanted(const struct snapshot_shelf *shelf, const struct pt_snapshot *snapshot)
{
    return (!shelf->pid || shelf->pid == snapshot->header.pid) &&
           (!shelf->tid || shelf->tid == snapshot->header.tid);
}

void snapshot_shelf_follow(struct snapshot_shelf *shelf, uint32_t pid, uint32_t tid)
{
    uv_mutex_lock(&shelf->lock);
    shelf->pid = pid;
    shelf->tid = tid;
    uv_mutex_unlock(&shelf->lock);
}

void snapshot_shelf_put(void *context, struct pt_snapshot *snapshot)
{
    struct snapshot_shelf *shelf = context;
    struct pt_snapshot *unwanted = snapshot;
    uv_mutex_lock(&shelf->lock);
    if (is_wanted(shelf, snapshot)) {
        struct pt_snapshot **slot = &shelf->slots[shelf->put_count++ % SHELF_LIMIT];
        unwanted = *slot;
        *slot = snapshot;
    }
    uv_mutex_unlock(&shelf->lock);
    pt_snapshot_release(unwanted);
}

size_t snapshot_shelf_take(struct snapshot_shelf *shelf, struct pt_snapshot *taken[SHELF_LIMIT])
{
    size_t count = 0;
    uv_mutex_lock(&shelf->lock);
    for (size_t i = 0; i < SHELF_LIMIT; i++) {
        struct pt_snapshot **slot = &shelf->slots[(shelf->put_count + i) % SHELF_LIMIT];
        if (*slot && is_wanted(shelf, *slot))
            taken[count++] = *slot;
        else
            pt_snapshot_release(*slot);
        *slot = NULL;
    }
    uv_mutex_unlock(&shelf->lock);
    return count;
}

void snapshot_shelf_free(struct snapshot_shelf *shelf)
{
    for (size_t i = 0; i < SHELF_LIMIT; i++)
        pt_snapshot_release(shelf->slots[i]);
    uv_mutex_destroy(&shelf->lock);
}
