/* The panels on how the OS chose its states: the selected row's, and the platform's. */
#pragma once

#include "views/screens/frame/frame.h"

screen_painter details_draw_choices, details_draw_platform;
bool details_has_choices(const struct frame *frame);
bool details_has_platform(const struct frame *frame);
