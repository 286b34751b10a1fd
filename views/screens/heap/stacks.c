#include "views/screens/heap/stacks.h"

#include "decode/support/text.h"
#include "views/screens/frame/focus.h"
#include "views/screens/heap/plot.h"
#include "views/screens/heap/process.h"
#include "views/text/heap_words.h"

#include <inttypes.h>

enum { COUNT_WIDTH = 8, SIDE_BY_SIDE_WIDTH = 150, FRAMES_WIDTH = 64 };
enum { SHORT_SUMMARY_WIDTH = 36, ADVICE_FROM_LINES = 8 };
enum { MATCHES = 1, DIFFERS };

static const struct call_node *node_at(const void *context, size_t item)
{
    return &((const struct stacks_panel *)context)->nodes.items[item];
}

static void calls_of(const struct stacks_panel *self, const struct call_node *node,
                     struct call_stack *calls)
{
    heap_stack_of(self->processes->growth, self->processes->selected.heap.target, node->sum.id,
                  calls);
}

static uint64_t key_of(const void *context, size_t item)
{
    return node_at(context, item)->path;
}

static unsigned depth_of(const void *context, size_t item)
{
    return node_at(context, item)->depth;
}

static bool frame_matches(const struct stacks_panel *self, const struct call_stack *calls,
                          size_t index, const char *filter)
{
    uint64_t name_hash = call_stack_at(calls, index)->name_hash;
    uint32_t verdict = id_map_get(self->verdicts, name_hash);
    if (!verdict) {
        struct code_name name;
        call_stack_frame(calls, index, &name);
        bool is_in_whole = text_contains_ignoring_case(name.text, filter);
        call_stack_brief_frame(calls, index, &name);
        verdict = is_in_whole || text_contains_ignoring_case(name.text, filter) ? MATCHES : DIFFERS;
        id_map_put(self->verdicts, name_hash, verdict);
    }
    return verdict == MATCHES;
}

/* A node of the tree by its own function, and a whole stack by any. */
static bool matches(const void *context, size_t item, const char *filter)
{
    const struct stacks_panel *self = context;
    const struct call_node *node = node_at(self, item);
    struct call_stack calls;
    uint32_t verdict = self->shows_tree ? id_map_get(self->verdicts, node->name_hash) : 0;
    if (verdict)
        return verdict == MATCHES;
    calls_of(self, node, &calls);
    if (calls.depth == 0)
        return text_contains_ignoring_case(calls.stand_in, filter);
    size_t end = self->shows_tree ? node->frame + 1 : calls.own_to;
    for (size_t i = node->frame; i < end; i++)
        if (frame_matches(self, &calls, i, filter))
            return true;
    return false;
}

static bool is_blank(const void *context, size_t column, size_t item)
{
    const struct stack_growth *stack = &node_at(context, item)->sum;
    switch (column) {
    case STACK_GROWTH: return is_unknown(stack->outstanding.bytes_per_s);
    case STACK_CHANGE: return stack->outstanding.sample_count < 2;
    case STACK_RATE: return is_unknown(stack->allocations_per_s);
    default: return stack->id == STACK_UNTRACED;
    }
}

static int compare(const void *context, size_t column, size_t one, size_t other)
{
    const struct stack_growth *a = &node_at(context, one)->sum, *b = &node_at(context, other)->sum;
    switch (column) {
    case STACK_CHANGE: return heap_order_by_change(&a->outstanding, &b->outstanding);
    case STACK_SIZE: return heap_order_by_size(&a->outstanding, &b->outstanding);
    case STACK_BLOCKS: return ORDER(b->blocks, a->blocks);
    default: return ORDER(b->allocations_per_s, a->allocations_per_s);
    }
}

static int fastest_first(const void *one, const void *other)
{
    const struct stack_growth *a = one, *b = other;
    int order = trend_order(&a->outstanding, &b->outstanding);
    return order ? order : ORDER(a->id, b->id);
}

