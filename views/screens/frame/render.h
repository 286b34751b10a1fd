/* A frame is made in two steps. Only the first changes anything. */
#pragma once

#include "views/screens/frame/frame.h"

/* Settles the view and the open screen for a terminal of this size, and fills `frame`. */
void frame_update(struct frame *frame, struct view *view, struct model *model,
                  const struct monitor_status *status, int width, int height);
/* Into a blank grid of that size. The frame holds until the next key, chunk, job or question to the
 * model, and must not have been moved. */
void frame_draw(const struct frame *frame, struct grid *grid);
