#include "decode/support/text.h"
#include "views/screens/frame/window.h"
#include "views/screens/heap/screen.h"

#include <ctype.h>

struct span heap_span(const struct view *view, const struct model *model, char *label, size_t size)
{
    struct span kept = history_span(&model->history), span = span_overlap(window_span(view), kept);
    const char *before = "the ", *after = " on screen";
    if (span_length_ns(view->selected_time) > 0) {
        span = span_overlap(view->selected_time, kept);
        after = " selected";
    } else if (view->cursor_ns != NO_TIME) {
        span = span_overlap(span, (struct span){0, view->cursor_ns + 1});
        after = " to the cursor";
    } else if (view->motion == MOTION_FOLLOWING || span_contains(span, kept)) {
        before = view->motion == MOTION_FOLLOWING ? "last " : "all ";
        after = "";
    }
    if (label) {
        label[0] = '\0';
        text_append(label, size, "%s%s%s", before, format_length(span_length_ns(span)).text, after);
    }
    return span;
}

static int change_order(const struct trend *a, const struct trend *b)
{
    return a->change_bytes != b->change_bytes ? ORDER(b->change_bytes, a->change_bytes)
                                              : trend_order(a, b);
}

static int size_order(const struct trend *a, const struct trend *b)
{
    return a->bytes != b->bytes ? ORDER(b->bytes, a->bytes) : trend_order(a, b);
}

/* Processes that tie keep the model's order. */
#define PROCESS_ORDER(name, expression)                                                            \
    static int name(const void *one, const void *other)                                            \
    {                                                                                              \
        const struct process_growth *a = *(const struct process_growth *const *)one;               \
        const struct process_growth *b = *(const struct process_growth *const *)other;             \
        int order = (expression);                                                                  \
        return order ? order : ORDER(a, b);                                                        \
    }
PROCESS_ORDER(process_by_change, change_order(growth_process_trend(a), growth_process_trend(b)))
PROCESS_ORDER(process_by_size, size_order(growth_process_trend(a), growth_process_trend(b)))
PROCESS_ORDER(process_by_name, strcmp(a->name, b->name))

#define STACK_ORDER(name, trend_order_function)                                                    \
    static int name(const void *one, const void *other)                                            \
    {                                                                                              \
        const struct stack_growth *a = one, *b = other;                                            \
        int order = trend_order_function(&a->outstanding, &b->outstanding);                        \
        return order ? order : ORDER(a->id, b->id);                                                \
    }
STACK_ORDER(stack_by_growth, trend_order)
STACK_ORDER(stack_by_change, change_order)
STACK_ORDER(stack_by_size, size_order)

static bool holds_text(const char *text, const char *part)
{
    for (;; text++) {
        size_t i = 0;
        while (part[i] && tolower((uint8_t)text[i]) == tolower((uint8_t)part[i]))
            i++;
        if (!part[i] || !*text)
            return !part[i];
    }
}

bool is_own_process(const struct model *model, const struct process_growth *process)
{
    const struct fact *own = fact_single(&model->facts, FACT_OWN_PROCESS, 0);
    return own && own->event.own.pid == process->pid;
}

const struct process_growth *prime_suspect(const struct model *model, const struct growth *growth)
{
    const struct process_growth *fastest = NULL;
    ARRAY_EACH (process, &growth->processes) {
        if (process->has_ended || process->is_earlier_trace || is_own_process(model, process))
            continue;
        const struct trend *trend = growth_process_trend(process);
        if (trend->shape == SHAPE_STEADY)
            return process;
        if (fastest
                ? trend->lasting_bytes_per_s > growth_process_trend(fastest)->lasting_bytes_per_s
                : trend->bytes_per_s > 0 || trend->lasting_bytes_per_s > 0)
            fastest = process;
    }
    return fastest;
}

bool is_suspicious(const struct process_growth *process)
{
    return process && (growth_process_trend(process)->shape == SHAPE_STEADY ||
                       growth_process_trend(process)->lasting_bytes_per_s > 0);
}

