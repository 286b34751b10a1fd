#include "views/widgets/list/draw.h"

#include "decode/support/text.h"

struct list_line list_extra_line(const struct list *list, struct grid *grid, int y)
{
    const struct area *area = &list->area;
    return (struct list_line){list, grid, .pen = {grid, area->x + 1, y, area->x + area->width - 1}};
}

bool list_next_line(struct list_line *line)
{
    const struct list *list = line->list;
    size_t count = line->count, row = list->first + count;
    if (row >= list_end(list))
        return false;
    *line = list_extra_line(list, line->grid, list->body.y + (int)count);
    line->count = count + 1;
    line->row = row;
    line->item = list->rows.items[row].item;
    return true;
}

struct pen list_cell_pen(struct list_line *line)
{
    const struct list_column *column = &line->list->columns.items[line->column++];
    struct pen pen = line->pen;
    pen.x += column->gap;
    line->pen.x = pen.right = pen.x + column->width;
    return pen;
}

void list_cell(struct list_line *line, unsigned style, const char *text)
{
    bool is_right = line->list->columns.items[line->column].kind == LIST_RIGHT;
    struct pen pen = list_cell_pen(line);
    (is_right ? pen_right : pen_left)(&pen, pen_room(&pen), style, text);
}

static void draw_expander(const struct list_row *row, struct pen *pen)
{
    pen_text(pen, GREY, !row->has_children ? "  " : row->is_collapsed ? "+ " : "- ");
}

/* Deep rows would have no room for their names, so the levels around the cursor stay in sight. */
void list_draw_indent(const struct list_line *line, struct pen *pen)
{
    const struct list_row *rows = line->list->rows.items;
    int64_t levels = MAX(pen_room(pen) / 3, 2);
    size_t nearest = CLAMP(line->list->cursor, line->list->first, list_end(line->list) - 1);
    int64_t hidden = MAX((int64_t)rows[nearest].depth + 2 - levels, 0);
    pen->x += (int)CLAMP(rows[line->row].depth - hidden, 0, levels);
    draw_expander(&rows[line->row], pen);
}

void list_draw_forks(const struct list_line *line, struct pen *pen)
{
    const struct list_row *rows = line->list->rows.items, *own = &rows[line->row];
    for (const struct list_row *row = own; row->depth > 0; row = &rows[row->parent])
        pen->x += 2 * row->has_siblings;
    struct pen fork = *pen;
    for (const struct list_row *row = own; row->depth > 0; row = &rows[row->parent]) {
        if (!row->has_siblings)
            continue;
        fork.x -= 2;
        pen_glyph(&fork, GREY,
                  row == own             ? row->is_last_sibling ? U'└' : U'├'
                  : row->is_last_sibling ? ' '
                                         : U'│');
        fork.x--;
    }
    draw_expander(own, pen);
}

enum title_detail { WITH_POSITION, WITH_FILTER, WITH_ORDER };

/* Such as `by growth, like "cache", 12-30 of 140`. Each detail includes those before it. */
static void describe(const struct list *list, enum title_detail detail, char *text, size_t size)
{
    size_t end = list_end(list), count = list->rows.count;
    text[0] = '\0';
    if (detail >= WITH_ORDER && list->can_sort && count > 0 &&
        list->columns.items[list->order].order)
        text_append(text, size, "by %s%s", list->columns.items[list->order].order,
                    list->is_reversed ? ", reversed" : "");
    if (list->filter[0])
        text_append(text, size, "%slike \"%s\"", text[0] ? ", " : "",
                    detail >= WITH_FILTER ? list->filter : "…");
    if (!list->is_window && end > list->first && (end - list->first < count || list->filter[0]))
        text_append(text, size, "%s%zu-%zu of %zu", text[0] ? ", " : "", list->first + 1, end,
                    count);
}

