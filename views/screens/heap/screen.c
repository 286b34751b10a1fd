/* The Heap screen: processes by the growth of their memory, and the selected one's call stacks. */
#include "views/screens/heap/screen.h"

#include "decode/support/text.h"
#include "views/screens/frame/window.h"
#include "views/text/heap_words.h"

enum { PID_WIDTH = 8, STATE_WIDTH = 8, LIST_FRAME_LINES = 3, CHART_FROM_LINES = 25 };
enum { ADVICE_LINES = 3, REFUSAL_LINES = 5 }; /* under the list, with their title */

/* Zero for a column that has no room. */
struct process_widths {
    int name, timeline, change, size, shared, data, shape, state;
};

static bool is_of_linux(const struct frame *frame)
{
    const struct fact *capture = fact_single(&frame->model->facts, FACT_CAPTURE, 0);
    return capture && capture->event.capture.system == SYSTEM_LINUX;
}

static struct process_widths choose_widths(const struct frame *frame, int width)
{
    bool ranks_change = frame->view->heap.order == BY_CHANGE;
    struct process_widths widths = {
        .name = CLAMP(width / 6, 10, 26),
        .change = width >= 110 || ranks_change ? BYTES_WIDTH : 0,
        .size = width >= 56 ? BYTES_WIDTH : 0,
        .shared = width >= 120 && is_of_linux(frame) ? BYTES_WIDTH : 0,
        .data = width >= 150 && is_of_linux(frame) ? BYTES_WIDTH : 0,
        .shape = width >= 70 + (ranks_change ? 20 : 0) ? SHAPE_WIDTH : 0,
        .state = width >= 90 + (ranks_change ? 10 : 0) ? STATE_WIDTH : 0,
    };
    widths.timeline =
        MAX(width - 3 - widths.name - PID_WIDTH - 1 - GROWTH_WIDTH - widths.change - widths.size -
                widths.shared - widths.data - widths.shape - widths.state,
            1);
    return widths;
}

static bool lists_private_memory(const struct heap_rows *rows)
{
    ARRAY_EACH (process, &rows->processes)
        if ((*process)->memory.sample_count > 0)
            return true;
    return rows->processes.count == 0;
}

static const char *tracing_state(const struct process_growth *process)
{
    if (!process->heap.target)
        return "";
    return process->heap.state == HEAP_STOPPED ? "stopped" : "traced";
}

static void draw_titles(const struct frame *frame, struct pen pen, struct process_widths widths,
                        bool is_private)
{
    draw_ruler(frame, timeline_pen(frame, pen));
    pen.x++;
    pen_left(&pen, widths.name, GREY, "process");
    pen_right(&pen, PID_WIDTH, GREY, "pid");
    pen.x += 1 + widths.timeline;
    pen_right(&pen, GROWTH_WIDTH, GREY, "growth");
    pen_right(&pen, widths.change, GREY, "change");
    pen_right(&pen, widths.size, GREY,
              !is_private          ? "held"
              : is_of_linux(frame) ? "memory"
                                   : "private");
    pen_right(&pen, widths.shared, GREY, "shared");
    pen_right(&pen, widths.data, GREY, "data");
    pen_left(&pen, widths.shape, GREY, "  shape");
    pen_left(&pen, widths.state, GREY, " heap");
}

static void draw_process(const struct frame *frame, struct pen pen, struct process_widths widths,
                         const struct process_growth *process, const struct growth *course,
                         bool is_private, bool is_selected)
{
    const struct trend *trend = growth_process_trend(process);
    unsigned style = process->has_ended || trend->shape == SHAPE_FLAT ? GREY : PLAIN;
    unsigned selected = frame->view->heap.is_in_stacks ? BOLD : REVERSE | BOLD;
    struct byte_series series;
    growth_process_series(course, process, &series);

    pen_glyph(&pen, BOLD, is_selected ? '>' : ' ');
    pen_left(&pen, widths.name,
             is_selected          ? selected
             : process->has_ended ? GREY
                                  : PLAIN,
             process_title(frame->model, process).text);
    pen_right(&pen, PID_WIDTH, is_selected ? selected : GREY,
              format_word("%u", (unsigned)process->pid).text);
    pen.x++;
    draw_plot(&pen, (struct plot){&series, window_span(frame->view), widths.timeline, 0, 1,
                                  style_of_trend(trend), frame});
    pen_right(&pen, GROWTH_WIDTH, style, heap_words_growth(trend->bytes_per_s).text);
    pen_right(&pen, widths.change, style, heap_words_change(trend).text);
    pen_right(&pen, widths.size, style, format_process_size(process, is_private).text);
    pen_right(&pen, widths.shared,
              growth_is_in_shared_memory(process) ? style_of_trend(trend) : style,
              process->shared_memory.sample_count > 0
                  ? format_bytes((uint64_t)process->shared_memory.bytes).text
                  : "-");
    pen_right(&pen, widths.data, style,
              process->data_bytes ? format_bytes(process->data_bytes).text : "-");
    pen_left(
        &pen, widths.shape, process->has_ended ? GREY : style_of_trend(trend),
        format_word("  %s", process->has_ended ? "ended" : trend_shape_name(trend->shape)).text);
    pen_left(&pen, widths.state, CYAN, format_word(" %s", tracing_state(process)).text);
}