static void build_nodes(struct stacks_panel *self)
{
    const struct heap_growth *heap = &self->processes->selected.heap;
    if (self->shows_tree) {
        call_tree_build(&self->nodes, self->processes->growth, heap, fastest_first);
        return;
    }
    self->nodes.count = 0;
    ARRAY_EACH (stack, &heap->stacks)
        *ARRAY_PUSH(&self->nodes) = (struct call_node){.sum = *stack, .path = stack->id};
    if (heap->untraced_cause != UNTRACED_NONE)
        *ARRAY_PUSH(&self->nodes) =
            (struct call_node){.sum = heap->untraced, .path = STACK_UNTRACED};
    ARRAY_SORT(&self->nodes, fastest_first);
}

void stacks_fill(const struct frame *frame, struct stacks_panel *self,
                 const struct process_list *processes)
{
    const struct model *model = frame->model;
    struct span span = processes->growth->samples->window;
    uint64_t owner =
        hash_with(hash_with(0, processes->selected.pid), processes->selected.heap.target);
    const uint64_t inputs[] = {self->shows_tree, model->history.version, model->facts_version,
                               (uint64_t)span.from_ns, (uint64_t)span.to_ns};
    uint64_t version = owner;
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        version = hash_with(version, inputs[i]);
    self->processes = processes;
    if (owner != self->owner) {
        list_rewind(&self->list);
        list_drop_filter(&self->list);
    }
    if (version != self->version)
        build_nodes(self);
    self->owner = owner;
    self->version = version;
    struct id_map verdicts = {0};
    self->verdicts = &verdicts;
    list_fill(&self->list,
              &(struct list_items){self, self->nodes.count, version, key_of, matches, compare,
                                   STACK_GROWTH, .depth = self->shows_tree ? depth_of : NULL,
                                   .is_blank = is_blank});
    self->verdicts = NULL;
    id_map_free(&verdicts);
}

bool stacks_have_focus(const struct frame *frame, const struct stacks_panel *self)
{
    return (frame->focus == &self->list || frame->focus == &self->frames.list) &&
           self->processes->selected.heap.target;
}

const struct call_node *stacks_selected(const struct stacks_panel *self)
{
    return self->list.rows.count > 0 ? node_at(self, list_item(&self->list)) : NULL;
}

static void draw_fitted(struct pen *pen, unsigned style, const char *text)
{
    pen_left(pen, MIN(pen_text_width(text), pen_room(pen)), style, text);
}

static void draw_function(struct pen *pen, const struct call_stack *calls, size_t index,
                          unsigned style)
{
    struct code_name name;
    call_stack_brief_frame(calls, index, &name);
    draw_fitted(pen, call_stack_is_own(calls, index) ? style : GREY, name.text);
    if (name.is_inlined && pen_text_width("  " INLINED_TAG) <= pen_room(pen))
        pen_text(pen, GREY, "  " INLINED_TAG);
}

/* The line of source comes last. The callers give way to it, unless they are few. */
static void draw_summary(struct pen *pen, const struct call_stack *calls, unsigned style)
{
    struct code_name name;
    char text[2 * TEXT_LIMIT_BYTES];
    call_stack_brief_frame(calls, calls->own_from, &name);
    call_stack_describe(calls, text, sizeof text);
    struct source_place place = symbol_place(&name);
    int right = pen->right, place_width = pen_text_width(place.text) + 2;
    int least_width = pen_text_width(text);
    if (least_width > SHORT_SUMMARY_WIDTH)
        least_width = MIN(least_width, pen_text_width(name.text) + pen_text_width(" < …"));
    bool has_place = place.text[0] && least_width + place_width <= pen_room(pen);
    pen->right -= has_place ? place_width : 0;
    draw_fitted(pen, style, name.text);
    draw_fitted(pen, GREY, text + strlen(name.text));
    pen->right = right;
    if (has_place)
        pen_print(pen, CYAN, "  %s", place.text);
}

