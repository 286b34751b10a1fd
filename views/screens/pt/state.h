/* Between the Trace screen's files. */
#pragma once

#include "decode/pt/packets.h"
#include "decode/pt/seek.h"
#include "views/screens/frame/screen.h"
#include "views/screens/pt/pt.h"
#include "views/text/format.h"

#include <stdio.h>

enum pane { PANE_CALLS, PANE_INSTRUCTIONS, PANE_PACKETS, PANE_COUNT };

/* The selected row of a list, and where the last frame drew the list. */
struct list_cursor {
    size_t at, first;
    struct area area;
};

struct tree_job {
    struct pt_snapshot *snapshot;
    struct pt_tree tree;
    bool is_lent, is_finished;
};

/* A snapshot that is being read. The three panes all follow `spot`. */
struct inspection {
    struct pt_snapshot *snapshot; /* NULL when none is open */
    struct flow flow;
    struct spot spot;
    bool has_rows;
    enum pane focus;

    struct tree_job *job;
    const struct pt_tree *tree; /* the job's, once that is finished */
    unsigned counted_permille;
    bool is_cancelled;
    bool shows_hot;
    bool *is_collapsed;       /* by node */
    ARRAY(uint32_t) outline;  /* the nodes that are not collapsed */
    struct list_cursor calls; /* in that, or in the hot functions */

    int row_line, packet_line; /* on which the cursors stand */
    struct area rows_area, packets_area;
    size_t packet_offset;
    struct packet_list packets;

    struct seek seek;
    bool is_seeking;
};

struct pt_view {
    struct inspection open;
    struct list_cursor threads, snapshots;
    uint32_t selected_tid;
    bool is_on_snapshots, has_asked_for_threads, has_offered_file;
    enum { ASKING_NOTHING, ASKING_SEARCH, ASKING_STEP, ASKING_DELETE } prompt;
    char thread_search[64], code_search[64];
    struct listed_thread to_step; /* what ASKING_STEP is about */
    bool awaits_snapshot;
    uint64_t seen_arrivals, seen_answers;
};

/* screen.c */
struct pt_view *pt_view_of(struct view *view);
bool is_watching(const struct monitor_status *status);
/* Keeps the cursor within the list, and in sight on the lines that the panel has left. */
void pt_list_place(struct list_cursor *cursor, size_t count, const struct panel *panel);
void list_move(struct list_cursor *cursor, size_t count, int distance);
bool area_holds(struct area area, struct input input);
/* Marks a drawn line as the cursor's. */
void highlight_line(struct pen line, bool has_focus);
/* Draws a pane's title, which stands out when it has the focus. */
void pane_title(struct panel *panel, const char *title, bool has_focus);
/* "812", "12.4k", "3.10M" */
struct word format_count(uint64_t count);

/* picker.c: the threads and the list of snapshots */
void draw_picker(struct frame *frame, struct area area);
bool matches_search(const struct pt_view *self, const struct listed_thread *thread);
/* The thread on a row of the list, or NULL. */
const struct listed_thread *thread_on_row(const struct pt_view *self, const struct pt_store *pt,
                                          size_t row);
/* What the tracer is doing, if that is worth the top line. */
bool state_tracer(struct frame *frame);
/* The thread that t is for: the selected one on their list, else the last that was traced. */
struct listed_thread chosen_thread(struct view *view, const struct pt_store *pt);
/* Whether t would take a snapshot at once. */
bool is_armed_for_chosen(const struct frame *frame);
/* "router/worker (3677)" */
struct place_name thread_title(const struct listed_thread *thread);

/* panes.c */
void draw_inspection(struct frame *frame, struct area area);

/* inspection.c */
void inspection_open(struct inspection *self, struct pt_snapshot *snapshot);
void inspection_close(struct inspection *self);
/* Moves all the panes to a row of the flow. */
void inspection_go_to(struct inspection *self, struct spot spot);
void inspection_move(struct inspection *self, enum pane pane, int distance);
void inspection_go_to_end(struct inspection *self, int direction);
size_t inspection_call_count(const struct inspection *self);
/* The call on a row of the calls pane; for a hot function, its newest. */
const struct pt_node *inspection_call(const struct inspection *self, size_t row);
void inspection_go_to_call(struct inspection *self, size_t row);
void inspection_collapse(struct inspection *self);
void inspection_show_hot(struct inspection *self, bool shows_hot);
/* Stops the counting of calls, or starts it afresh. */
void inspection_toggle_counting(struct inspection *self);

/* search.c */
void inspection_seek(struct view *view, enum seek_goal goal, int direction);
void inspection_search(struct view *view, int direction);

/* keys.c */
extern const struct binding pt_bindings[];
bool pt_intercept(struct action *action, struct input input);
