/* Which of a screen's lists has the keys.
 *
 * Beside the lanes none has, until `l`, a sort, a filter or a click gives it the focus. On any
 * other screen one has them from the start. Home and End stay with a timeline unless `l` gave the
 * focus. */
#pragma once

#include "views/screens/frame/frame.h"

/* For each list that a screen has placed, in the order in which `l` visits them. */
void focus_offer(struct view *view, const struct frame *frame, struct list *list);
/* After the screen is laid out. */
void focus_settle(struct view *view, struct view_slot *slot);

/* NULL takes it from any list. */
void focus_give(struct view_slot *slot, struct list *list);
/* A binding: to the next list or the one before. */
void focus_turn(struct action *action);
/* Passes a key or the mouse to the list that it is for. Returns whether one took it. */
bool focus_handle(struct action *action, struct input input);
