/* The table of the selected row's idle states. */
#pragma once

#include "views/screens/frame/frame.h"

/* A zeroed one is valid. Free its list. */
struct states_panel {
    struct list list;
    unsigned activities[ACTIVITY_COUNT]; /* its items */
    unsigned marked;
    bool omits_measured; /* for the owner to set, when it shows that itself */
};

/* `marked` is the activity to highlight, or ANY_ACTIVITY. */
void states_place(struct view *view, const struct frame *frame, struct states_panel *self,
                  unsigned marked, struct area area);
