/* The Trace screen's keys. */
#pragma once

#include "views/screens/frame/screen.h"

extern const struct binding pt_bindings[], pt_global_bindings[];

bool pt_intercept(struct action *action, struct input input);
void pt_follow_list(struct action *action, struct list *list, enum list_event event);
bool pt_go_back(struct action *action);
/* By its index among the model's. */
void pt_open_snapshot(struct action *action, size_t index);
