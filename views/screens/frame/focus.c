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

void focus_settle(struct view *view, struct view_slot *slot)
{
    struct frame_layout *layout = &view->layout;
    struct list *first = layout->lists.count > 0 ? layout->lists.items[0] : NULL;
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
}

static struct list *list_for(const struct frame_layout *layout, struct input input)
{
    bool is_for_time = input.key == KEY_CODE_HOME || input.key == KEY_CODE_END;
    struct list *active = layout->active_list;
    if (active && !input_is_mouse(input))
        return is_for_time && !active->has_focus ? NULL : active;
    ARRAY_EACH (list, &layout->lists)
        if (input_is_mouse(input) ? input_is_in(input, (*list)->area)
                                  : list_is_asked(*list, input.key))
            return *list;
    return NULL;
}

bool focus_handle(struct action *action, struct input input)
{
    const struct screen *screen = action->slot->screen;
    struct list *list = list_for(&action->view->layout, input);
    enum list_event event = list ? list_handle(list, input) : LIST_IGNORED;
    if (event == LIST_IGNORED)
        return false;
    if (!list->takes_keys)
        focus_give(action->slot, list);
    if (screen->follow_list)
        screen->follow_list(action, list, event);
    return true;
}
