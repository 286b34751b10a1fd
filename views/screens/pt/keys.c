#include "views/screens/pt/state.h"

#include "decode/support/text.h"

enum { WHEEL_ROWS = 3, DELETE_KEY = 127 };

static struct inspection *opened(const struct action *action)
{
    struct inspection *open = &pt_view_of(action->view)->open;
    return open->snapshot ? open : NULL;
}

static void request(struct action *action, struct live_request wish)
{
    action->request = (struct view_request){.kind = VIEW_LIVE_REQUEST, .live = wish};
}

static void open_snapshot(struct action *action, size_t index)
{
    struct pt_view *self = pt_view_of(action->view);
    self->snapshots.at = index;
    inspection_open(&self->open, action->model->pt.snapshots.items[index]);
}

void act_pt(struct action *action)
{
    struct pt_view *self = pt_view_of(action->view);
    const struct tracer_status *tracer = &action->model->pt.tracer;
    struct listed_thread thread = chosen_thread(action->view, &action->model->pt);
    self->selected_tid = thread.tid;
    bool was_here = action->view->tab == TAB_PT;
    bool needs_consent = tracer_steps(tracer) && !tracer->step_count;
    action->view->tab = TAB_PT;
    if (!is_watching(action->status)) {
        if (was_here)
            view_say(action->view, "Snapshots are taken only while watching this machine.");
    } else if (tracer_is_busy(tracer)) {
        return;
    } else if (thread.tid && needs_consent) {
        self->prompt = ASKING_STEP;
        self->to_step = thread;
    } else if (thread.tid || tracer->has_triggers) {
        self->awaits_snapshot = true;
        request(action, (struct live_request){
                            .kind = REQUEST_PT_SNAPSHOT, .pid = thread.pid, .tid = thread.tid});
    }
}

static void move_in_picker(struct action *action, int distance)
{
    struct pt_view *self = pt_view_of(action->view);
    const struct pt_store *pt = &action->model->pt;
    size_t count = 0;
    if (self->is_on_snapshots) {
        list_move(&self->snapshots, pt->snapshots.count, distance);
        return;
    }
    ARRAY_EACH (thread, &pt->threads)
        count += matches_search(self, thread);
    list_move(&self->threads, count, distance);
    self->selected_tid = count ? thread_on_row(self, pt, self->threads.at)->tid : 0;
}

static void move(struct action *action, int distance)
{
    if (opened(action))
        inspection_move(opened(action), opened(action)->focus, distance);
    else
        move_in_picker(action, distance);
}

static void act_line(struct action *action)
{
    move(action, action->direction);
}

static struct area focused_area(const struct action *action)
{
    const struct pt_view *self = pt_view_of(action->view);
    const struct inspection *open = &self->open;
    if (!open->snapshot)
        return self->is_on_snapshots ? self->snapshots.area : self->threads.area;
    return open->focus == PANE_CALLS     ? open->calls.area
           : open->focus == PANE_PACKETS ? open->packets_area
                                         : open->rows_area;
}

static void act_screenful(struct action *action)
{
    move(action, action->direction * MAX(focused_area(action).height - 1, 1));
}

static void act_far_end(struct action *action)
{
    if (opened(action))
        inspection_go_to_end(opened(action), action->direction);
    else
        move_in_picker(action, action->direction * INT32_MAX);
}

static void act_pane(struct action *action)
{
    struct inspection *open = opened(action);
    if (open)
        open->focus = (enum pane)(((int)open->focus + PANE_COUNT + action->direction) % PANE_COUNT);
    else
        pt_view_of(action->view)->is_on_snapshots =
            action->direction > 0 && action->model->pt.snapshots.count > 0;
}

static void act_enter(struct action *action)
{
    struct pt_view *self = pt_view_of(action->view);
    if (opened(action) && self->open.focus == PANE_CALLS)
        inspection_collapse(&self->open);
    else if (opened(action))
        self->open.focus = PANE_CALLS;
    else if (!self->is_on_snapshots)
        act_pt(action);
    else if (self->snapshots.at < action->model->pt.snapshots.count)
        open_snapshot(action, self->snapshots.at);
}

static void act_leave(struct action *action)
{
    struct pt_view *self = pt_view_of(action->view);
    if (is_watching(action->status) && tracer_is_busy(&action->model->pt.tracer))
        request(action, (struct live_request){.kind = REQUEST_PT_STOP});
    else if (opened(action))
        inspection_close(&self->open);
    else if (self->thread_search[0])
        self->thread_search[0] = '\0';
    else
        action->view->tab = TAB_OVERVIEW;
}

