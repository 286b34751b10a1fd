#include "views/widgets/list.h"

#include "decode/support/text.h"

enum { WHEEL_ROWS = 3 };

void list_free(struct list *list)
{
    id_map_free(&list->collapsed);
    id_map_free(&list->collapsed_in_filter);
    ARRAY_FREE(&list->rows);
    ARRAY_FREE(&list->columns);
}

/* A filter shows its matches at first, whatever was collapsed without it. */
static struct id_map *collapsed_of(struct list *list)
{
    return list->filter[0] ? &list->collapsed_in_filter : &list->collapsed;
}

static size_t fittest_row(const struct list *list, const struct list_items *items)
{
    size_t fittest = 0;
    int best = 0;
    for (size_t row = 0; items->fitness && row < list->rows.count; row++) {
        int fitness = items->fitness(items->context, list->rows.items[row].item);
        if (row == 0 || fitness > best) {
            fittest = row;
            best = fitness;
        }
    }
    return fittest;
}

static size_t find_cursor(const struct list *list, const struct list_items *items)
{
    if (!list->has_key || list->rows.count == 0)
        return fittest_row(list, items);
    if (list->cursor < list->rows.count && list->rows.items[list->cursor].key == list->key)
        return list->cursor;
    size_t row = list_rows_find(&list->rows, list->key);
    if (row == LIST_NONE)
        row = list_rows_find_ancestor(&list->rows, items, list->key);
    if (row == LIST_NONE)
        row = items->fitness ? fittest_row(list, items) : MIN(list->cursor, list->rows.count - 1);
    return row;
}

static void build_rows(struct list *list, const struct list_items *items)
{
    /* A window shifts under its rows, so the top one is found again like the cursor's. */
    bool keeps_top = items->is_window && list->has_key && list->first < list->rows.count;
    uint64_t top_key = keeps_top ? list->rows.items[list->first].key : 0;
    list_rows_build(&list->rows, items,
                    (struct list_query){items->compare ? list->order : items->given_order,
                                        list->is_reversed, items->matches ? list->filter : "",
                                        collapsed_of(list)});
    if (items->is_window && list->has_key)
        list->first = keeps_top ? list_rows_find(&list->rows, top_key) : LIST_NONE;
}

void list_fill(struct list *list, const struct list_items *items)
{
    bool is_stale = list->are_rows_stale || items->version == 0 || items->version != list->version;
    if (!list->has_order)
        list->order = items->given_order;
    if (is_stale)
        build_rows(list, items);
    if (is_stale || list->is_cursor_stale)
        list->cursor = find_cursor(list, items);
    list->are_rows_stale = list->is_cursor_stale = false;
    list->version = items->version;
    list->item_count = items->count;
    list->can_sort = items->compare != NULL;
    list->can_filter = items->matches != NULL;
    list->is_tree = items->depth != NULL;
    list->is_window = items->is_window;
}

static size_t page_rows(const struct list *list)
{
    return (size_t)MAX(list->body.height, 1);
}

static void scroll_to_cursor(struct list *list)
{
    size_t lines = page_rows(list), count = list->rows.count, cursor = list->cursor;
    bool has_jumped = cursor + 1 < list->first || cursor > list->first + lines;
    if (has_jumped)
        list->first = cursor - MIN(cursor, lines / 3);
    list->first = MIN(list->first, count - MIN(count, lines));
    list->first = CLAMP(list->first, cursor - MIN(cursor, lines - 1), cursor);
}

static void fit_columns(struct list *list, const struct list_column *columns, size_t count)
{
    int room = MAX(list->area.width - 2, 0);
    list->columns.count = 0;
    list->has_titles = false;
    for (size_t i = 0; i < count; i++) {
        struct list_column column = columns[i];
        int left = MAX(room - column.gap, 0);
        if (column.width == LIST_REST || column.width > left) {
            column.width = column.kind == LIST_RIGHT && column.width > left ? 0 : left;
            room = 0;
        } else if (column.width > 0) {
            room = left - column.width;
        }
        column.gap = column.width > 0 ? column.gap : 0;
        list->has_titles |= column.title != NULL;
        *ARRAY_PUSH(&list->columns) = column;
    }
}

void list_place(struct list *list, struct area area, int lead_lines,
                const struct list_column *columns, size_t column_count)
{
    list->area = list->body = area;
    fit_columns(list, columns, column_count);
    area_take_top(&list->body, 1 + lead_lines + list->has_titles);
    scroll_to_cursor(list);
}

size_t list_item(const struct list *list)
{
    return list->rows.count > 0 ? list->rows.items[list->cursor].item : LIST_NONE;
}

size_t list_end(const struct list *list)
{
    return MIN(list->first + (size_t)list->body.height, list->rows.count);
}

