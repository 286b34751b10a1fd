#include "decode/support/text.h"
#include "views/screens/frame/actions.h"
#include "views/screens/frame/window.h"
#include "views/screens/heap/screen.h"

enum { MARK_NAMES = 26 };

static void select_row(struct view *view, const struct heap_rows *rows, int64_t at)
{
    if (view->heap.is_in_stacks && rows->stacks.count > 0)
        view->heap.stack_key =
            rows->stacks.items[CLAMP(at, 0, (int64_t)rows->stacks.count - 1)].path;
    else if (rows->process)
        choose_process(&view->heap,
                       rows->processes.items[CLAMP(at, 0, (int64_t)rows->processes.count - 1)]);
}

static void move_by(struct action *action, int distance)
{
    struct heap_rows rows;
    heap_rows_build(&rows, action->view, action->model);
    size_t at =
        action->view->heap.is_in_stacks && rows.stacks.count > 0 ? rows.stack_at : rows.process_at;
    select_row(action->view, &rows, (int64_t)at + distance);
    heap_rows_free(&rows);
}

static void act_move(struct action *action)
{
    move_by(action, action->direction);
}

static void act_move_page(struct action *action)
{
    const struct heap_view *heap = &action->view->heap;
    int lines = (heap->is_in_stacks ? heap->stacks : heap->processes).rows.height;
    move_by(action, action->direction * MAX(lines, 1));
}

/* Pins the selection to its process. The result lasts as the rows would. */
static const struct process_growth *selected_process(struct action *action)
{
    struct heap_rows rows;
    heap_rows_build(&rows, action->view, action->model);
    heap_rows_free(&rows);
    if (rows.process)
        choose_process(&action->view->heap, rows.process);
    return rows.process;
}

static void act_enter_stacks(struct action *action)
{
    const struct process_growth *process = selected_process(action);
    action->view->heap.is_in_stacks = process && process->heap.target;
    if (process && !process->heap.target)
        view_say(action->view, "Its heap is not traced, so it has no stacks%s.",
                 action->status->is_live ? "; h starts that" : "");
}

static void act_leave(struct action *action)
{
    struct heap_view *heap = &action->view->heap;
    bool has_selection = span_length_ns(action->view->selected_time) > 0;
    if (has_selection && heap->order == BY_CHANGE)
        heap->order = BY_GROWTH;
    if (has_selection || (!heap->is_in_stacks && !heap->filter[0]))
        act_back(action);
    else if (heap->is_in_stacks)
        heap->is_in_stacks = false;
    else
        heap->filter[0] = '\0';
}

static void request(struct action *action, enum live_request_kind kind, uint32_t pid)
{
    action->request =
        (struct view_request){.kind = VIEW_LIVE_REQUEST, .live = {.kind = kind, .pid = pid}};
    action->view->heap.asked_pid = kind == REQUEST_RELEASE_HEAP ? 0 : pid;
}

/* The screen may be frozen, and the pid have gone to another process since. */
static bool can_act_on(struct action *action, const struct process_growth *process)
{
    if (!action->status->is_live || action->status->file_name) {
        view_say(action->view, "That works only while watching this machine.");
        return false;
    }
    if (!process)
        return false;
    uint32_t pid = process->pid, born_s = process->born_s;
    int64_t now_ns = action->model->span.to_ns;
    const struct growth *now =
        model_growth(action->model, (struct span){MAX(now_ns - 1, 0), now_ns});
    ARRAY_EACH (running, &now->processes)
        if (running->pid == pid && running->born_s == born_s && !running->has_ended)
            return true;
    view_say(action->view, "Process %u has ended; its number may be another's by now.",
             (unsigned)pid);
    return false;
}

static void toggle_tracing(struct action *action, const struct process_growth *process)
{
    if (!can_act_on(action, process))
        return;
    const struct heap_growth *heap = &process->heap;
    bool is_traced = heap->target && heap->state == HEAP_TRACING && heap->method != HEAP_SNAPSHOTS;
    struct word name = process_title(action->model, process);
    if (is_traced && heap->method == HEAP_PRELOAD) {
        view_say(action->view, "%s was started with tracing, which lasts as long as it does.",
                 name.text);
        return;
    }
    request(action, is_traced ? REQUEST_RELEASE_HEAP : REQUEST_TRACE_HEAP, process->pid);
    action->view->heap.target = is_traced ? heap->target : 0;
    if (is_traced)
        view_say(action->view, "No longer tracing the heap of %s.", name.text);
}

static void act_pt(struct action *action)
{
    const struct process_growth *process = selected_process(action);
    if (process && process->is_earlier_trace && process->heap.state != HEAP_TRACING)
        view_say(action->view, "That is an earlier trace. Select the process's own row.");
    else
        toggle_tracing(action, process);
}

