/* The table of the selected CPUs' interrupts. What is out of sight is summed below it. */
#pragma once

#include "views/model/wakers/interrupts.h"
#include "views/screens/frame/frame.h"

/* A zeroed one is valid. */
struct interrupts_panel {
    struct list list;
    struct interrupts interrupts;
    ARRAY(const struct interrupt_row *) named; /* its items */
    struct interrupt_row others;
};

void interrupts_panel_place(struct view *view, const struct frame *frame,
                            struct interrupts_panel *self, struct area area);
void interrupts_panel_free(struct interrupts_panel *self);