bool list_shows(const struct list *list, size_t item)
{
    for (size_t row = list->first; row < list_end(list); row++)
        if (list->rows.items[row].item == item)
            return true;
    return false;
}

bool list_has_more(const struct list *list)
{
    return (list->item_count > 0 && (list->can_sort || list->can_filter)) || list->filter[0] ||
           list->is_editing || list->rows.count > (size_t)list->body.height;
}

bool list_is_sorted_by(const struct list *list, size_t column)
{
    return list->has_order && list->order == column;
}

void list_select(struct list *list, uint64_t key)
{
    list->is_cursor_stale |= !list->has_key || list->key != key;
    list->has_key = true;
    list->key = key;
}

void list_hold(struct list *list)
{
    if (list->rows.count == 0)
        return;
    list->has_key = true;
    list->key = list->rows.items[list->cursor].key;
}

void list_rewind(struct list *list)
{
    list->has_key = false;
    list->is_cursor_stale = true;
    list->cursor = list->first = 0;
}

void list_sort(struct list *list, size_t column)
{
    list->has_order = list->are_rows_stale = true;
    list->is_reversed = false;
    list->order = column;
}

static void follow_filter(struct list *list)
{
    id_map_free(&list->collapsed_in_filter);
    list->collapsed_in_filter = (struct id_map){0};
    list->are_rows_stale = true;
    list->cursor = list->first = 0;
}

void list_drop_filter(struct list *list)
{
    list->filter[0] = '\0';
    list->is_editing = false;
    follow_filter(list);
}

/* Keys and the mouse */

static size_t moved(size_t row, int64_t distance, size_t count)
{
    return (size_t)CLAMP((int64_t)row + distance, 0, (int64_t)count - 1);
}

static enum list_event move_cursor(struct list *list, int64_t distance)
{
    if (list->rows.count == 0)
        return LIST_TAKEN;
    list->cursor = moved(list->cursor, distance, list->rows.count);
    list_hold(list);
    scroll_to_cursor(list);
    return LIST_MOVED;
}

/* The cursor keeps its line while there is more to scroll to. */
static enum list_event scroll(struct list *list, int64_t distance)
{
    list->first = moved(list->first, distance, list->rows.count);
    return move_cursor(list, distance);
}

static enum list_event go_to_end(struct list *list, int direction)
{
    if (list->is_window)
        return direction > 0 ? LIST_TO_END : LIST_TO_START;
    return move_cursor(list, direction * (int64_t)list->rows.count);
}

static enum list_event handle_motion(struct list *list, uint32_t key)
{
    switch (key) {
    case KEY_CODE_UP:
    case 'k': return move_cursor(list, -1);
    case KEY_CODE_DOWN:
    case 'j': return move_cursor(list, 1);
    case KEY_CODE_PAGE_UP: return scroll(list, -(int64_t)page_rows(list));
    case KEY_CODE_PAGE_DOWN: return scroll(list, (int64_t)page_rows(list));
    case KEY_CODE_HOME: return go_to_end(list, -1);
    case KEY_CODE_END: return go_to_end(list, 1);
    default: return LIST_IGNORED;
    }
}

static enum list_event open_row(struct list *list)
{
    if (list->rows.count == 0)
        return LIST_TAKEN;
    const struct list_row *row = &list->rows.items[list->cursor];
    list_hold(list);
    if (!row->has_children)
        return LIST_OPENED;
    id_map_put(collapsed_of(list), row->key, row->is_collapsed ? LIST_EXPANDED : LIST_COLLAPSED);
    list->are_rows_stale = true;
    return LIST_TAKEN;
}

static enum list_event reverse(struct list *list)
{
    list->is_reversed = !list->is_reversed;
    list->are_rows_stale = true;
    return LIST_TAKEN;
}

static enum list_event sort_by_next(struct list *list)
{
    for (size_t step = 1; step <= list->columns.count; step++) {
        size_t column = (list->order + step) % list->columns.count;
        if (list->columns.items[column].order) {
            list_sort(list, column);
            break;
        }
    }
    return LIST_TAKEN;
}

static enum list_event edit_filter(struct list *list, uint32_t key)
{
    if (key == KEY_CODE_ESCAPE) {
        list_drop_filter(list);
    } else if (key == KEY_CODE_ENTER) {
        list->is_editing = false;
        return list->filter[0] ? move_cursor(list, 0) : LIST_TAKEN;
    } else if (input_edit_text(list->filter, sizeof list->filter, key)) {
        follow_filter(list);
    } else {
        enum list_event event = handle_motion(list, key);
        return event == LIST_IGNORED ? LIST_TAKEN : event;
    }
    return LIST_TAKEN;
}

