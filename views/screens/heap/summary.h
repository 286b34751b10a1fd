/* The few processes that grow most, as a panel for another screen. */
#pragma once

#include "views/model/heap/growth.h"
#include "views/screens/frame/frame.h"

struct heap_summary {
    struct span span;
    const struct growth *growth;
    const struct process_growth *suspect;
};

/* Its height on a screen of so many lines: zero when the capture has no memory figures. */
int heap_summary_lines(const struct frame *frame, int screen_lines);
/* Where a process can and should be traced, this makes it the screen's offer. */
void heap_summary_place(struct view *view, const struct frame *frame, struct heap_summary *self,
                        struct area area);