/* Probes cost a process something, so it traces only the one that the screen named. */
void act_open_heap(struct action *action)
{
    struct view *view = action->view;
    const struct growth *growth =
        model_growth(action->model, heap_span(view, action->model, NULL, 0));
    const struct process_growth *suspect = prime_suspect(action->model, growth), *offered = NULL;
    ARRAY_EACH (process, &growth->processes)
        if (view->tab == TAB_OVERVIEW && view->heap.offered_pid && !process->heap.target &&
            process->pid == view->heap.offered_pid && process->born_s == view->heap.offered_born_s)
            suspect = offered = process;
    if (suspect) {
        choose_process(&view->heap, suspect);
        view->heap.filter[0] = '\0';
    }
    view->tab = TAB_HEAP;
    if (offered)
        toggle_tracing(action, offered);
}

static void take_snapshot(struct action *action)
{
    struct heap_view *heap = &action->view->heap;
    bool is_first = heap->snapshot_pid != heap->pid;
    heap->snapshot_pid = heap->pid;
    heap->target = 0;
    request(action, REQUEST_SNAPSHOT_HEAP, heap->pid);
    view_say(action->view, is_first ? "Snapshot requested. H takes the next, and b compares two."
                                    : "Snapshot requested; b compares two.");
}

static void act_snapshot(struct action *action)
{
    struct heap_view *heap = &action->view->heap;
    const struct fact *capture = fact_single(&action->model->facts, FACT_CAPTURE, 0);
    if (capture && capture->event.capture.system != SYSTEM_WINDOWS) {
        view_say(action->view, "Snapshots are Windows's. Here, trace with h and set marks with m.");
        return;
    }
    const struct process_growth *process = selected_process(action);
    if (!can_act_on(action, process))
        return;
    if (heap->snapshot_pid == process->pid) {
        take_snapshot(action);
        return;
    }
    heap->prompt = PROMPT_SNAPSHOT;
    view_say(action->view, "Snapshot %.16s? It starts a thread in it and locks its heaps. y/n",
             process_title(action->model, process).text);
}

static void act_tree(struct action *action)
{
    action->view->heap.shows_tree ^= true;
    action->view->heap.stack_key = 0;
}

static void act_order(struct action *action)
{
    struct heap_view *heap = &action->view->heap;
    heap->order =
        (heap->order + (unsigned)(HEAP_ORDER_COUNT + action->direction)) % HEAP_ORDER_COUNT;
}

static void show_filter(struct view *view)
{
    view_say(view, "Filter by name: %s_   (Enter keeps it, Esc drops it)", view->heap.filter);
}

static void act_filter(struct action *action)
{
    action->view->heap.prompt = PROMPT_FILTER;
    action->view->heap.is_in_stacks = false;
    show_filter(action->view);
}

static void edit_filter(struct view *view, uint32_t key)
{
    char *filter = view->heap.filter, typed[5] = "";
    size_t length = strlen(filter);
    if (key == KEY_CODE_ESCAPE)
        filter[0] = '\0';
    if (key == KEY_CODE_ESCAPE || key == KEY_CODE_ENTER)
        return;
    if (key == KEY_CODE_BACKSPACE) {
        while (length > 0 && ((uint8_t)filter[--length] & 0xc0) == 0x80)
            continue;
        filter[length] = '\0';
    } else if (key < KEY_CODE_LEFT && text_is_harmless(key)) {
        text_encode_code(key, typed);
        text_copy(filter + length, sizeof view->heap.filter - length, typed);
    }
    view->heap.prompt = PROMPT_FILTER;
    show_filter(view);
}

static void compare_moments(struct action *action, int64_t one_ns, int64_t other_ns)
{
    struct view *view = action->view;
    struct span span = {MIN(one_ns, other_ns), MAX(one_ns, other_ns)};
    struct span kept = history_span(&action->model->history), window = window_span(view);
    if (span.from_ns < kept.from_ns || span.to_ns > kept.to_ns || span_length_ns(span) == 0) {
        view_say(view, span.from_ns < kept.from_ns
                           ? "That mark is older than the history; a larger --history keeps more."
                       : span.to_ns > kept.to_ns ? "That mark's readings are a moment away."
                                                 : "No time lies between those marks.");
        return;
    }
    window_freeze(view, action->model);
    if (!span_contains(window, span))
        window_fit(view, action->model, span);
    view->cursor_ns = span.to_ns - 1;
    view->anchor_ns = NO_TIME;
    view->selected_time = span;
    view->heap.order = BY_CHANGE;
    view->heap.stack_key = 0;
}