static enum list_event click_title(struct list *list, int x)
{
    int right = list->area.x + 1;
    for (size_t i = 0; list->can_sort && i < list->columns.count; i++) {
        const struct list_column *column = &list->columns.items[i];
        right += column->gap + column->width;
        if (x >= right || column->width == 0)
            continue;
        if (column->order && i == list->order)
            reverse(list);
        else if (column->order)
            list_sort(list, i);
        break;
    }
    return LIST_TAKEN;
}

static enum list_event handle_mouse(struct list *list, struct input input)
{
    if (input.key == KEY_CODE_MOUSE_UP || !input_is_in(input, list->area))
        return LIST_IGNORED;
    if (input.key != KEY_CODE_MOUSE_DOWN)
        return scroll(list, input.key == KEY_CODE_WHEEL_UP ? -WHEEL_ROWS : WHEEL_ROWS);
    if (input.y < list->body.y)
        return list->has_titles && input.y == list->body.y - 1 ? click_title(list, input.x)
                                                               : LIST_TAKEN;
    size_t row = list->first + (size_t)(input.y - list->body.y);
    if (row >= list->rows.count)
        return LIST_TAKEN;
    if (row == list->cursor && list->takes_keys && list->rows.items[row].has_children)
        return open_row(list);
    return move_cursor(list, (int64_t)row - (int64_t)list->cursor);
}

/* | and \ are for a screen that has another use for o and /. */
static bool is_filter_key(uint32_t key)
{
    return key == '/' || key == '\\';
}

bool list_is_asked(const struct list *list, uint32_t key)
{
    return is_filter_key(key) ? list->can_filter
                              : list->can_sort && (key == 'o' || key == '|' || key == 'O');
}

static enum list_event sort_or_filter(struct list *list, uint32_t key)
{
    if (!is_filter_key(key))
        return key == 'O' ? reverse(list) : sort_by_next(list);
    list->is_editing = true;
    return LIST_PROMPTED;
}

enum list_event list_handle(struct list *list, struct input input)
{
    if (input_is_mouse(input))
        return handle_mouse(list, input);
    if (list->is_editing)
        return edit_filter(list, input.key);
    if (list_is_asked(list, input.key))
        return sort_or_filter(list, input.key);
    switch (input.key) {
    case KEY_CODE_ENTER: return open_row(list);
    case KEY_CODE_ESCAPE:
    case KEY_CODE_BACKSPACE:
        if (!list->filter[0])
            return LIST_IGNORED;
        list_drop_filter(list);
        return LIST_TAKEN;
    default: return handle_motion(list, input.key);
    }
}

int list_largest_first(double one, double other)
{
    return is_unknown(one) || is_unknown(other) ? is_unknown(one) - is_unknown(other)
                                                : ORDER(other, one);
}

int list_alphabetical(const char *one, const char *other)
{
    if (!*one || !*other)
        return !*one - !*other;
    return text_compare_ignoring_case(one, other);
}

/* Drawing */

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
    int64_t hidden = MAX((int64_t)rows[line->list->cursor].depth + 2 - levels, 0);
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

/* Such as `by growth, like "cache", 12-30 of 140`. */
static void describe(const struct list *list, bool with_order, char *text, size_t size)
{
    size_t end = list_end(list), count = list->rows.count;
    text[0] = '\0';
    if (with_order && list->can_sort && count > 0 && list->columns.items[list->order].order)
        text_append(text, size, "by %s%s", list->columns.items[list->order].order,
                    list->is_reversed ? ", reversed" : "");
    if (list->filter[0])
        text_append(text, size, "%slike \"%s\"", text[0] ? ", " : "", list->filter);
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

/* Short of room, the title is cut. Before that goes an order that the user has not chosen. */
static struct pen draw_title(const struct list *list, struct grid *grid, const char *title)
{
    enum { RULE_WIDTH = 9, SHORTEST_TITLE = 8 };
    struct panel panel = {grid, list->area, 0};
    char status[2 * LIST_FILTER_BYTES + 64];
    int room = list->area.width - RULE_WIDTH - 2 * list->has_focus;
    describe(list, true, status, sizeof status);
    int title_width = list->has_order || list->is_reversed ? SHORTEST_TITLE : pen_text_width(title);
    if (title_width + pen_text_width(status) > room)
        describe(list, false, status, sizeof status);
    int width = MIN(pen_text_width(status), room - SHORTEST_TITLE);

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
        panel_wrap(panel, 0, GREY, is_empty ? nothing : "Nothing matches; Esc drops the filter.");
    else if ((list->takes_keys || list->keeps_cursor) && list->body.height > 0)
        draw_cursor(list, panel->grid);
    return list->area.height > 0 ? draw_title(list, panel->grid, title)
                                 : (struct pen){.grid = panel->grid};
}
