#include "views/widgets/list/keys.h"

enum { WHEEL_ROWS = 3 };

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
    list_scroll_to_cursor(list);
    return LIST_MOVED;
}

/* The cursor keeps its line while there is more to scroll to. */
static enum list_event scroll(struct list *list, int64_t distance)
{
    list->first = moved(list->first, distance, list->rows.count);
    return move_cursor(list, distance);
}

static enum list_event turn_wheel(struct list *list, int64_t distance)
{
    if (list->rows.count == 0 || list->is_window || list_shows_cursor(list))
        return scroll(list, distance);
    list_scroll_to(list, moved(list->first, distance, list->rows.count));
    return LIST_TAKEN;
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
    case KEY_CODE_PAGE_UP: return scroll(list, -(int64_t)list_page_rows(list));
    case KEY_CODE_PAGE_DOWN: return scroll(list, (int64_t)list_page_rows(list));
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
    list_toggle(list, row);
    return LIST_TAKEN;
}

/* The top is what an order is chosen for, so it shows even if the cursor then does not. */
static enum list_event sort(struct list *list, size_t column, bool is_reversed)
{
    list_sort(list, column, is_reversed);
    list_scroll_to(list, 0);
    return LIST_SORTED;
}

static enum list_event sort_by_next(struct list *list)
{
    for (size_t step = 1; step <= list->columns.count; step++) {
        size_t column = (list->order + step) % list->columns.count;
        if (list->columns.items[column].order)
            return sort(list, column, false);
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
        list_follow_filter(list);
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
        if (column->order)
            return sort(list, i, i == list->order && !list->is_reversed);
        break;
    }
    return LIST_TAKEN;
}

static enum list_event handle_mouse(struct list *list, struct input input)
{
    if (input.key == KEY_CODE_MOUSE_UP || !input_is_in(input, list->area))
        return LIST_IGNORED;
    if (input.key != KEY_CODE_MOUSE_DOWN)
        return turn_wheel(list, input.key == KEY_CODE_WHEEL_UP ? -WHEEL_ROWS : WHEEL_ROWS);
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
        return key == 'O' ? sort(list, list->order, !list->is_reversed) : sort_by_next(list);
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
