/* The lines above and below a timeline. */
#pragma once

#include "views/screens/frame/frame.h"

void ruler_draw(const struct frame *frame, struct pen pen);
/* The cursor, the selected time and the marks. */
void ruler_draw_markers(const struct frame *frame, struct pen pen);
/* A moment as the ruler would name it. */
struct word ruler_moment_name(const struct frame *frame, int64_t time_ns, int64_t resolution_ns);
