/* The panels that describe the selected processor, or the dump. */
#pragma once

#include "views/screens/frame/frame.h"
#include "views/text/dump_table.h"

/* A zeroed one is valid. */
struct dump_panels {
    int turn;
    struct list samples, stack, sessions;
    struct dump_frames frames; /* of that stack */
};

/* Returns whether turning them would change anything. */
bool dump_panels_place(struct view *view, const struct frame *frame, struct dump_panels *self,
                       struct area area);
void dump_panels_free(struct dump_panels *self);