static void draw_names(const struct stacks_panel *self, struct pen *pen,
                       const struct call_node *node, unsigned style)
{
    struct call_stack calls;
    calls_of(self, node, &calls);
    if (node->sum.outstanding.shape == SHAPE_TURNOVER && node->frame == 0)
        pen_text(pen, CYAN, TURNOVER_TAG);
    if (node->sum.kind == STACK_KIND_MAPPING && node->frame == 0)
        pen_text(pen, CYAN, MAPPING_TAG);
    if (self->shows_tree && node->frame < calls.depth)
        draw_function(pen, &calls, node->frame, style);
    else
        draw_summary(pen, &calls, style);
    if (node->sum.id == STACK_UNTRACED) {
        pen_text(pen, GREY, " likely ");
        draw_fitted(pen, GREY, heap_words_untraced(&self->processes->selected.heap).brief);
    }
}

static void draw_stack(const struct stacks_panel *self, struct list_line *line)
{
    const struct growth *course = self->processes->course;
    const struct call_node *node = node_at(self, line->item);
    const struct trend *trend = &node->sum.outstanding;
    bool is_untraced = node->sum.id == STACK_UNTRACED;
    unsigned style = trend->bytes > 0 || trend->change_bytes != 0 ? PLAIN : GREY;
    struct byte_series series;
    growth_stack_series(course, &self->processes->selected, node->sum.id, &series);

    struct pen pen = list_cell_pen(line);
    plot_draw(&pen, (struct plot){&series, course->samples->window, pen_room(&pen), 0, 1,
                                  plot_style(trend), NULL});
    list_cell(line, trend->shape == SHAPE_STEADY ? YELLOW : style,
              heap_words_growth(trend->bytes_per_s).text);
    list_cell(line, style, heap_words_change(trend).text);
    list_cell(line, style, is_untraced ? "-" : format_bytes((uint64_t)trend->bytes).text);
    list_cell(line, style,
              is_untraced                   ? "-"
              : node->sum.blocks < 10000000 ? format_word("%" PRIu64, node->sum.blocks).text
                                            : format_rate((double)node->sum.blocks).text);
    list_cell(line, style, format_rate(node->sum.allocations_per_s).text);
    pen = list_cell_pen(line);
    if (self->shows_tree)
        list_draw_forks(line, &pen);
    draw_names(self, &pen, node, style);
}

static void explain_untraced(const struct frame *frame, struct panel *panel,
                             const struct stacks_panel *self)
{
    const struct process_growth *process = &self->processes->selected;
    const char *refusal = fact_note(&frame->model->facts, NOTE_HEAP);
    if (process->pid == self->asked_pid && !process->has_ended) {
        panel_wrap(panel, 0, refusal ? RED | BOLD : GREY,
                   refusal ? refusal
                           : "Tracing was asked for. This time holds no reading of it yet.");
        return;
    }
    const struct fact *capture = fact_single(&frame->model->facts, FACT_CAPTURE, 0);
    const char *advice = "Not traced. h traces its allocations from now on, without a restart. "
                         "That needs root, and the cost is shown.";
    if (!view_is_watching(frame->status))
        advice = "Not traced. For call stacks, record with --collect heap.";
    else if (process->has_ended)
        advice = "Not traced, and it has ended.";
    else if (capture && capture->event.capture.system == SYSTEM_WINDOWS)
        advice = "Not traced. h traces its allocations from now on, without a restart; H takes a "
                 "heap snapshot. Both need an administrator.";
    panel_wrap(panel, 0, GREY, advice);
}

static void draw_stacks(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct stacks_panel *self = context;
    const struct process_growth *process = &self->processes->selected;
    char title[128] = "";
    text_append(title, sizeof title, "Heap of %s %u", process_title(frame->model, process).text,
                (unsigned)process->pid);
    if (!process->heap.target) {
        panel_title(panel, "%s", title);
        explain_untraced(frame, panel, self);
        return;
    }
    text_append(title, sizeof title, self->shows_tree ? ": call tree" : ": call stacks");
    LIST_EACH_LINE (line, &self->list, panel->grid)
        draw_stack(self, &line);
    list_draw(&self->list, panel, title, "");
    panel->line = 1;
    panel_wrap(panel, 0, process->heap.is_approximate ? YELLOW : PLAIN, self->totals);
}

