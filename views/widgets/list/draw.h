/* Draws a list that has been placed. Its owner writes the lines that LIST_EACH_LINE gives, and then
 * calls list_draw. */
#pragma once

#include "views/widgets/list/list.h"
#include "views/widgets/panel.h"

struct list_line {
    const struct list *list;
    struct grid *grid;
    size_t count; /* of the lines so far */
    size_t row, item, column;
    struct pen pen;
};

#define LIST_EACH_LINE(line, of_list, in_grid)                                                     \
    for (struct list_line line = {.list = (of_list), .grid = (in_grid)}; list_next_line(&(line));)

bool list_next_line(struct list_line *line);
/* A line outside the rows, such as a total, in the same columns. */
struct list_line list_extra_line(const struct list *list, struct grid *grid, int y);
/* Each fills, or hands out, the next column. A hidden one has no room. */
void list_cell(struct list_line *line, unsigned style, const char *text);
struct pen list_cell_pen(struct list_line *line);
/* Starts a tree's cell with its indent, by depth, and whether it is expanded. */
void list_draw_indent(const struct list_line *line, struct pen *pen);
/* The same for long chains: only a fork indents, and lines join its branches. */
void list_draw_forks(const struct list_line *line, struct pen *pen);
/* Draws the title, the columns' titles and the cursor. `nothing` is what to say for no items.
 * Leaves the panel at the line after the rows, and returns a pen for the rest of the title's. */
struct pen list_draw(const struct list *list, struct panel *panel, const char *title,
                     const char *nothing);
