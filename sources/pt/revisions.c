#include "sources/pt/revisions.h"

#define WAITING_LIMIT_BYTES (512 * MIB)

static void add_waiting(struct revisions *revisions, struct pt_snapshot *snapshot)
{
    *ARRAY_PUSH(&revisions->waiting) = snapshot;
    revisions->used_bytes += pt_snapshot_used_bytes(snapshot);
}

void revisions_keep(struct revisions *revisions, const struct pt_snapshot *snapshot)
{
    if (revisions->used_bytes + pt_snapshot_used_bytes(snapshot) <= WAITING_LIMIT_BYTES)
        add_waiting(revisions, pt_snapshot_copy(snapshot));
}

/* Only new code can lead to more downloads. */
static void revise(struct revisions *revisions, struct code_loader *loader,
                   struct pt_snapshot *snapshot, struct pt_snapshot_sink sink)
{
    size_t before_bytes = pt_snapshot_used_bytes(snapshot);
    bool awaits_downloads = code_loader_load(loader, snapshot, NULL);
    if (pt_snapshot_used_bytes(snapshot) == before_bytes) {
        pt_snapshot_release(snapshot);
        return;
    }
    if (awaits_downloads)
        revisions_keep(revisions, snapshot);
    snapshot->is_revision = true;
    sink.take(sink.context, snapshot);
}

void revisions_send(struct revisions *revisions, struct code_loader *loader, int64_t limit_ns,
                    struct pt_snapshot_sink sink)
{
    if (revisions->waiting.count == 0 || !symbols_await(loader->symbols, true, limit_ns))
        return;
    struct revisions due = *revisions;
    *revisions = (struct revisions){0};
    ARRAY_EACH (snapshot, &due.waiting)
        revise(revisions, loader, *snapshot, sink);
    ARRAY_FREE(&due.waiting);
}

void revisions_free(struct revisions *revisions)
{
    ARRAY_EACH (snapshot, &revisions->waiting)
        pt_snapshot_release(*snapshot);
    ARRAY_FREE(&revisions->waiting);
    revisions->used_bytes = 0;
}
