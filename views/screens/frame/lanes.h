/* The timelines of all rows. A screen calls lanes_group, lanes_query and lanes_place, in turn. */
#pragma once

#include "views/screens/frame/frame.h"

struct lanes_columns {
    int width;
    /* Each writes `width` cells to the right of the timeline. Either may be NULL. */
    void (*draw_titles)(const struct frame *frame, const void *context, struct pen *pen);
    void (*draw_values)(const struct frame *frame, const void *context,
                        const struct selection *selection, struct pen *pen);
    const void *context;

    /* Set all of these for lanes that show something else than idle states. */
    const char *meaning;
    struct cell (*glyph)(const struct frame *frame, const void *context,
                         const struct selection *selection, int column);
    void (*draw_key)(const struct frame *frame, const void *context, struct pen *pen);
};

/* Groups the CPUs into at most `lines`, counting the block's own. Returns how many it needs. */
int lanes_group(struct view *view, const struct frame *frame, int lines);
/* The columns left of the timeline. */
int lanes_label_width(const struct frame *frame, int screen_width);
/* Places the window for a timeline at these columns, and asks the model for cells and figures. */
void lanes_query(struct view *view, struct frame *frame, int timeline_x, int timeline_width);
/* Only the cells and the figures, for a screen that has placed the window and has no CPU rows. */
void lanes_query_window(const struct view *view, struct frame *frame);
/* `columns` must last until the frame is drawn. */
void lanes_place(struct view *view, struct area area, const struct lanes_columns *columns);