static void act_between_marks(struct action *action)
{
    const struct machine *machine = model_machine(action->model);
    const int64_t *marks_ns = machine->marks_ns.items;
    size_t count = machine->marks_ns.count;
    if (count == 0) {
        view_say(action->view, "Set a mark with m, let the program work, and set another.");
    } else if (count <= 2) {
        compare_moments(action, marks_ns[0], count == 2 ? marks_ns[1] : action->model->span.to_ns);
    } else {
        action->view->heap.prompt = PROMPT_MARKS;
        action->view->heap.first_mark_ns = NO_TIME;
        view_say(action->view, "Type two marks' letters, A to %c; or Enter for the last two.",
                 'A' + (int)MIN(count - 1, MARK_NAMES - 1));
    }
}

/* Letters come round again, and then mean the latest. */
static void choose_mark(struct action *action, uint32_t key)
{
    struct heap_view *heap = &action->view->heap;
    const struct machine *machine = model_machine(action->model);
    const int64_t *marks_ns = machine->marks_ns.items;
    size_t count = machine->marks_ns.count, letter = (key | 0x20) - 'a';
    if (key == KEY_CODE_ENTER && count >= 2)
        compare_moments(action, marks_ns[count - 2], marks_ns[count - 1]);
    if (letter >= MIN(count, MARK_NAMES))
        return;
    int64_t mark_ns = marks_ns[letter + (count - 1 - letter) / MARK_NAMES * MARK_NAMES];
    if (heap->first_mark_ns != NO_TIME) {
        compare_moments(action, heap->first_mark_ns, mark_ns);
        return;
    }
    heap->prompt = PROMPT_MARKS;
    heap->first_mark_ns = mark_ns;
    view_say(action->view, "From %c to which mark?", 'A' + (int)letter);
}

static bool covers(struct area area, struct input input)
{
    return input.x >= area.x && input.x < area.x + area.width && input.y >= area.y &&
           input.y < area.y + area.height;
}

/* What happens on the timeline is left to the shared handling. */
static bool follow_mouse(struct action *action, struct input input)
{
    struct heap_view *heap = &action->view->heap;
    bool is_on_timeline = covers(action->view->layout.timeline, input);
    bool is_on_stacks = covers(heap->stacks.rows, input);
    const struct heap_list *list = is_on_stacks ? &heap->stacks : &heap->processes;
    if (input.key >= KEY_CODE_WHEEL_UP && !is_on_timeline) {
        move_by(action, input.key == KEY_CODE_WHEEL_UP ? -1 : 1);
        return true;
    }
    if (input.key == KEY_CODE_MOUSE_DOWN && covers(list->rows, input)) {
        struct heap_rows rows;
        selected_process(action);
        heap->is_in_stacks = is_on_stacks;
        heap_rows_build(&rows, action->view, action->model);
        select_row(action->view, &rows, (int64_t)list->first + input.y - list->rows.y);
        heap_rows_free(&rows);
    }
    return false;
}

bool heap_intercept(struct action *action, struct input input)
{
    unsigned prompt = action->view->heap.prompt;
    action->view->heap.prompt = PROMPT_NONE;
    if (input.key >= KEY_CODE_MOUSE_DOWN)
        return follow_mouse(action, input);
    if (prompt == PROMPT_FILTER)
        edit_filter(action->view, input.key);
    else if (prompt == PROMPT_MARKS)
        choose_mark(action, input.key);
    else if (prompt == PROMPT_SNAPSHOT && (input.key == 'y' || input.key == 'Y'))
        take_snapshot(action);
    return prompt != PROMPT_NONE;
}

/* clang-format off */
const struct binding heap_bindings[] = {
    {"Heap", "↑ ↓", "Select a process, or a stack.",
     {KEY_CODE_UP, 'k'}, {KEY_CODE_DOWN, 'j'}, act_move},
    {NULL, "PgUp PgDn", "Move by a page.",
     {KEY_CODE_PAGE_UP}, {KEY_CODE_PAGE_DOWN}, act_move_page},
    {NULL, "h", "Start or stop tracing the process's heap.", {0}, {'h'}, act_pt},
    {NULL, "H", "Windows: take a heap snapshot, which sets a mark.", {0}, {'H'}, act_snapshot},
    {NULL, "Enter", "Go down to the process's stacks.", {0}, {KEY_CODE_ENTER}, act_enter_stacks},
    {NULL, "Esc", "Drop the selection, leave the stacks, or drop the filter.",
     {0}, {KEY_CODE_ESCAPE, KEY_CODE_BACKSPACE}, act_leave},
    {NULL, "c", "Show the stacks as a call tree, or as a list.", {0}, {'c'}, act_tree},
    {NULL, "b", "See what grew between two marks, or since the only one.",
     {0}, {'b'}, act_between_marks},
    {NULL, "o", "Order by growth, change, size or name.", {'O'}, {'o'}, act_order},
    {NULL, "/", "Filter the processes by name or pid.", {0}, {'/'}, act_filter},
    {0},
};
/* clang-format on */
