#include "views/screens/heap/headline.h"

#include "decode/support/text.h"
#include "views/model/heap/stacks.h"
#include "views/screens/heap/process.h"
#include "views/text/heap_words.h"

/* The stacks come fastest first, and naming them all at each frame would be slow. */
enum { WEIGHED_STACK_LIMIT = 256 };

/* Above this share of the growth, the rest is not worth a mention. */
#define WHOLE_SHARE 0.85

static void name_allocating_function(const struct growth *growth, uint32_t target, uint32_t id,
                                     struct code_name *name)
{
    struct call_stack calls;
    heap_stack_of(growth, target, id, &calls);
    call_stack_brief_frame(&calls, calls.own_from, name);
}

static uint64_t hash_allocating_function(const struct growth *growth, uint32_t target, uint32_t id)
{
    struct call_stack calls;
    heap_stack_of(growth, target, id, &calls);
    return calls.depth > 0 ? call_stack_at(&calls, calls.own_from)->name_hash
                           : hash_text(0, calls.stand_in);
}

/* Only where the line has room for it. */
static void point_to_source(struct frame *frame, const struct code_name *name)
{
    struct source_place place = symbol_place(name);
    int width =
        pen_text_width(frame->headline) + pen_text_width(" See .") + pen_text_width(place.text);
    if (place.text[0] && width <= MIN(frame->width - 2, (int)sizeof frame->headline / 2))
        text_append(frame->headline, sizeof frame->headline, " See %s.", place.text);
}

/* Stacks that grow in steps have little slope each, so they are summed first. */
static void weigh_function(const struct growth *growth, const struct process_growth *process,
                           const size_t *leaders, size_t count, struct culprit *culprit)
{
    const struct heap_growth *heap = &process->heap;
    struct byte_series sum = {0}, series;
    bool has_steady_part = heap->outstanding.shape == SHAPE_STEADY;
    for (size_t i = 0; i < count; i++) {
        if (&heap->stacks.items[leaders[i]] != culprit->stack)
            continue;
        growth_stack_series(growth, process, heap->stacks.items[i].id, &series);
        for (size_t at = 0; at < series.count; at++)
            series.bytes[at] = MIN(series.bytes[at] + sum.bytes[at], BYTES_LIMIT);
        sum = series;
        has_steady_part |= heap->stacks.items[i].outstanding.shape == SHAPE_STEADY;
        culprit->path_count++;
    }
    struct trend trend = culprit->path_count > 1 ? heap_trend_while_awake(growth, &sum)
                                                 : culprit->stack->outstanding;
    culprit->bytes_per_s = trend.bytes_per_s;
    culprit->is_steady = has_steady_part && trend.shape == SHAPE_STEADY;
}

/* One leak often comes by several call paths. The first stack of each function leads the others. */
static struct culprit fastest_function(const struct growth *growth,
                                       const struct process_growth *process)
{
    const struct heap_growth *heap = &process->heap;
    uint64_t hashes[WEIGHED_STACK_LIMIT];
    double sums_per_s[WEIGHED_STACK_LIMIT] = {0};
    size_t leaders[WEIGHED_STACK_LIMIT], count = 0, fastest = 0;
    for (; count < MIN(heap->stacks.count, WEIGHED_STACK_LIMIT); count++) {
        const struct stack_growth *stack = &heap->stacks.items[count];
        if (stack->outstanding.bytes_per_s <= 0 && stack->outstanding.change_bytes <= 0)
            break;
        bool is_turnover = stack->outstanding.shape == SHAPE_TURNOVER;
        hashes[count] = hash_with(hash_allocating_function(growth, heap->target, stack->id),
                                  stack->kind + is_turnover * STACK_KIND_COUNT);
        size_t leader = 0;
        while (hashes[leader] != hashes[count])
            leader++;
        leaders[count] = leader;
        sums_per_s[leader] += is_turnover ? 0 : stack->outstanding.bytes_per_s;
        fastest = sums_per_s[leader] > sums_per_s[fastest] ? leader : fastest;
    }
    if (count == 0 || heap->stacks.items[fastest].outstanding.shape == SHAPE_TURNOVER)
        return (struct culprit){0};
    struct culprit culprit = {CULPRIT_FUNCTION, .stack = &heap->stacks.items[fastest]};
    weigh_function(growth, process, leaders, count, &culprit);
    return culprit;
}

struct culprit heap_find_culprit(const struct growth *growth, const struct process_growth *process)
{
    const struct heap_growth *heap = &process->heap;
    const struct trend *untraced = &heap->untraced.outstanding;
    if (!heap->target || is_unknown(heap->outstanding.bytes_per_s))
        return (struct culprit){0};
    double all_per_s = 0;
    ARRAY_EACH (stack, &heap->stacks)
        if (stack->outstanding.shape != SHAPE_TURNOVER)
            all_per_s += MAX(stack->outstanding.bytes_per_s, 0);
    if (!heap->has_turnover)
        all_per_s = MAX(all_per_s, heap->outstanding.bytes_per_s);
    bool is_accounted = !is_unknown(untraced->bytes_per_s);
    if (is_accounted)
        all_per_s += untraced->bytes_per_s;
    else if (process->memory.bytes_per_s > 2 * all_per_s)
        return (struct culprit){0};

