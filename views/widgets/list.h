/* A table with a cursor, which scrolls, sorts and filters, and may be a tree.
 *
 * Before each frame its owner calls list_fill, and then list_place. To draw it, the owner writes
 * the lines that LIST_EACH_LINE gives, and then calls list_draw. Keys need nothing but the list, so
 * the items may have changed since the last frame. */
#pragma once

#include "views/widgets/input.h"
#include "views/widgets/list_rows.h"
#include "views/widgets/panel.h"

enum { LIST_FILTER_BYTES = 64, LIST_REST = -1 };

struct list_column {
    const char *title; /* NULL in every column leaves out their line */
    int width;         /* zero hides it; LIST_REST takes what is left */
    enum {
        LIST_RIGHT, /* shown whole, or not at all */
        LIST_LEFT,
        LIST_CHART, /* the cursor does not colour it */
    } kind;
    const char *order; /* as in "by growth"; NULL when it does not sort */
    int gap;           /* before it */
};

/* A zeroed one is valid. */
struct list {
    /* For the owner to set. */
    bool keeps_cursor; /* it shows, and stays put, while the keys go elsewhere */
    bool has_focus;
    bool takes_keys; /* with the focus, or for want of a list that has it */

    /* What the user has chosen. */
    bool has_key, has_order, is_reversed, is_editing;
    uint64_t key; /* of the cursor's item; it is kept while that is not listed */
    size_t order;
    char filter[LIST_FILTER_BYTES];
    struct id_map collapsed, collapsed_in_filter;

    /* From list_fill on. */
    struct list_rows rows;
    size_t cursor, first; /* rows */
    size_t item_count;
    uint64_t version;
    bool are_rows_stale, is_cursor_stale;
    bool can_sort, can_filter, is_tree, is_window;

    /* From list_place on. */
    ARRAY(struct list_column) columns; /* with the widths that fit */
    struct area area, body;            /* all of it, and the lines for rows */
    bool has_titles;
};

void list_free(struct list *list);

/* Makes the rows, if they may have changed, and finds the cursor's item among them. */
void list_fill(struct list *list, const struct list_items *items);
/* Fits the columns and scrolls. `lead_lines`, under the title, are left to the owner. The columns'
 * texts must last until the list is placed again. */
void list_place(struct list *list, struct area area, int lead_lines,
                const struct list_column *columns, size_t column_count);

/* The item under the cursor, or LIST_NONE. */
size_t list_item(const struct list *list);
/* The row after the last one in sight. */
size_t list_end(const struct list *list);
/* Whether the item is in sight. */
bool list_shows(const struct list *list, size_t item);
/* Whether its keys could do more than move a cursor among rows that are all in sight. */
bool list_has_more(const struct list *list);
/* Whether the user, or list_sort, has chosen that column. */
bool list_is_sorted_by(const struct list *list, size_t column);

/* These take effect at the next list_fill. */
void list_select(struct list *list, uint64_t key);
/* Keeps the cursor on the item that it happens to be on. */
void list_hold(struct list *list);
/* Puts the cursor back at the top, where it stays while the rows change. */
void list_rewind(struct list *list);
void list_sort(struct list *list, size_t column);
void list_drop_filter(struct list *list);

enum list_event {
    LIST_IGNORED,  /* the input means nothing to it */
    LIST_TAKEN,    /* nothing that its owner need know of */
    LIST_MOVED,    /* the user has chosen a row */
    LIST_OPENED,   /* Enter, on a row with nothing to expand */
    LIST_PROMPTED, /* a filter is about to be typed */
    LIST_TO_START, /* only a window's owner can go that far */
    LIST_TO_END,
};

/* Whether the key would sort or filter it, which makes sense without the focus too. */
bool list_is_asked(const struct list *list, uint32_t key);
/* While `is_editing`, it takes every key. */
enum list_event list_handle(struct list *list, struct input input);

/* For `compare`. What is not known, or empty, comes last. */
int list_largest_first(double one, double other);
int list_alphabetical(const char *one, const char *other);

struct list_line {
    const struct list *list;
    struct grid *grid;
    size_t count; /* of the lines so far */
    size_t row, item, column;
    struct pen pen;
};

#define LIST_EACH_LINE(line, of_list, in_grid)                                                     \
    for (struct list_line line = {.list = (of_list), .grid = (in_grid)}; list_next_line(&line);)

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
