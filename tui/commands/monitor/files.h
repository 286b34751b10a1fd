/* The files that the monitor writes: a recording of what comes, and a save of what has been. */
#pragma once

#include "tui/commands/recording_writer.h"
#include "tui/loop.h"
#include "views/screens/frame/view.h"

/* Set the first five, and `are_closed`. */
struct monitor_files {
    struct loop *loop;
    struct model *model;
    struct view *view; /* which it tells what happens */
    const struct monitor_status *status;
    /* When one has been closed, with a line to print once the screen has gone. */
    void (*on_closed)(struct monitor_files *files, const char *message, bool has_failed);

    struct recording_writer *recording, *saving;
    struct span unsaved; /* what `saving` has still to be given */
    ARRAY(struct pt_snapshot *) unsaved_snapshots;
    struct blob_writer snapshot_writer;
    bool are_closed; /* neither is open */
};

void files_start_recording(struct monitor_files *files, struct output *output);
/* Returns whether it started one. */
bool files_toggle_recording(struct monitor_files *files);
/* An empty span is all of the history. */
void files_start_saving(struct monitor_files *files, struct span span);
/* For when the history that it draws on is about to be replaced. */
void files_cut_saving_short(struct monitor_files *files);