    struct culprit culprit = fastest_function(growth, process);
    if (is_accounted && untraced->bytes_per_s > all_per_s / 2)
        culprit = (struct culprit){CULPRIT_UNTRACED, .bytes_per_s = untraced->bytes_per_s,
                                   .is_steady = process->memory.shape == SHAPE_STEADY};
    else if (!(culprit.bytes_per_s > all_per_s / 2))
        culprit = (struct culprit){all_per_s > 0 ? CULPRIT_SPREAD : CULPRIT_NONE,
                                   .is_steady = heap->outstanding.shape == SHAPE_STEADY};
    culprit.all_bytes_per_s = all_per_s;
    return culprit;
}

static bool state_largest_change(struct frame *frame, const struct growth *growth,
                                 const struct process_growth *process)
{
    const struct heap_growth *heap = &process->heap;
    const struct stack_growth *largest = heap->untraced_cause ? &heap->untraced : NULL;
    struct code_name name;
    ARRAY_EACH (stack, &heap->stacks)
        if (stack->outstanding.shape != SHAPE_TURNOVER &&
            (!largest || stack->outstanding.change_bytes > largest->outstanding.change_bytes))
            largest = stack;
    if (!largest || largest->outstanding.change_bytes <= 0)
        return false;
    name_allocating_function(growth, heap->target, largest->id, &name);
    int64_t all_bytes = MAX(heap->outstanding.change_bytes, process->memory.change_bytes);
    text_append(frame->headline, sizeof frame->headline, "In %s, %.100s grew most%s: %s",
                process_title(frame->model, process).text,
                largest == &heap->untraced ? "untraced memory" : name.text,
                largest->outstanding.change_bytes > all_bytes / 2 || largest == &heap->untraced
                    ? ""
                    : " of the stacks",
                heap_words_change(&largest->outstanding).text);
    if (largest->outstanding.change_bytes <= all_bytes / 2)
        text_append(frame->headline, sizeof frame->headline, " of +%s",
                    format_bytes((uint64_t)all_bytes).text);
    text_append(frame->headline, sizeof frame->headline, ".");
    point_to_source(frame, &name);
    return true;
}

static bool state_culprit(struct frame *frame, const struct growth *growth,
                          const struct process_growth *process)
{
    struct culprit culprit = heap_find_culprit(growth, process);
    const char *grows = process->has_ended ? "grew" : "grows";
    struct word title = process_title(frame->model, process);
    char *text = frame->headline;
    size_t size = sizeof frame->headline;
    if (!culprit.is_steady)
        return false;
    frame->headline_is_alarm = true;
    if (culprit.kind != CULPRIT_FUNCTION) {
        text_append(text, size, "! %s %s steadily: %s, %s.", title.text, grows,
                    heap_words_growth(culprit.all_bytes_per_s).text,
                    process->heap.untraced_cause == UNTRACED_HIDDEN ? "and turnover hides the cause"
                    : culprit.kind == CULPRIT_UNTRACED ? "mostly outside the traced heap"
                    : process->heap.untraced_cause     ? "in several places, some untraced"
                                                       : "spread over several stacks");
        return true;
    }
    struct code_name name;
    name_allocating_function(growth, process->heap.target, culprit.stack->id, &name);
    text_append(text, size, "! In %s, %.100s %s steadily: %s", title.text, name.text, grows,
                heap_words_growth(culprit.bytes_per_s).text);
    if (culprit.bytes_per_s < WHOLE_SHARE * culprit.all_bytes_per_s)
        text_append(text, size, " of %s", heap_words_growth(culprit.all_bytes_per_s).text);
    if (culprit.path_count > 1)
        text_append(text, size, ", by %zu call paths", culprit.path_count);
    text_append(text, size, ".");
    point_to_source(frame, &name);
    return true;
}

static void state_suspect(struct frame *frame, const struct process_growth *suspect)
{
    const struct trend *trend = growth_process_trend(suspect);
    bool is_on_screen = trend->shape == SHAPE_STEADY;
    text_append(
        frame->headline, sizeof frame->headline, "! %s (%u) grows steadily: %s%s.",
        process_title(frame->model, suspect).text, (unsigned)suspect->pid,
        heap_words_growth(is_on_screen ? trend->bytes_per_s : trend->lasting_bytes_per_s).text,
        !is_on_screen                         ? " in the long run; - zooms out"
        : growth_is_in_shared_memory(suspect) ? ", in shared memory"
                                              : "");
    frame->headline_is_alarm = true;
}

void heap_state_headline(struct frame *frame, const struct growth *growth,
                         const struct process_growth *process, bool compares)
{
    if (process && process->heap.target) {
        compares |= is_unknown(process->heap.outstanding.bytes_per_s);
        if (compares ? state_largest_change(frame, growth, process)
                     : state_culprit(frame, growth, process))
            return;
    }
    const struct process_growth *suspect = process_prime_suspect(frame->model, growth);
    bool is_known = false;
    ARRAY_EACH (other, &growth->processes)
        is_known |= growth_process_trend(other)->shape != SHAPE_UNKNOWN;
    if (process_is_suspicious(suspect))
        state_suspect(frame, suspect);
    else
        text_copy(frame->headline, sizeof frame->headline,
                  is_known ? "No running process grows steadily." : "Growth needs three readings.");
}
