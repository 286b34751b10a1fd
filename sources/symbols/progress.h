/* How the downloads of symbols stand, for the whole program. Any thread may call these. */
#pragma once

#include "decode/support/basics.h"

struct download_progress {
    bool is_running;
    char name[128];                       /* of the file; outside text */
    uint64_t received_bytes, total_bytes; /* the second is zero while it is not known */
};

struct download_progress progress_now(void);
/* For the downloader: at the start and the end of each file, and a few times a second between. */
void progress_tell(const struct download_progress *progress);
/* `on_change` is called on the thread that tells. NULL ends that, and waits for a call under way.
 */
void progress_watch(void (*on_change)(void *context), void *context);

/* The user wants no more downloads in this run: the present one ends, and no other starts. */
void progress_cancel(void);
bool progress_is_cancelled(void);