static void restyle(struct pen pen, unsigned kept, unsigned added)
{
    for (struct cell *cell; pen.x < pen.right; pen.x++)
        if ((cell = grid_cell(pen.grid, pen.x, pen.y)))
            cell->style = (uint8_t)((cell->style & kept) | added);
}

/* Short of room, these go in turn: an order that the user has not chosen, the end of the title,
 * the order, the filter's text, and all the rest. The position is never cut. */
static struct pen draw_title(const struct list *list, struct grid *grid, const char *title)
{
    enum { RULE_WIDTH = 9, SHORTEST_TITLE = 8 };
    struct panel panel = {grid, list->area, 0};
    char status[2 * LIST_FILTER_BYTES + 64];
    int room = list->area.width - RULE_WIDTH - 2 * list->has_focus;
    int whole = pen_text_width(title), shortest = MIN(whole, SHORTEST_TITLE);
    describe(list, WITH_ORDER, status, sizeof status);
    if (pen_text_width(status) > room - (list->has_order ? shortest : whole))
        describe(list, WITH_FILTER, status, sizeof status);
    if (pen_text_width(status) > room - shortest)
        describe(list, WITH_POSITION, status, sizeof status);
    int width = pen_text_width(status) < room ? pen_text_width(status) : 0;

    struct pen rule = panel_line(&panel);
    if (width > 0) {
        rule.x = rule.right - width - 3;
        panel.area.width = rule.x - panel.area.x;
        pen_glyph(&rule, GREY, ' ');
        pen_left(&rule, width, list->filter[0] ? YELLOW : GREY, status);
        rule.right++;
        pen_text(&rule, GREY, " ──");
    }
    panel.line = 0;
    struct pen rest = panel_title(&panel, list->has_focus ? "[%s]" : "%s", title);
    if (list->has_focus)
        restyle((struct pen){grid, list->area.x, rest.y, MIN(rest.x, rest.right)}, 0, CYAN | BOLD);
    return rest;
}

static void draw_column_titles(const struct list *list, struct grid *grid)
{
    struct list_line line = list_extra_line(list, grid, list->body.y - 1);
    ARRAY_EACH (column, &list->columns)
        list_cell(&line, list->can_sort && line.column == list->order ? PLAIN : GREY,
                  column->title ? column->title : "");
}

static void draw_cursor(const struct list *list, struct grid *grid)
{
    unsigned kept = list->takes_keys ? BOLD : UINT8_MAX;
    unsigned added = list->takes_keys ? REVERSE : SHADE_SELECTION;
    struct list_line line =
        list_extra_line(list, grid, list->body.y + (int)(list->cursor - list->first));
    struct pen plain = {grid, list->area.x, line.pen.y, line.pen.right};
    pen_glyph(&plain, BOLD, '>');
    plain.x--;
    ARRAY_EACH (column, &list->columns) {
        struct pen cell = list_cell_pen(&line);
        if (column->kind != LIST_CHART || column->width == 0)
            continue;
        restyle((struct pen){grid, plain.x, plain.y, cell.x}, kept, added);
        plain.x = cell.right;
    }
    restyle(plain, kept, added);
}

struct pen list_draw(const struct list *list, struct panel *panel, const char *title,
                     const char *nothing)
{
    bool is_empty = list->item_count == 0;
    panel->line = list->body.y - panel->area.y + (int)(list_end(list) - list->first);
    if (list->has_titles && list->area.height > 1) {
        if (is_empty)
            panel->line--;
        else
            draw_column_titles(list, panel->grid);
    }
    if (list->rows.count == 0)
        panel_wrap(panel, 0, GREY,
                   is_empty ? nothing
                   : list->takes_keys
                       ? "Nothing matches; Esc drops the filter."
                       : "Nothing matches; come here with l, and Esc drops the filter.");
    else if (list_shows_cursor(list))
        draw_cursor(list, panel->grid);
    return list->area.height > 0 ? draw_title(list, panel->grid, title)
                                 : (struct pen){.grid = panel->grid};
}
