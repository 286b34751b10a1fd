/* The dump of one process: its threads and its modules. */
#pragma once

#include "views/screens/frame/frame.h"

/* A zeroed one is valid. Free its lists. */
struct minidump_lists {
    struct list threads, modules;
};

void minidump_place(struct view *view, const struct frame *frame, struct minidump_lists *self,
                    struct area area);