static void act_search(struct action *action)
{
    struct pt_view *self = pt_view_of(action->view);
    if (!opened(action) && !is_watching(action->status))
        return;
    self->prompt = ASKING_SEARCH;
    (opened(action) ? self->code_search : self->thread_search)[0] = '\0';
    if (!opened(action))
        self->is_on_snapshots = self->has_asked_for_threads = false;
}

static void act_search_again(struct action *action)
{
    if (opened(action))
        inspection_search(action->view, action->direction);
}

static void seek(struct action *action, enum seek_goal goal)
{
    struct inspection *open = opened(action);
    if (!open)
        return;
    open->focus = PANE_INSTRUCTIONS;
    if (goal != SEEK_GAP && open->snapshot->code.count == 0)
        view_say(action->view, "Stepping over calls needs the code; give it with --image.");
    else
        inspection_seek(action->view, goal, action->direction);
}

static void act_step_over(struct action *action)
{
    seek(action, SEEK_OVER);
}

static void act_step_out(struct action *action)
{
    seek(action, SEEK_OUT);
}

static void act_gap(struct action *action)
{
    seek(action, SEEK_GAP);
}

static void act_hot(struct action *action)
{
    struct inspection *open = opened(action);
    if (!open)
        return;
    inspection_show_hot(open, !open->shows_hot);
    open->focus = PANE_CALLS;
}

static void act_code(struct action *action)
{
    if (opened(action))
        inspection_toggle_counting(opened(action));
    else
        request(action, (struct live_request){.kind = REQUEST_PT_MODE,
                                              .amount = action->model->pt.tracer.mode + 1u});
}

static void act_ring(struct action *action)
{
    size_t size = action->model->pt.tracer.ring_bytes;
    if (!opened(action) && size > 0)
        request(action,
                (struct live_request){.kind = REQUEST_PT_SIZE,
                                      .amount = action->direction > 0 ? 2 * size : size / 2});
}

static void act_other_snapshot(struct action *action)
{
    struct pt_view *self = pt_view_of(action->view);
    size_t count = action->model->pt.snapshots.count;
    list_move(&self->snapshots, count, opened(action) ? action->direction : 0);
    if (count > 0)
        open_snapshot(action, self->snapshots.at);
}

static void act_remove(struct action *action)
{
    struct pt_view *self = pt_view_of(action->view);
    if ((opened(action) || self->is_on_snapshots) && action->model->pt.snapshots.count > 0)
        self->prompt = ASKING_DELETE;
    else
        request(action, (struct live_request){.kind = REQUEST_PT_STOP});
}

/* clang-format off */
const struct binding pt_bindings[] = {
    {"Taking snapshots", "t", "Arm the selected thread, or take its snapshot. Without Intel PT, step it.",
     {0}, {'t'}, act_pt},
    {NULL, "/", "Search: for a thread, or in a snapshot for a function, an instruction or an address.",
     {0}, {'/'}, act_search},
    {NULL, "+ -", "Double or halve the ring.", {'-', '_'}, {'+', '='}, act_ring},
    {NULL, "c", "Trace user code, kernel code or both. In a snapshot, cancel the counting of calls, "
     "or start it again.", {0}, {'c'}, act_code},
    {NULL, "x", "On a thread, stop tracing. On a snapshot, delete it.", {0}, {'x'}, act_remove},
    {"Reading a snapshot", "← →", "Change pane. All three show the same moment.",
     {KEY_CODE_LEFT}, {KEY_CODE_RIGHT}, act_pane},
    {NULL, "↑ ↓", "Older or newer. Among the calls, go to where one was last entered.",
     {KEY_CODE_UP, 'k'}, {KEY_CODE_DOWN, 'j'}, act_line},
    {NULL, "PgUp PgDn", "Move by a page.", {KEY_CODE_PAGE_UP}, {KEY_CODE_PAGE_DOWN}, act_screenful},
    {NULL, "Home End", "Go to the oldest or the newest.", {KEY_CODE_HOME}, {KEY_CODE_END}, act_far_end},
    {NULL, "Enter", "Open a snapshot; fold or unfold a call.", {0}, {KEY_CODE_ENTER}, act_enter},
    {NULL, "n N", "The next older, or newer, match.", {'n'}, {'N'}, act_search_again},
    {NULL, "o O", "Step over a call, forwards or backwards.", {'O'}, {'o'}, act_step_over},
    {NULL, "u U", "Step out: to where this call returned, or where it was made.", {'U'}, {'u'}, act_step_out},
    {NULL, "e E", "The next older, or newer, overflow, missing code or error.", {'e'}, {'E'}, act_gap},
    {NULL, "h", "Show the hot functions, or the call tree.", {0}, {'h'}, act_hot},
    {NULL, "[ ]", "The previous or the next snapshot.", {'['}, {']'}, act_other_snapshot},
    {NULL, "Esc", "Stop stepping, or go back.", {0}, {KEY_CODE_ESCAPE, KEY_CODE_BACKSPACE}, act_leave},
    {0},
};
/* clang-format on */

