/* The monitor's state, shared by its files. */
#pragma once

#include "tui/commands/commands.h"
#include "tui/commands/recording_writer.h"
#include "tui/commands/trigger_watcher.h"
#include "tui/own_cost.h"
#include "views/screens/frame/view.h"

struct monitor {
    struct loop loop;
    struct model *model;
    struct view view;
    struct monitor_status status;
    struct own_cost own_cost;
    struct grid grid;
    struct trigger_watcher watcher;
    bool has_screen, quitting;
    bool owes_report; /* the capture ended by itself, so its figures are printed on leaving */
    bool is_indexed;  /* a recording opened by its index, whose source only checks it */
    bool has_shown_window;
    bool is_searching;
    uint64_t drawn_pt_version;
    uv_timer_t late_frame, player;
    uint64_t drawn_ms, played_ms;
    uv_file scratch; /* for a file's history beyond --history */
    uint64_t scratch_bytes;
    char problem[1200];
    struct fault fault;

    struct recording_writer *recording, *saving;
    struct span unsaved; /* what `saving` has still to be given */
    ARRAY(struct pt_snapshot *) unsaved_snapshots;
    struct blob_writer snapshot_writer;
    bool files_are_closed; /* neither is open */
    bool has_failed_to_write;
    struct bytes exit_messages; /* lines to print once the screen has gone */
};

/* monitor.c */
void monitor_draw(struct monitor *monitor);
void monitor_draw_soon(struct monitor *monitor);

/* monitor_files.c: r and s */
void monitor_start_recording(struct monitor *monitor, struct output *output);
void monitor_toggle_recording(struct monitor *monitor);
void monitor_start_saving(struct monitor *monitor, struct span span);
/* For when the history that it draws on is about to be replaced. */
void monitor_cut_saving_short(struct monitor *monitor);

/* monitor_traces.c */
/* Starts what the Trace screen is waiting for. */
void monitor_serve_pt(struct monitor *monitor);
/* A save takes the snapshots of the selection, or else all. */
void monitor_choose_saved_snapshots(struct monitor *monitor, struct span selected_time);
bool monitor_next_saved_snapshot_chunk(struct monitor *monitor, struct chunk *chunk);
void monitor_drop_saved_snapshots(struct monitor *monitor);
