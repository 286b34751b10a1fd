/* The CPUs that sleep most lightly, for when the lanes show only groups. */
#pragma once

#include "views/screens/frame/frame.h"

struct outlier {
    unsigned cpu;
    double restlessness;
    struct idle_figures idle;
};

/* A zeroed one is valid. */
struct outliers {
    struct list list;
    ARRAY(struct outlier) cpus;
    unsigned deepest; /* an activity */
    struct word deepest_title;
};

void outliers_place(struct view *view, const struct frame *frame, struct outliers *self,
                    struct area area);
/* Selects the CPU under the cursor, and jumps to it. */
void outliers_open(struct action *action, const struct outliers *self);
void outliers_free(struct outliers *self);
