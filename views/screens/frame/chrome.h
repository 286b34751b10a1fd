/* The lines above and below a screen. */
#pragma once

#include "views/screens/frame/frame.h"

/* Places the tabs, the warning and the keys, and returns what is left for the screen. */
struct area chrome_lay_out(struct view *view, struct frame *frame);
/* After the screen is laid out, since the watts are of the time that its figures cover. */
void chrome_query_watts(struct frame *frame);
/* The title, the tabs and the headline. */
void chrome_draw_header(const struct frame *frame, struct grid *grid);
