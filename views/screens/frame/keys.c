#include "views/screens/frame/keys.h"

#include "views/screens/frame/focus.h"
#include "views/screens/frame/lane_keys.h"
#include "views/screens/frame/time_keys.h"
#include "views/screens/frame/window.h"

static void act_record(struct action *action)
{
    if (action->status->is_live)
        action->request.kind = VIEW_RECORD;
    else
        view_say(action->view, "Nothing is live to record; s saves this capture, or a selection.");
}

static void act_save(struct action *action)
{
    action->view->anchor_ns = NO_TIME;
    action->request = (struct view_request){.kind = VIEW_SAVE, .span = action->view->selected_time};
}

static void act_cancel_downloads(struct action *action)
{
    if (action->status->download.name[0])
        action->request.kind = VIEW_CANCEL_DOWNLOADS;
    else
        view_say(action->view, "No symbols are being downloaded.");
}

static void act_tab(struct action *action)
{
    struct view *view = action->view;
    do
        view->tab = (view->tab + view->tab_count + (unsigned)action->direction) % view->tab_count;
    while (!view_slot_of(view, action->model, view->tab));
}

static void act_help(struct action *action)
{
    action->view->shows_help = true;
    action->view->help_scroll = 0;
}

static void act_repaint(struct action *action)
{
    action->request.kind = VIEW_REPAINT;
}

static void act_quit(struct action *action)
{
    action->request.kind = VIEW_QUIT;
}

/* clang-format off */
static const struct binding list_bindings[] = {
    {"Lists", "l L", "Give the keys to the next or previous list, and bracket its title.",
     {'L'}, {'l'}, focus_turn},
    {NULL, "↑ ↓", "Move the cursor; so do PgUp and PgDn, and after l, Home and End.", {0}, {0}, NULL},
    {NULL, "Enter", "Open the row; in a tree, expand or collapse it.", {0}, {0}, NULL},
    {NULL, "o O", "Sort by the next column; reverse the order.", {0}, {0}, NULL},
    {NULL, "/", "Filter the rows. Esc drops the filter.", {0}, {0}, NULL},
    {NULL, "| \\", "Sort and filter where o and / do something else.", {0}, {0}, NULL},
    {NULL, "mouse", "Click a row to select it, or a column's title to sort; the wheel scrolls.",
     {0}, {0}, NULL},
    {0},
};
/* clang-format on */

/* clang-format off */
static const struct binding general_bindings[] = {
    {"Files", "r", "Start or stop recording to a new file in the current folder.",
     {0}, {'r'}, act_record},
    {NULL, "s", "Save what already happened: the selection, or else the history.",
     {0}, {'s'}, act_save},
    {NULL, "X", "Cancel the download of symbols, and start no other.",
     {0}, {'X'}, act_cancel_downloads},
    {"General", "Tab 1-9", "Change screen.", {KEY_CODE_BACK_TAB}, {KEY_CODE_TAB}, act_tab},
    {NULL, "mouse", "Click a tab, row, bar or moment; drag to select; the wheel zooms.",
     {0}, {0}, NULL},
    {NULL, "?", "Show or hide this help.", {0}, {'?', KEY_CODE_F1}, act_help},
    {NULL, "Ctrl-L", "Paint the screen afresh.", {0}, {KEY_CODE_CONTROL_L}, act_repaint},
    {NULL, "Ctrl-Z", "Suspend, on Linux. Events that overflow meanwhile show as lost.",
     {0}, {0}, NULL},
    {NULL, "q", "Quit; so does Ctrl-C.", {0}, {'q', 'Q'}, act_quit},
    {0},
};
/* clang-format on */

const struct binding *const shared_bindings[] = {time_bindings, lane_bindings, list_bindings,
                                                 general_bindings, NULL};

static bool is_among(uint32_t key, const uint32_t keys[3])
{
    return key != 0 && (keys[0] == key || keys[1] == key || keys[2] == key);
}

/* Under the help, the row keys scroll it and any other key but a few just closes it. */
static bool handle_help(struct view *view, uint32_t key)
{
    enum { PAGE_LINES = 12, WHEEL_LINES = 3 };
    switch (key) {
    case KEY_CODE_UP:
    case 'k': view->help_scroll--; break;
    case KEY_CODE_DOWN:
    case 'j': view->help_scroll++; break;
    case KEY_CODE_WHEEL_UP: view->help_scroll -= WHEEL_LINES; break;
    case KEY_CODE_WHEEL_DOWN: view->help_scroll += WHEEL_LINES; break;
    case KEY_CODE_PAGE_UP: view->help_scroll -= PAGE_LINES; break;
    case KEY_CODE_PAGE_DOWN:
    case ' ': view->help_scroll += PAGE_LINES; break;
    case KEY_CODE_MOUSE_UP: break;
    case KEY_CODE_CONTROL_L: return false;
    default: view->shows_help = false;
    }
    return true;
}

