/* What the user is looking at, and how keys change it. All tabs share one cursor and window. */
#pragma once

#include "decode/live_request.h"
#include "views/model/model.h"
#include "views/model/rows.h"
#include "views/screens/heap/state.h"
#include "views/widgets/histogram.h"
#include "views/widgets/input.h"

/* What the loop knows and the model does not. */
struct monitor_status {
    const char *file_name; /* NULL when watching this machine */
    bool is_live;          /* the capture grows as it happens */
    bool has_ended;
    bool is_loading;
    double progress;
    int32_t utc_offset_s;
    int64_t lag_ns; /* zero when there is none worth showing */
    bool knows_own_cost;
    double own_cpu_percent, own_wakes_per_s;
    bool is_recording;
    int64_t recorded_ns;
    uint64_t recorded_bytes;
    const char *problem; /* shown above the warnings; may be NULL */
};

enum motion {
    MOTION_FOLLOWING, /* the newest moment is at the right edge */
    MOTION_STILL,
    MOTION_PLAYING, /* the cursor moves through a file */
};

enum { SCOPE_DEPTH = 8, TAB_LIMIT = 8, NO_TIME = -1 };

/* Where the last frame put things: for the mouse, and for keys that move by a screenful. */
struct frame_layout {
    struct area timeline; /* all the lines on which x means time */
    int64_t start_ns, cell_ns;
    int first_row_y, row_lines;
    int all_y, platform_y; /* or -1 */
    int tab_right[TAB_LIMIT];
    struct drawn_bars bars; /* of the histogram of idle lengths */
};

struct view {
    unsigned tab;
    bool shows_help;
    int help_scroll;

    enum motion motion;
    int64_t end_ns;  /* of the window, unless following */
    int64_t cell_ns; /* zero: about half a minute when live, and otherwise all that there is */
    bool shows_all;
    int64_t cursor_ns;     /* or NO_TIME */
    int64_t recent_end_ns; /* figures cover the 10 s before it; NO_TIME: what is on screen */
    int64_t frozen_ns;
    int speed; /* as a power of two */

    int64_t anchor_ns; /* where a selection being made began, or NO_TIME */
    struct span selected_time;
    int pressed_x; /* where the mouse button went down on the timeline, or -1 */

    unsigned lane; /* the selected CPU, or one in the selected group; CPU_ALL; CPU_PLATFORM */
    bool has_chosen_lane; /* until then, each screen has its own default */
    size_t first_row;
    enum grouping grouping;
    struct row scopes[SCOPE_DEPTH]; /* the groups that were opened; the first is empty */
    size_t depth;
    unsigned detail;       /* the first of the Idle screen's side panels */
    unsigned state_filter; /* the histogram's state plus one, or zero for all */
    bool has_chosen_lengths;
    struct cell_range lengths; /* the histogram bar whose wakers are listed */
    bool tables_fill_screen;
    unsigned hwp_field, hwp_detail; /* what the HWP screen's lanes show, and its first panel */

    struct heap_view heap;

    char message[1024];     /* shown in place of the headline until the next key */
    int64_t message_end_ns; /* or until the capture reaches this, unless it is NO_TIME */
    struct pt_view *pt;
    struct rows rows;
    ARRAY(unsigned) listed_cpus;
    struct frame_layout layout;
};

/* What a screen cannot do itself. */
struct view_request {
    enum {
        VIEW_NONE,
        VIEW_QUIT,
        VIEW_REPAINT,
        VIEW_RECORD,
        VIEW_SAVE, /* `span`, or everything when that is empty */
        VIEW_MARK, /* at span.from_ns */
        VIEW_UNMARK,
        VIEW_LIVE_REQUEST,
    } kind;
    struct span span;
    struct live_request live;
};

void view_init(struct view *view, bool is_live);
void view_free(struct view *view);
/* The grid must have been reset to the terminal's size. */
void view_draw(struct view *view, struct model *model, const struct monitor_status *status,
               struct grid *grid);
struct view_request view_handle(struct view *view, struct model *model,
                                const struct monitor_status *status, struct input input);
/* Moves a playing view on by this much real time. */
void view_advance(struct view *view, const struct model *model, int64_t elapsed_ns);
/* The time that the history should keep for this view; empty unless it is frozen. */
struct span view_pinned(const struct view *view);
void view_say(struct view *view, const char *format, ...) PRINTF_LIKE(2, 3);
/* Lets the message give way to the headline after a few seconds of capture. Only for what the user
 * learns elsewhere too: a prompt or an error must wait for a key. */
void view_let_message_pass(struct view *view, const struct model *model);