static void draw_processes(struct frame *frame, struct panel *panel, struct process_widths widths,
                           const struct heap_rows *rows, const struct growth *course)
{
    static const char *const orders[] = {"growth", "change", "size", "name"};
    struct heap_view *view = &frame->view->heap;
    struct area *timeline = &frame->view->layout.timeline;
    bool is_private = lists_private_memory(rows);
    size_t count = 0, ended = 0;
    ARRAY_EACH (process, &rows->processes) {
        count += !(*process)->is_earlier_trace;
        ended += !(*process)->is_earlier_trace && (*process)->has_ended;
    }
    panel_title(panel, "%s: %zu process%s%s%s%s%s by %s",
                !is_private          ? "Live heap"
                : is_of_linux(frame) ? "Process memory, not live heap"
                                     : "Private memory, not live heap",
                count, count == 1 ? "" : "es", view->filter[0] ? " like '" : "", view->filter,
                view->filter[0] ? "'" : "", ended ? format_word(" (%zu ended)", ended).text : "",
                orders[view->order]);
    timeline->y = panel->area.y + panel->line;
    draw_titles(frame, panel_line(panel), widths, is_private);
    place_list(&view->processes, panel, 1, rows->process_at, rows->processes.count);
    for (size_t at = view->processes.first;
         at < view->processes.first + (size_t)view->processes.rows.height; at++)
        draw_process(frame, panel_line(panel), widths, rows->processes.items[at], course,
                     is_private, at == rows->process_at);
    if (rows->processes.count == 0)
        panel_wrap(panel, 1, GREY,
                   view->filter[0] ? "No process has that name; Esc drops the filter."
                                   : "No memory was read in this time.");
    else
        draw_markers(frame, timeline_pen(frame, panel_line(panel)));
    timeline->height = panel->area.y + MIN(panel->line, panel->area.height) - timeline->y;
}

/* The selected stack or process, on the same time axis. */
static void draw_chart(struct frame *frame, struct panel *panel, const struct heap_rows *rows,
                       const struct growth *course)
{
    const struct process_growth *process = rows->process;
    const struct heap_view *view = &frame->view->heap;
    const struct trend *trend = growth_process_trend(process);
    const char *what = trend != &process->memory             ? "outstanding heap"
                       : growth_is_in_shared_memory(process) ? "memory, growing in its shared part"
                       : process->shared_memory.bytes > 0    ? "private and shared memory"
                                                             : "private memory";
    struct area *timeline = &frame->view->layout.timeline;
    struct byte_series series;
    double low_bytes, high_bytes;
    growth_process_series(course, process, &series);
    if (view->is_in_stacks && rows->stacks.count > 0) {
        const struct stack_growth *stack = &rows->stacks.items[rows->stack_at].sum;
        bool is_untraced = stack->id == STACK_UNTRACED, is_whole = view->shows_tree && !is_untraced;
        what = is_untraced ? "untraced memory, above its lowest"
               : is_whole  ? "outstanding heap"
                           : "held by the selected stack";
        trend = is_whole ? &process->heap.outstanding : &stack->outstanding;
        growth_stack_series(course, process, is_whole ? VALUE_TOTAL : stack->id, &series);
    }
    struct plot plot = {&series, window_span(frame->view), timeline->width,
                        0,       panel->area.height - 1,   style_of_trend(trend),
                        frame};
    plot_range(plot, &low_bytes, &high_bytes);
    panel_title(panel, "%s: %s", process_title(frame->model, process).text, what);
    for (plot.row = plot.height; plot.row-- > 0;) {
        struct pen label = panel_line(panel), pen = timeline_pen(frame, label);
        if (plot.row == 0 ? low_bytes >= 0 : plot.row == plot.height - 1 && high_bytes > low_bytes)
            pen_right(&label, timeline->x - 1 - label.x, GREY,
                      format_bytes(to_count(plot.row ? high_bytes : low_bytes)).text);
        draw_plot(&pen, plot);
    }
    timeline->height = panel->area.y + panel->area.height - timeline->y;
}

