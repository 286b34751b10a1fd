/* The line under the tables that names the selected row's routines, with their source lines. */
#pragma once

#include "views/screens/panels/wakers.h"
#include "views/screens/wakers/interrupts.h"

struct routines_line {
    const struct wakers_panel *wakers;
    const struct interrupts_panel *interrupts;
};

/* Takes the area's last line while a table has the focus and functions to show. Call it before the
 * tables are placed. */
void routines_line_place(struct view *view, const struct frame *frame, struct routines_line *self,
                         struct area *area);
