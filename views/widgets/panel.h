/* A titled part of a screen, filled line by line. */
#pragma once

#include "views/widgets/pen.h"

/* Hands out the lines of an area, from the top. */
struct panel {
    struct grid *grid;
    struct area area;
    int line; /* the next; those outside the area are counted but not drawn */
};

struct pen panel_line(struct panel *panel);
/* A rule across the panel with a title in it. Returns a pen just after the title. */
struct pen panel_title(struct panel *panel, const char *format, ...) PRINTF_LIKE(2, 3);
/* Breaks text between words, indenting it, over as many lines as it takes. */
void panel_wrap(struct panel *panel, int indent, unsigned style, const char *text);
/* How many lines that takes in a panel of this width. */
int panel_wrapped_lines(int width, int indent, const char *text);
/* A line of a panel that lists named values. */
void panel_item(struct panel *panel, const char *name, const char *format, ...) PRINTF_LIKE(3, 4);

static inline int panel_lines_left(const struct panel *panel)
{
    return panel->area.height - panel->line;
}