static int count_list_lines(const struct heap_view *view, const struct heap_rows *rows, int lines)
{
    int wanted = (int)MIN(MAX(rows->processes.count, 1), (size_t)lines) + LIST_FRAME_LINES;
    if (!rows->process || lines < 9)
        return view->is_in_stacks && rows->process ? 0 : lines;
    if (view->is_in_stacks)
        return MIN(wanted, LIST_FRAME_LINES + MAX(lines / 12, 1));
    int note_lines = rows->process->pid == view->asked_pid ? REFUSAL_LINES : ADVICE_LINES;
    return MIN(wanted, lines - (rows->process->heap.target ? lines / 2 : note_lines));
}

static void draw_heap(struct frame *frame, struct area area)
{
    struct view *view = frame->view;
    const char *reason = timeline_unavailable(frame, growth_unavailable(&frame->model->facts));
    view->heap.processes.rows = view->heap.stacks.rows = (struct area){0};
    view->layout.all_y = view->layout.platform_y = -1;
    if (reason) {
        draw_nothing(frame, area, "Memory", reason);
        return;
    }
    struct process_widths widths = choose_widths(frame, area.width);
    struct heap_rows rows;
    window_place(view, frame->model, widths.timeline);
    view->layout.timeline.x = area.x + 2 + widths.name + PID_WIDTH + 1;
    heap_span(view, frame->model, frame->figures_label, sizeof frame->figures_label);
    const struct growth *course = model_growth(
        frame->model, span_overlap(window_span(view), history_span(&frame->model->history)));
    heap_rows_build(&rows, view, frame->model);
    view->heap.is_in_stacks &= rows.process && rows.process->heap.target;
    state_growth(frame, &rows);

    int chart_lines = rows.process && area.height >= CHART_FROM_LINES ? area.height / 5 : 0;
    struct panel panel =
        take_top(frame, &area, count_list_lines(&view->heap, &rows, area.height - chart_lines));
    if (panel.area.height > 0)
        draw_processes(frame, &panel, widths, &rows, course);
    panel = take_top(frame, &area, chart_lines);
    if (chart_lines > 0)
        draw_chart(frame, &panel, &rows, course);
    if (rows.process && area.height > 0)
        draw_stacks(frame, area, &rows, course);
    heap_rows_free(&rows);
}

static const struct term terms[] = {
    {"Memory", "memory",
     "Linux: what a process has resident, private or shared, without mapped files and without what "
     "tracing takes. It is not live heap: an allocator keeps much of what was freed."},
    {NULL, "private", "Windows: its private commit, which is not live heap either."},
    {NULL, "shared", "Linux: the part that is in shared mappings, shm segments and tmpfs."},
    {NULL, "data", "Linux: its private address space, touched or not."},
    {NULL, "growth",
     "The median slope between all pairs of readings, which one jump does not move. In the call "
     "tree it is the sum over the stacks."},
    {NULL, "change", "The last reading less the first."},
    {NULL, "steady",
     "It grew throughout, by more than a few pages, and still does: the mark of a leak."},
    {NULL, "plateau",
     "It grew and stopped, as a cache does. \"rising\" has only begun to grow, or grown little."},
    {NULL, "sawtooth",
     "It rises and drops again, as under a garbage collector; the drops may lie before the time on "
     "screen."},
    {NULL, "held", "Bytes allocated since tracing began, and not yet freed."},
    {NULL, "mapping", "Memory that the program maps itself. Only its resident part counts."},
    {NULL, "turnover", "A stack's new blocks may only replace ones from before tracing began."},
    {NULL, "untraced", "Growth of the process that no traced stack accounts for."},
    {NULL, "▁▃▅▇", "Each sparkline runs from its own lowest to its own highest."},
    {0},
};

static const char *prompt_keys(const struct frame *frame)
{
    static const char *const keys[] = {[PROMPT_FILTER] = "Enter done|Esc cancel",
                                       [PROMPT_SNAPSHOT] = "y yes|n no",
                                       [PROMPT_MARKS] = "A-Z choose a mark|Esc cancel"};
    return keys[frame->view->heap.prompt];
}

const struct screen heap_screen = {
    .name = "Heap",
    .draw = draw_heap,
    .keys = "h trace|Enter stacks|c tree|o order|/ filter|b between marks",
    .prompt_keys = prompt_keys,
    .stands_alone = true,
    .intercept = heap_intercept,
    .bindings = heap_bindings,
    .terms = terms,
};
