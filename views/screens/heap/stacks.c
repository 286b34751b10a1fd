/* The selected process's call stacks, as a list or a tree, and the selected stack's frames. */
#include "decode/support/text.h"
#include "views/screens/heap/screen.h"
#include "views/text/heap_words.h"

#include <inttypes.h>

enum { COUNT_WIDTH = 8, SIDE_BY_SIDE_WIDTH = 150, FRAMES_WIDTH = 64 };

/* Zero for a column that has no room. */
struct stack_widths {
    int plot, change, blocks, rate;
};

static struct stack_widths choose_widths(const struct heap_view *view, int room)
{
    return (struct stack_widths){
        .plot = view->shows_tree || room < 70 ? 0 : CLAMP(room / 10, 8, 16),
        .change = room >= 90 || view->order == BY_CHANGE ? BYTES_WIDTH : 0,
        .blocks = room >= 96 ? COUNT_WIDTH : 0,
        .rate = room >= 112 ? COUNT_WIDTH : 0,
    };
}

static void draw_titles(const struct heap_view *view, struct pen pen, struct stack_widths widths)
{
    pen.x += 1 + widths.plot;
    pen_right(&pen, GROWTH_WIDTH, GREY, "growth");
    pen_right(&pen, widths.change, GREY, "change");
    pen_right(&pen, BYTES_WIDTH, GREY, "held");
    pen_right(&pen, widths.blocks, GREY, "blocks");
    pen_right(&pen, widths.rate, GREY, "alloc/s");
    pen_text(&pen, GREY,
             view->shows_tree ? "  callers above callees" : "  allocated in < called from");
}

static void draw_branches(struct pen *pen, const struct call_node *node)
{
    for (unsigned indent = 0; indent < node->indent; indent++) {
        bool is_open = node->open_forks >> indent % 64 & 1;
        bool is_own = node->starts_branch && indent + 1 == node->indent;
        pen_glyph(pen, GREY, is_own ? is_open ? U'├' : U'└' : is_open ? U'│' : ' ');
        pen->x++;
    }
}

static void draw_names(const struct frame *frame, struct pen *pen, const struct heap_growth *heap,
                       const struct call_node *node, unsigned style)
{
    uint32_t target = heap->target;
    struct call_stack calls;
    struct code_name name;
    char text[2 * TEXT_LIMIT_BYTES];
    if (frame->view->heap.shows_tree)
        call_stack_of(&frame->model->facts, target, node->sum.id, &calls);
    else
        brief_stack_of(&frame->model->facts, target, node->sum.id, &calls);
    draw_branches(pen, node);
    if (node->sum.outstanding.shape == SHAPE_TURNOVER && node->frame == 0)
        pen_text(pen, CYAN, TURNOVER_TAG);
    if (node->sum.kind == STACK_KIND_MAPPING && node->frame == 0)
        pen_text(pen, CYAN, MAPPING_TAG);
    if (node->frame >= calls.depth) {
        pen_left(pen, MIN(pen_text_width(calls.stand_in), pen_room(pen)), style, calls.stand_in);
        if (node->sum.id == STACK_UNTRACED) {
            pen_text(pen, GREY, " likely ");
            pen_left(pen, pen_room(pen), GREY, heap_words_untraced(heap).brief);
        }
        return;
    }
    call_stack_frame(&calls, node->frame, &name);
    call_stack_shorten_function(name.text);
    pen_left(pen, MIN(pen_text_width(name.text), pen_room(pen)), style, name.text);
    if (frame->view->heap.shows_tree)
        return;
    call_stack_describe(&calls, text, sizeof text);
    pen_left(pen, pen_room(pen), GREY, text + strlen(name.text));
}

static void draw_row(const struct frame *frame, struct pen pen, const struct heap_rows *rows,
                     size_t at, const struct growth *course)
{
    const struct heap_view *view = &frame->view->heap;
    const struct call_node *node = &rows->stacks.items[at];
    const struct trend *trend = &node->sum.outstanding;
    struct stack_widths widths = choose_widths(view, pen_room(&pen));
    bool is_untraced = node->sum.id == STACK_UNTRACED;
    bool is_selected = view->is_in_stacks && at == rows->stack_at;
    unsigned style = trend->bytes > 0 || trend->change_bytes != 0 ? PLAIN : GREY;
    struct byte_series series;
    growth_stack_series(course, rows->process, node->sum.id, &series);

    pen_glyph(&pen, BOLD, is_selected ? '>' : ' ');
    draw_plot(&pen, (struct plot){&series, course->samples->window, widths.plot, 0, 1,
                                  style_of_trend(trend), NULL});
    pen_right(&pen, GROWTH_WIDTH, trend->shape == SHAPE_STEADY ? YELLOW : style,
              heap_words_growth(trend->bytes_per_s).text);
    pen_right(&pen, widths.change, style, heap_words_change(trend).text);
    pen_right(&pen, BYTES_WIDTH, style,
              is_untraced ? "-" : format_bytes((uint64_t)trend->bytes).text);
    pen_right(&pen, widths.blocks, style,
              is_untraced                   ? "-"
              : node->sum.blocks < 10000000 ? format_word("%" PRIu64, node->sum.blocks).text
                                            : format_rate((double)node->sum.blocks).text);
    pen_right(&pen, widths.rate, style, format_rate(node->sum.allocations_per_s).text);
    pen.x += 2;
    draw_names(frame, &pen, &rows->process->heap, node, is_selected ? REVERSE | BOLD : style);
}

