/* Takes snapshots of a thread on this machine. Its work may block, so collector.c gives it a
 * thread of its own. */
#pragma once

#include "decode/live_request.h"
#include "sources/pt/revisions.h"
#include "sources/pt/snapshot_ring.h"
#include "sources/pt/system.h"

/* How the tracer answers. */
struct tracer_host {
    /* The status has changed. `threads` is NULL unless they have too. */
    void (*publish)(void *context, const struct tracer_status *status,
                    const struct thread_list *threads);
    struct pt_snapshot_sink snapshots;
    bool (*is_cancelled)(void *context);
    int64_t (*now_ns)(void *context);
    void *context;
};

struct tracer {
    struct tracer_host host;
    struct pt_settings settings;
    const char *root;
    struct snapshot_ring *snapshot_ring; /* NULL unless ETW takes the snapshots */
    struct symbols *symbols;
    struct tracer_status status;
    struct code_loader loader;
    struct revisions revisions;
    /* Without a screen, those that are sent only once the downloads have ended. */
    ARRAY(struct pt_snapshot *) held;
    uint64_t taken_count;
    bool has_probed, is_answering;

    struct os_armed_thread *armed;
    struct pt_target target;
    struct file_view memory;
    struct pt_snapshot *modules; /* as last seen: a process that has ended lists none */
    bool owes_snapshot;          /* one is to be taken at the end */
};

/* Set the first five members, and zero the rest. Call tracer_close either way. */
bool tracer_open(struct tracer *tracer, struct fault *fault);
/* Begins with the target of the command line. */
void tracer_aim(struct tracer *tracer, uint32_t pid, uint32_t tid, bool is_held);
void tracer_serve(struct tracer *tracer, const struct live_request *request);
/* In place of tracer_aim or tracer_serve, when there is no thread to do it on. It does not block.
 * A COMMAND that is held runs untraced. */
void tracer_refuse(struct tracer *tracer, const struct live_request *request,
                   const struct fault *cause);
/* At each refresh while it is armed. */
void tracer_poll(struct tracer *tracer);
bool tracer_awaits_downloads(const struct tracer *tracer);
/* Now and then while it does: sends what has waited for them, if they have ended. The last call
 * leaves no snapshot unsent. */
void tracer_follow_downloads(struct tracer *tracer, bool is_last);
/* The capture ends: takes the snapshot that is owed. */
void tracer_finish(struct tracer *tracer);
void tracer_close(struct tracer *tracer);

/* For `waketop doctor`: whether snapshots can be taken here, and how. */
void tracer_explain(const char *root, struct fault *verdict);
