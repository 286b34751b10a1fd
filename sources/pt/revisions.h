/* A screen shows a snapshot at once, with what local files gave it. A copy waits here until the
 * downloads have ended, and is then sent again if they have added to it. */
#pragma once

#include "sources/pt/code_loader.h"

/* A zeroed one is empty and valid. */
struct revisions {
    ARRAY(struct pt_snapshot *) waiting;
    size_t used_bytes;
};

/* For a snapshot that has its serial. Past a limit it is not kept, and so stays as it is. */
void revisions_keep(struct revisions *revisions, const struct pt_snapshot *snapshot);
/* Waits for the downloads up to `limit_ns`. If they end, it blocks to load the snapshots again. */
void revisions_send(struct revisions *revisions, struct code_loader *loader, int64_t limit_ns,
                    struct pt_snapshot_sink sink);
void revisions_free(struct revisions *revisions);