static void type_into(char *text, size_t size, uint32_t key)
{
    size_t length = strlen(text);
    char encoded[5] = "";
    if (key == KEY_CODE_BACKSPACE || key == DELETE_KEY) {
        while (length > 0 && (text[--length] & 0xc0) == 0x80)
            continue;
        text[length] = '\0';
    } else if (key < KEY_CODE_LEFT && text_is_harmless(key) &&
               length + text_encode_code(key, encoded) < size) {
        text_append(text, size, "%s", encoded);
    }
}

static void edit_search(struct action *action, uint32_t key)
{
    struct pt_view *self = pt_view_of(action->view);
    char *text = opened(action) ? self->code_search : self->thread_search;
    if (key == KEY_CODE_ESCAPE || key == KEY_CODE_ENTER)
        self->prompt = ASKING_NOTHING;
    if (key == KEY_CODE_ESCAPE) {
        text[0] = '\0';
    } else if (key == KEY_CODE_ENTER) {
        if (opened(action) && text[0])
            inspection_search(action->view, -1);
    } else if (key == KEY_CODE_UP || key == KEY_CODE_DOWN) {
        move(action, key == KEY_CODE_UP ? -1 : 1);
    } else {
        type_into(text, sizeof self->code_search, key);
        if (!opened(action))
            self->threads.at = self->selected_tid = 0;
    }
}

static void answer(struct action *action, uint32_t key)
{
    struct pt_view *self = pt_view_of(action->view);
    struct pt_store *pt = &action->model->pt;
    bool agrees = key == 'y' || key == 'Y';
    if (agrees && self->prompt == ASKING_STEP) {
        self->awaits_snapshot = true;
        request(action, (struct live_request){.kind = REQUEST_PT_STEP,
                                              .pid = self->to_step.pid,
                                              .tid = self->to_step.tid});
    } else if (agrees) {
        int64_t time_ns = pt->snapshots.items[self->snapshots.at]->header.time_ns;
        action->request = (struct view_request){.kind = VIEW_UNMARK, .span = {time_ns, time_ns}};
        inspection_close(&self->open);
        pt_store_remove(pt, self->snapshots.at);
    }
    self->prompt = ASKING_NOTHING;
}

/* Gives the focus to what is under the mouse, and returns the line of its cursor; or -1. */
static int focus_under(struct action *action, struct input input)
{
    struct pt_view *self = pt_view_of(action->view);
    struct inspection *open = opened(action);
    const struct list_cursor *list = open                                      ? &open->calls
                                     : area_holds(self->snapshots.area, input) ? &self->snapshots
                                                                               : &self->threads;
    if (open && (area_holds(open->rows_area, input) || area_holds(open->packets_area, input))) {
        open->focus = area_holds(open->rows_area, input) ? PANE_INSTRUCTIONS : PANE_PACKETS;
        return focused_area(action).y +
               (open->focus == PANE_PACKETS ? open->packet_line : open->row_line);
    }
    if (!area_holds(list->area, input))
        return -1;
    if (open)
        open->focus = PANE_CALLS;
    else
        self->is_on_snapshots = list == &self->snapshots;
    return list->area.y + (int)(list->at - list->first);
}

bool pt_intercept(struct action *action, struct input input)
{
    struct pt_view *self = pt_view_of(action->view);
    if (input.key == KEY_CODE_MOUSE_UP)
        return true;
    if (self->open.is_seeking) {
        self->open.is_seeking = false;
        return input.key == KEY_CODE_ESCAPE;
    }
    if (self->prompt != ASKING_NOTHING) {
        (self->prompt == ASKING_SEARCH ? edit_search : answer)(action, input.key);
        return true;
    }
    if (input.key < KEY_CODE_MOUSE_DOWN || input.y == TAB_LINE)
        return false;
    int cursor_y = focus_under(action, input);
    if (cursor_y >= 0)
        move(action, input.key == KEY_CODE_MOUSE_DOWN ? input.y - cursor_y
                     : input.key == KEY_CODE_WHEEL_UP ? -WHEEL_ROWS
                                                      : WHEEL_ROWS);
    return true;
}
