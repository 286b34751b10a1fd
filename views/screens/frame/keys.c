#include "views/screens/frame/keys.h"

#include "views/screens/frame/actions.h"
#include "views/screens/frame/screen.h"
#include "views/screens/heap/screen.h"
#include "views/screens/pt/pt.h"

/* clang-format off */
const struct binding shared_bindings[] = {
    {"Time", "Space", "Freeze and resume; collection goes on. In a file: play and pause.",
     {0}, {' '}, act_freeze},
    {NULL, "← →", "Move the cursor one cell, or seek.",
     {KEY_CODE_LEFT}, {KEY_CODE_RIGHT}, act_step},
    {NULL, "< >", "Pan by half a screen; so do Shift-← and Shift-→.",
     {'<', ',', KEY_CODE_SHIFT_LEFT}, {'>', '.', KEY_CODE_SHIFT_RIGHT}, act_pan},
    {NULL, "Home End", "Go to the oldest or the newest moment.",
     {KEY_CODE_HOME}, {KEY_CODE_END}, act_go_to_end},
    {NULL, "+ -", "Zoom in or out, around the cursor.", {'-', '_'}, {'+', '='}, act_zoom},
    {NULL, "0", "Show the whole history.", {0}, {'0'}, act_show_all},
    {NULL, "z", "Zoom to the selection, or else to the period under the cursor.",
     {0}, {'z'}, act_zoom_to_fit},
    {NULL, "p n", "Go to the selected CPU's previous or next idle period.",
     {'p'}, {'n'}, act_next_period},
    {NULL, "v", "Start or end a selection. Figures then cover just that.", {0}, {'v'}, act_select},
    {NULL, "m", "Set a mark at the cursor, or now; on a mark, remove it.", {0}, {'m'}, act_mark},
    {NULL, "[ ]", "Go to the previous or the next mark.", {'['}, {']'}, act_next_mark},
    {NULL, "f F", "Play a file faster or slower.", {'F'}, {'f'}, act_speed},
    {"Processors", "↑ ↓", "Select a row. The panels follow it.",
     {KEY_CODE_UP, 'k'}, {KEY_CODE_DOWN, 'j'}, act_row},
    {NULL, "PgUp PgDn", "Move by a page of rows.",
     {KEY_CODE_PAGE_UP}, {KEY_CODE_PAGE_DOWN}, act_page},
    {NULL, "Enter", "Open a group; on one CPU, go to its Idle screen.",
     {0}, {KEY_CODE_ENTER}, act_open},
    {NULL, "Esc", "Drop the selection or the bar, or else leave the group.",
     {0}, {KEY_CODE_ESCAPE, KEY_CODE_BACKSPACE}, act_back},
    {NULL, "g", "Regroup: by CPU, core, cache, group, node, socket or block.",
     {0}, {'g'}, act_regroup},
    {NULL, "c", "Limit the histogram to one idle state, each in turn.", {0}, {'c'}, act_state},
    {NULL, "b B", "Pick the next or previous histogram bar, and see who ended those sleeps.", {'B'}, {'b'}, act_bar},
    {NULL, "d", "On the Idle screen, bring in the next panel of details.",
     {'D'}, {'d'}, act_detail},
    {"Memory", "h", "Go to the fastest-growing process; trace it if the Overview offers to.",
     {0}, {'h'}, act_open_heap},
    {"Instructions", "t", "Take an Intel PT snapshot of the traced thread, or go and pick one.",
     {0}, {'t'}, act_pt},
    {"Files", "r", "Start or stop recording to a new file in the current folder.",
     {0}, {'r'}, act_record},
    {NULL, "s", "Save what already happened: the selection, or else the history.",
     {0}, {'s'}, act_save},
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

struct view_request view_handle(struct view *view, struct model *model,
                                const struct monitor_status *status, struct input input)
{
    struct action action = {view, model, status, 0, {.kind = VIEW_NONE}};
    renew_rows(view, model);
    if (input.key != KEY_CODE_MOUSE_UP)
        view->message[0] = '\0';
    if (view->shows_help && handle_help(view, input.key))
        return action.request;
    const struct screen *screen = screens[view->tab];
    if ((screen->intercept && screen->intercept(&action, input)) ||
        run_binding(screen->bindings, input.key, &action))
        return action.request;
    if (input.key >= KEY_CODE_MOUSE_DOWN)
        act_mouse(&action, input);
    else if (input.key >= '1' && input.key <= '9')
        act_pick_tab(&action, input.key - '1');
    else
        run_binding(shared_bindings, input.key, &action);
    return action.request;
}
