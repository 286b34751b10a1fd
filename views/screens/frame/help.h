/* Every key and term, in the place of the open screen. */
#pragma once

#include "views/screens/frame/frame.h"

void help_lay_out(struct view *view, struct frame *frame, struct area area);
