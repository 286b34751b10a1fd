/* The one plain sentence at the top of a screen. It claims only what the figures show. */
#pragma once

#include "views/screens/frame/frame.h"

/* Of idle states, wakers and who ran, after lanes_query. */
void headline_state(struct frame *frame);
/* The same, and also of CPUs that firmware or heat held back. */
void headline_state_with_caps(struct frame *frame);
/* Only of a package that stays awake while its CPUs sleep. Returns whether one does. */
bool headline_state_held_package(struct frame *frame);
/* Gives a line off the top to the frame's `headline_sequel`, if it has one. */
void headline_place_sequel(struct view *view, const struct frame *frame, struct area *area);
