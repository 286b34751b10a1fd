/* The panels that describe the selected processor, or the dump. */
#pragma once

#include "views/screens/frame/frame.h"

/* A zeroed one is valid. Free its lists. */
struct dump_panels {
    int turn;
    struct list samples, sessions;
};

/* Returns whether turning them would change anything. */
bool dump_panels_place(struct view *view, const struct frame *frame, struct dump_panels *self,
                       struct area area);