/* In the tree, the frames from the selected function outward. */
static void draw_frames(struct frame *frame, struct panel *panel, const struct heap_rows *rows)
{
    const struct call_node *node = &rows->stacks.items[rows->stack_at];
    struct call_stack calls;
    struct code_name name;
    if (node->sum.id == STACK_UNTRACED) {
        panel_title(panel, "Growth that no stack accounts for");
        panel_wrap(panel, 0, PLAIN, heap_words_untraced(&rows->process->heap).advice);
        return;
    }
    call_stack_of(&frame->model->facts, rows->process->heap.target, node->sum.id, &calls);
    size_t depth = call_stack_own_depth(&calls);
    panel_title(panel, "Frames, innermost first");
    if (depth == 0)
        panel_wrap(panel, 0, GREY,
                   node->sum.id == STACK_OTHERS ? "Stacks that found no room in a table."
                                                : "Memory for which no stack was recorded.");
    for (size_t i = node->frame; i < depth && panel_lines_left(panel) > 0; i++) {
        bool is_cut = panel_lines_left(panel) == 1 && i + 1 < depth;
        struct pen pen = panel_line(panel);
        char place[sizeof name.file + sizeof name.module + 16] = "";
        if (is_cut) {
            pen_print(&pen, GREY, "and %zu more", depth - i);
            break;
        }
        call_stack_frame(&calls, i, &name);
        if (name.file[0])
            text_append(place, sizeof place, "%s:%" PRIu32 "  ", name.file, name.line);
        text_append(place, sizeof place, "%s", name.has_function ? name.module : "");
        int place_width = MIN(pen_text_width(place), pen_room(&pen) / 2);
        pen_left(&pen,
                 CLAMP(pen_room(&pen) - place_width - 2, 0, MAX(pen_text_width(name.text), 30)),
                 i == node->frame ? BOLD : PLAIN, name.text);
        pen.x += 2;
        pen_left(&pen, pen_room(&pen), CYAN, place);
    }
}

static void explain_untraced(const struct frame *frame, struct panel *panel,
                             const struct process_growth *process)
{
    const char *refusal = fact_note(&frame->model->facts, NOTE_HEAP);
    if (process->pid == frame->view->heap.asked_pid && !process->has_ended) {
        panel_wrap(panel, 0, refusal ? RED | BOLD : GREY,
                   refusal ? refusal
                           : "Tracing was asked for. This time holds no reading of it yet.");
        return;
    }
    const struct fact *capture = fact_single(&frame->model->facts, FACT_CAPTURE, 0);
    const char *advice = "Not traced. h traces its allocations from now on, without a restart. "
                         "That needs root, and the cost is shown.";
    if (!frame->status->is_live || frame->status->file_name)
        advice = "Not traced. For call stacks, record with --collect heap.";
    else if (process->has_ended)
        advice = "Not traced, and it has ended.";
    else if (capture && capture->event.capture.system == SYSTEM_WINDOWS)
        advice = "Not traced. h traces its allocations from now on, without a restart; H takes a "
                 "heap snapshot. Both need an administrator.";
    panel_wrap(panel, 0, GREY, advice);
}

static void draw_list(struct frame *frame, struct panel *panel, const struct heap_rows *rows,
                      const struct growth *course)
{
    struct heap_view *view = &frame->view->heap;
    const struct process_growth *process = rows->process;
    char text[2 * TEXT_LIMIT_BYTES] = "";
    panel_title(panel, "Heap of %s %u%s", process_title(frame->model, process).text,
                (unsigned)process->pid,
                !process->heap.target ? ""
                : view->shows_tree    ? ": call tree"
                                      : ": call stacks");
    if (!process->heap.target) {
        explain_untraced(frame, panel, process);
        return;
    }
    heap_words_totals(process, text, sizeof text);
    if (panel_lines_left(panel) > 4 || rows->stacks.count == 0)
        panel_wrap(panel, 0, process->heap.is_approximate ? YELLOW : PLAIN, text);
    if (rows->stacks.count == 0)
        return;
    struct pen titles = panel_line(panel);
    draw_titles(view, titles, choose_widths(view, pen_room(&titles)));
    place_list(&view->stacks, panel, 0, rows->stack_at, rows->stacks.count);
    for (int line = 0; line < view->stacks.rows.height; line++)
        draw_row(frame, panel_line(panel), rows, view->stacks.first + (size_t)line, course);
}

void draw_stacks(struct frame *frame, struct area area, const struct heap_rows *rows,
                 const struct growth *course)
{
    bool is_wide = area.width >= SIDE_BY_SIDE_WIDTH;
    bool has_frames = rows->stacks.count > 0 &&
                      (is_wide || (frame->view->heap.is_in_stacks && area.height >= 10));
    int list_lines = MIN(area.height - area.height * 2 / 5, (int)MIN(rows->stacks.count, 99) + 5);
    struct panel panel = has_frames && is_wide
                             ? take_left(frame, &area, area.width - FRAMES_WIDTH)
                             : take_top(frame, &area, has_frames ? list_lines : area.height);
    draw_list(frame, &panel, rows, course);
    panel = take_top(frame, &area, area.height);
    if (has_frames)
        draw_frames(frame, &panel, rows);
}