static bool run_binding(const struct binding *binding, uint32_t key, struct action *action)
{
    for (; binding && binding->label; binding++) {
        action->direction =
            is_among(key, binding->second_keys) - is_among(key, binding->first_keys);
        if (action->direction != 0) {
            binding->act(action);
            return true;
        }
    }
    return false;
}

static int64_t time_at(const struct frame_layout *layout, int x)
{
    int column = CLAMP(x - layout->timeline.x, 0, layout->timeline.width - 1);
    return layout->start_ns + column * layout->cell_ns + layout->cell_ns / 2;
}

static void follow_mouse_in_time(struct action *action, struct input input)
{
    struct view *view = action->view;
    bool on_timeline = input_is_in(input, view->layout.timeline);
    if (input.key == KEY_CODE_MOUSE_DOWN) {
        view->pressed_x = on_timeline ? input.x : -1;
        if (on_timeline)
            window_go_to(view, action->model, time_at(&view->layout, input.x));
    } else if (input.key == KEY_CODE_MOUSE_UP) {
        if (view->pressed_x >= 0 && input.x != view->pressed_x) {
            view->anchor_ns = time_at(&view->layout, view->pressed_x);
            window_go_to(view, action->model, time_at(&view->layout, input.x));
            view->anchor_ns = NO_TIME;
        }
        view->pressed_x = -1;
    } else if (on_timeline) {
        if (view->motion == MOTION_STILL && view->anchor_ns == NO_TIME)
            view->cursor_ns = time_at(&view->layout, input.x);
        window_zoom(view, action->model, input.key == KEY_CODE_WHEEL_UP);
    }
}

/* A click on a timeline picks both its row and its moment. */
static void follow_mouse(struct action *action, struct input input)
{
    struct view *view = action->view;
    bool zooms = input.key >= KEY_CODE_WHEEL_UP && input_is_in(input, view->layout.timeline);
    if (!zooms && !focus_handle(action, input))
        lane_keys_follow_mouse(action, input);
    follow_mouse_in_time(action, input);
    ARRAY_EACH (slot, &view->slots)
        if (input.key == KEY_CODE_MOUSE_DOWN && input_is_in(input, slot->label))
            view->tab = slot->tab;
}

static bool run_own_keys(struct action *action, struct input input)
{
    const struct screen *screen = action->slot->screen;
    const struct frame_layout *layout = &action->view->layout;
    struct list *list = layout->active_list;
    if (!layout->slot)
        return false;
    if (list && input.key != KEY_CODE_MOUSE_UP && input_is_mouse(input))
        list->is_editing = false;
    if (list && list->is_editing && !input_is_mouse(input))
        return focus_handle(action, input);
    return (screen->intercept && screen->intercept(action, input)) ||
           run_binding(screen->bindings, input.key, action) ||
           (!input_is_mouse(input) && focus_handle(action, input));
}

static void open_tab(struct action *action, unsigned tab)
{
    struct view *view = action->view;
    if (view_slot_of(view, action->model, tab)) {
        view->tab = tab;
        return;
    }
    ARRAY_EACH (slot, &view->slots)
        if (slot->tab == tab && slot->screen->explain_absence && action->model->has_events)
            slot->screen->explain_absence(action);
}

static bool run_shared_keys(struct action *action, struct input input)
{
    if (input_is_mouse(input)) {
        follow_mouse(action, input);
        return true;
    }
    if (input.key >= '1' && input.key <= '9') {
        open_tab(action, input.key - '1');
        return true;
    }
    for (const struct binding *const *table = shared_bindings; *table; table++)
        if (run_binding(*table, input.key, action))
            return true;
    return false;
}

struct view_request keys_handle(struct view *view, struct model *model,
                                const struct monitor_status *status, struct input input)
{
    struct action action = view_action(view, view_open_slot(view, model), model, status);
    view_renew_rows(view, model);
    if (view->layout.slot != action.slot) { /* news may have opened another since the last frame */
        view->layout.slot = NULL;
        view->layout.active_list = NULL;
        view->layout.lists.count = 0;
    }
    if (input.key != KEY_CODE_MOUSE_UP)
        view->message[0] = '\0';
    if ((view->shows_help && handle_help(view, input.key)) || run_own_keys(&action, input) ||
        run_shared_keys(&action, input))
        return action.request;
    ARRAY_EACH (slot, &view->slots) {
        action = view_action(view, slot, model, status);
        if (view_slot_of(view, model, slot->tab) &&
            run_binding(slot->screen->global_bindings, input.key, &action))
            break;
    }
    return action.request;
}
