/* What stands in the place of a screen that has nothing to show. */
#pragma once

#include "views/screens/frame/frame.h"

/* Why a screen with a timeline has nothing to draw: its own reason, which may be NULL, or ours. */
const char *notice_of_timeline(const struct frame *frame, const char *own_reason);
/* The texts must last until the frame is drawn. */
void notice_place(struct view *view, struct area area, const char *title, const char *reason);

/* How far a file has been read; what is known of the capture. Neither needs a context. */
screen_painter notice_draw_progress, notice_draw_capture;