static void place_stacks(struct view *view, const struct frame *frame, struct stacks_panel *self,
                         struct area area)
{
    int room = area.width - 2;
    bool has_change = room >= 90 || list_is_sorted_by(&self->list, STACK_CHANGE);
    bool has_blocks = room >= 96, has_rate = room >= 112;
    const struct list_column columns[] = {
        [STACK_PLOT] = {"", self->shows_tree || room < 70 ? 0 : CLAMP(room / 10, 8, 16),
                        .kind = LIST_CHART},
        [STACK_GROWTH] = {"growth", GROWTH_WIDTH, .order = "growth"},
        [STACK_CHANGE] = {"change", has_change ? BYTES_WIDTH : 0, .order = "change"},
        [STACK_SIZE] = {"held", BYTES_WIDTH, .order = "size"},
        [STACK_BLOCKS] = {"blocks", has_blocks * COUNT_WIDTH,
                          .order = has_blocks ? "blocks" : NULL},
        [STACK_RATE] = {"alloc/s", has_rate * COUNT_WIDTH,
                        .order = has_rate ? "allocations" : NULL},
        [STACK_NAMES] = {self->shows_tree ? "callers above callees" : "allocated in < called from",
                         LIST_REST, LIST_LEFT, .gap = 2},
    };
    view_place(view, area, draw_stacks, self);
    if (!self->processes->selected.heap.target)
        return;
    self->totals[0] = '\0';
    if (area.height > 5 || self->nodes.count == 0)
        heap_words_totals(&self->processes->selected, self->totals, sizeof self->totals);
    int lead_lines = self->totals[0] ? panel_wrapped_lines(area.width, 0, self->totals) : 0;
    list_place(&self->list, area, lead_lines, columns, COUNT_OF(columns));
    focus_offer(view, frame, &self->list);
}

static void draw_untraced(const struct frame *frame, struct panel *panel, const void *heap)
{
    (void)frame;
    panel_title(panel, "Growth that no stack accounts for");
    panel_wrap(panel, 0, PLAIN, heap_words_untraced(heap).advice);
}

/* In the tree, the frames from the selected function outward. */
static void place_frames(struct view *view, const struct frame *frame, struct stacks_panel *self,
                         struct area area)
{
    const struct call_node *node = stacks_selected(self);
    struct frames_panel *frames = &self->frames;
    if (node->sum.id == STACK_UNTRACED) {
        view_place(view, area, draw_untraced, &self->processes->selected.heap);
        return;
    }
    calls_of(self, node, &frames->calls);
    frames->first = node->frame;
    frames->marked = self->shows_tree ? node->frame : frames->calls.own_from;
    frames->nothing = node->sum.id == STACK_OTHERS ? "Stacks that found no room in a table."
                                                   : "Memory for which no stack was recorded.";
    frames_place(view, frame, frames, hash_with(self->owner, node->path), area);
}

static void draw_advice(const struct frame *frame, struct panel *panel, const void *advice)
{
    struct pen pen = panel_line(panel);
    (void)frame;
    draw_fitted(&pen, GREY, advice);
}

void stacks_place(struct view *view, const struct frame *frame, struct stacks_panel *self,
                  struct area area)
{
    const char *advice =
        heap_words_naming_advice(self->processes->growth, &self->processes->selected.heap);
    bool is_wide = area.width >= SIDE_BY_SIDE_WIDTH;
    bool has_frames =
        stacks_selected(self) && (is_wide || (stacks_have_focus(frame, self) && area.height >= 10));
    int frames_width = MAX(FRAMES_WIDTH, area.width * 2 / 5);
    if (advice && !frame->status->download.name[0] && area.height >= ADVICE_FROM_LINES)
        view_place(view, area_take_bottom(&area, 1), draw_advice, advice);
    int list_lines =
        MIN(area.height - area.height * 2 / 5, (int)MIN(self->list.rows.count, 99) + 5);
    self->list.keeps_cursor = has_frames;
    place_stacks(view, frame, self,
                 !has_frames ? area
                 : is_wide   ? view_take_left(view, &area, area.width - frames_width)
                             : area_take_top(&area, list_lines));
    if (has_frames)
        place_frames(view, frame, self, area);
}

void stacks_free(struct stacks_panel *self)
{
    list_free(&self->list);
    list_free(&self->frames.list);
    ARRAY_FREE(&self->nodes);
}
