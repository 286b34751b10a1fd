/* The histogram of the selected row's idle periods, with the state and the bar that are picked. */
#pragma once

#include "views/screens/frame/frame.h"
#include "views/widgets/histogram.h"

/* A zeroed one is valid. */
struct lengths_panel {
    unsigned state_filter; /* the state plus one, or zero for all */
    bool has_chosen;
    struct cell_range chosen;
    struct histogram_bars bars;
    struct area bars_area;
};

/* At the start of a layout that may leave it out. */
void lengths_hide(struct lengths_panel *self);
/* An area without width only makes bars to pick from. */
void lengths_place(struct view *view, struct frame *frame, struct lengths_panel *self,
                   struct area area);
/* The activity that is picked, or ANY_ACTIVITY. */
unsigned lengths_activity(const struct lengths_panel *self, const struct selection *selection);

/* The same histogram as the kernel has kept it. The context is the panel. */
screen_painter lengths_draw_since_boot;
bool lengths_has_since_boot(const struct frame *frame);

/* The rows of a table of bindings, for the screen's functions that call the next two. */
/* clang-format off */
#define LENGTHS_BINDINGS(group, act_state, act_bar) \
    {group, "c", "Limit the histogram to one idle state, each in turn.", {0}, {'c'}, act_state}, \
    {NULL, "b B", "Pick the next or previous histogram bar, and see who ended those sleeps.", \
     {'B'}, {'b'}, act_bar}
/* clang-format on */

void lengths_turn_state(struct action *action, struct lengths_panel *self);
/* These return whether they chose a bar. A step passes empty bars, and off either end drops it. */
bool lengths_step(struct action *action, struct lengths_panel *self);
bool lengths_click(struct action *action, struct lengths_panel *self, struct input input);
/* Returns whether a bar was chosen. */
bool lengths_drop_bar(struct lengths_panel *self);
