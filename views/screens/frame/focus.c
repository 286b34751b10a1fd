#include "views/screens/frame/focus.h"

void focus_offer(struct view *view, const struct frame *frame, struct list *list)
{
    list->has_focus = list->takes_keys = false;
    if (list->keeps_cursor || list == frame->focus || list_has_more(list))
        *ARRAY_PUSH(&view->layout.lists) = list;
}

/* The count of lists when it is not among them. */
static size_t position_of(const struct frame_layout *layout, const struct list *list)
{
    size_t at = 0;
    while (at < layout->lists.count && layout->lists.items[at] != list)
        at++;
    return at;
}

/* The first in which the arrow keys have something to do. */
static struct list *default_list(const struct frame_layout *layout)
{
    ARRAY_EACH (list, &layout->lists)
        if ((*list)->keeps_cursor || list_overflows(*list))
            return *list;
    return layout->lists.count > 0 ? layout->lists.items[0] : NULL;
}

void focus_settle(struct view *view, struct view_slot *slot)
{
    struct frame_layout *layout = &view->layout;
    struct list *first = default_list(layout);
    if (position_of(layout, slot->focus) == layout->lists.count)
        focus_give(slot, layout->shows_time ? NULL : first);
    layout->active_list = slot->focus ? slot->focus : layout->row_lines == 0 ? first : NULL;
    if (slot->focus)
        slot->focus->has_focus = true;
    if (layout->active_list)
        layout->active_list->takes_keys = true;
}

void focus_give(struct view_slot *slot, struct list *list)
{
    struct list *old = slot->focus;
    slot->focus = list;
    slot->has_chosen_focus &= list == old;
    if (!old || old == list)
        return;
    old->is_editing = false;
    if (!old->keeps_cursor)
        list_rewind(old);
}

/* Beside a timeline, no list is one of the stops. */
void focus_turn(struct action *action)
{
    const struct frame_layout *layout = &action->view->layout;
    size_t count = layout->lists.count, stops = count + layout->shows_time;
    if (count == 0)
        return;
    size_t at =
        (position_of(layout, action->slot->focus) + (action->direction > 0 ? 1 : stops - 1)) %
        stops;
    focus_give(action->slot, at < count ? layout->lists.items[at] : NULL);
    action->slot->has_chosen_focus = at < count;
}

static struct list *list_under(const struct frame_layout *layout, struct input mouse)
{
    ARRAY_EACH (list, &layout->lists)
        if (input_is_in(mouse, (*list)->area))
            return *list;
    return NULL;
}

/* A sort or a filter that the active list lacks is for the nearest list before it that has one. */
static struct list *list_for_key(const struct action *action, uint32_t key)
{
    const struct frame_layout *layout = &action->view->layout;
    struct list *active = layout->active_list;
    size_t count = layout->lists.count, at = position_of(layout, active);
    if (active && active->is_editing)
        return active;
    if (key == KEY_CODE_HOME || key == KEY_CODE_END)
        return layout->shows_time && !action->slot->has_chosen_focus ? NULL : active;
    for (size_t step = 0; step < count; step++) {
        struct list *list = layout->lists.items[active ? (at + count - step) % count : step];
        if (list_is_asked(list, key))
            return list;
    }
    return active;
}

bool focus_handle(struct action *action, struct input input)
{
    const struct screen *screen = action->slot->screen;
    struct list *list = input_is_mouse(input) ? list_under(&action->view->layout, input)
                                              : list_for_key(action, input.key);
    enum list_event event = list ? list_handle(list, input) : LIST_IGNORED;
    if (event == LIST_IGNORED)
        return false;
    if (!list->takes_keys && input.key != KEY_CODE_WHEEL_UP && input.key != KEY_CODE_WHEEL_DOWN)
        focus_give(action->slot, list);
    if (screen->follow_list)
        screen->follow_list(action, list, event);
    return true;
}
