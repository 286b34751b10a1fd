#include "views/widgets/list/list.h"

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
    size_t fittest = list->has_left_cursor && list->first < list->rows.count ? list->first : 0;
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

size_t list_page_rows(const struct list *list)
{
    return (size_t)MAX(list->body.height, 1);
}

static size_t last_page(const struct list *list)
{
    return list->rows.count - MIN(list->rows.count, list_page_rows(list));
}

void list_scroll_to_cursor(struct list *list)
{
    size_t lines = list_page_rows(list), cursor = list->cursor;
    bool has_jumped = cursor + 1 < list->first || cursor > list->first + lines;
    if (has_jumped)
        list->first = cursor - MIN(cursor, lines / 3);
    list->first = MIN(list->first, last_page(list));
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
    if (list->has_left_cursor)
        list->first = MIN(list->first, last_page(list));
    else
        list_scroll_to_cursor(list);
}

size_t list_item(const struct list *list)
{
    return list->rows.count > 0 ? list->rows.items[list->cursor].item : LIST_NONE;
}

size_t list_end(const struct list *list)
{
    return MIN(list->first + (size_t)list->body.height, list->rows.count);
}

bool list_shows_cursor(const struct list *list)
{
    return (list->takes_keys || list->keeps_cursor) && list->cursor >= list->first &&
           list->cursor < list_end(list);
}

bool list_overflows(const struct list *list)
{
    return list->rows.count > (size_t)list->body.height;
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
           list->is_editing || list_overflows(list);
}

bool list_is_sorted_by(const struct list *list, size_t column)
{
    return list->has_order && list->order == column;
}

void list_select(struct list *list, uint64_t key)
{
    if (list->has_key && list->key == key)
        return;
    list->has_key = list->is_cursor_stale = true;
    list->has_left_cursor = false;
    list->key = key;
}

void list_hold(struct list *list)
{
    if (list->rows.count == 0)
        return;
    list->has_key = true;
    list->has_left_cursor = false;
    list->key = list->rows.items[list->cursor].key;
}

void list_rewind(struct list *list)
{
    list->has_key = list->has_left_cursor = false;
    list->is_cursor_stale = true;
    list->cursor = list->first = 0;
}

void list_sort(struct list *list, size_t column, bool is_reversed)
{
    list->has_order = list->are_rows_stale = true;
    list->is_reversed = is_reversed;
    list->order = column;
}

void list_scroll_to(struct list *list, size_t first)
{
    list->first = first;
    list->has_left_cursor = list->is_cursor_stale = true;
}

void list_follow_filter(struct list *list)
{
    list->has_left_cursor = false;
    id_map_free(&list->collapsed_in_filter);
    list->collapsed_in_filter = (struct id_map){0};
    list->are_rows_stale = true;
    list->cursor = list->first = 0;
}

void list_drop_filter(struct list *list)
{
    list->filter[0] = '\0';
    list->is_editing = false;
    list_follow_filter(list);
}

void list_toggle(struct list *list, const struct list_row *row)
{
    id_map_put(collapsed_of(list), row->key, row->is_collapsed ? LIST_EXPANDED : LIST_COLLAPSED);
    list->are_rows_stale = true;
}