enum prominence prominence_in(const struct view *view, const struct process_growth *process)
{
    bool is_live = view->motion == MOTION_FOLLOWING || view->frozen_ns != NO_TIME;
    return is_live && process->has_ended && process->prominence != PROMINENCE_FIRST
               ? PROMINENCE_LAST
               : process->prominence;
}

void choose_process(struct heap_view *heap, const struct process_growth *process)
{
    if (heap->pid != process->pid || heap->target != process->heap.target)
        heap->stack_key = 0;
    heap->has_chosen_process = true;
    heap->pid = process->pid;
    heap->born_s = process->born_s;
    heap->target = process->heap.target;
}

/* The higher, the better it serves as the selected row. */
static int fitness(const struct heap_view *heap, const struct model *model,
                   const struct process_growth *process)
{
    if (heap->has_chosen_process && process->pid == heap->pid)
        return 4 + (process->heap.target && process->heap.target == heap->target
                        ? 2
                        : process->born_s == heap->born_s && !process->is_earlier_trace);
    if (process->prominence == PROMINENCE_FIRST)
        return 2 + !is_unknown(process->heap.outstanding.bytes_per_s);
    return !is_own_process(model, process);
}

static void list_stacks(struct heap_rows *rows, const struct heap_view *view,
                        const struct model *model)
{
    static int (*const orders[HEAP_ORDER_COUNT])(const void *, const void *) = {
        stack_by_growth, stack_by_change, stack_by_size, stack_by_growth};
    const struct heap_growth *heap = &rows->process->heap;
    if (view->shows_tree) {
        call_tree_build(&rows->stacks, &model->facts, heap, orders[view->order]);
    } else {
        ARRAY_EACH (stack, &heap->stacks)
            *ARRAY_PUSH(&rows->stacks) = (struct call_node){.sum = *stack, .path = stack->id};
        if (heap->untraced_cause != UNTRACED_NONE)
            *ARRAY_PUSH(&rows->stacks) =
                (struct call_node){.sum = heap->untraced, .path = STACK_UNTRACED};
        ARRAY_SORT(&rows->stacks, orders[view->order]);
    }
    for (size_t i = 0; i < rows->stacks.count; i++)
        if (rows->stacks.items[i].path == view->stack_key)
            rows->stack_at = i;
}

/* Within each prominence the order stays. */
static void order_by_prominence(struct heap_rows *rows, const struct view *view)
{
    size_t count = rows->processes.count;
    for (enum prominence place = PROMINENCE_FIRST; place <= PROMINENCE_LAST; place++) {
        for (size_t i = 0; i < count; i++) {
            const struct process_growth *process = rows->processes.items[i];
            if (prominence_in(view, process) == place)
                *ARRAY_PUSH(&rows->processes) = process;
        }
    }
    if (count > 0)
        ARRAY_REMOVE(&rows->processes, 0, count);
}

void heap_rows_build(struct heap_rows *rows, const struct view *view, struct model *model)
{
    static int (*const orders[HEAP_ORDER_COUNT])(const void *, const void *) = {
        NULL, process_by_change, process_by_size, process_by_name};
    const struct heap_view *heap = &view->heap;
    const struct growth *growth = model_growth(model, heap_span(view, model, NULL, 0));
    *rows = (struct heap_rows){.growth = growth};
    ARRAY_EACH (process, &growth->processes)
        if (holds_text(process->name, heap->filter) ||
            strcmp(format_word("%u", (unsigned)process->pid).text, heap->filter) == 0)
            *ARRAY_PUSH(&rows->processes) = process;
    if (orders[heap->order])
        ARRAY_SORT(&rows->processes, orders[heap->order]);
    order_by_prominence(rows, view);

    int best = -1;
    for (size_t i = 0; i < rows->processes.count; i++) {
        int fit = fitness(heap, model, rows->processes.items[i]);
        if (fit > best) {
            best = fit;
            rows->process_at = i;
            rows->process = rows->processes.items[i];
        }
    }
    if (rows->process)
        list_stacks(rows, heap, model);
}

void heap_rows_free(struct heap_rows *rows)
{
    ARRAY_FREE(&rows->processes);
    ARRAY_FREE(&rows->stacks);
}
