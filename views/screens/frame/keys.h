/* Where a key or the mouse goes. */
#pragma once

#include "views/screens/frame/view.h"

/* The tables of every screen's keys, up to a NULL. */
extern const struct binding *const shared_bindings[];

/* It acts on the last frame's layout, so each key needs a frame_update before it. */
struct view_request keys_handle(struct view *view, struct model *model,
                                const struct monitor_status *status, struct input input);
