/* The Heap screen's keys. */
#pragma once

#include "views/screens/frame/screen.h"

extern const struct binding heap_bindings[], heap_global_bindings[];

bool heap_intercept(struct action *action, struct input input);
void heap_follow_list(struct action *action, struct list *list, enum list_event event);
bool heap_go_back(struct action *action);
