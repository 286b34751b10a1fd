/* Watches a capture for the --trigger conditions. When one fires, it sets a mark, asks for a
 * snapshot of any thread that is being traced, and tells. */
#pragma once

#include "tui/loop.h"
#include "views/model/triggers.h"

struct trigger_watcher_settings {
    /* `description` names the condition and its cause, and may quote outside text. */
    void (*on_fire)(void *context, int64_t time_ns, const char *description);
    /* In the monitor each replaces the one before, and "" withdraws it. */
    void (*on_warning)(void *context, const char *text);
};

struct trigger_watcher {
    struct loop *loop;
    struct model *model; /* NULL when there is nothing to watch for */
    struct trigger_watcher_settings settings;
    struct trigger_state watch;
    const struct trigger *by_signal;
    uv_signal_t signal;
    uint64_t fired_count, awaited_answers;
    int64_t checked_ns;
    bool awaits_first_reading;
    char current_warning[TEXT_LIMIT_BYTES];
};

/* Call before the source starts. Marks go to the loop's sink, and the callbacks get its context.
 * The model must keep a history. */
void trigger_watcher_open(struct trigger_watcher *watcher, struct loop *loop, struct model *model,
                          struct trigger_watcher_settings settings);
/* Call after each chunk that the model has taken. */
void trigger_watcher_check(struct trigger_watcher *watcher);
/* Without a screen, call this at the end, lest a condition without its events pass for calm. */
void trigger_watcher_warn_of_the_unseen(struct trigger_watcher *watcher);
/* Whether a snapshot that it asked for has yet to arrive. */
bool trigger_watcher_awaits_snapshot(const struct trigger_watcher *watcher);
/* Call before the loop closes. A zeroed one may be checked and closed too. */
void trigger_watcher_close(struct trigger_watcher *watcher);
