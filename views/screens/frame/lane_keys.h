/* The keys that select and group processors, on every screen. */
#pragma once

#include "views/screens/frame/view.h"

extern const struct binding lane_bindings[];

/* Selects the lane under a click, or turns the wheel through the lanes. */
void lane_keys_follow_mouse(struct action *action, struct input input);
