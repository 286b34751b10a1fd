#include "views/model/heap/growth.h"

#include "decode/support/text.h"
#include "views/model/heap/turnover.h"
#include "views/model/heap/untraced.h"

#include <math.h>

enum { FIRST_LIMIT = 3, RANKED_ENDED_LIMIT = 3 };

/* All zero when there is none. */
static struct event value_of(const struct event_list *values, uint32_t id)
{
    size_t low = 0;
    for (size_t high = values->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (values->items[middle].memory_value.id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low < values->count && values->items[low].memory_value.id == id ? values->items[low]
                                                                           : (struct event){0};
}

/* The history is cut where the series ends, so that a moment is judged alike then and later. */
static void add_history(const struct growth *growth, struct trend *trend,
                        const struct byte_series *series, struct byte_series *history)
{
    int64_t last_ns = series->times_ns[series->count - 1];
    size_t at = array_position(history->times_ns, history->count, sizeof(int64_t), last_ns);
    if (at == 0 || history->times_ns[0] >= series->times_ns[0])
        return;
    at = MIN(at, SERIES_LIMIT - 1);
    history->times_ns[at] = last_ns;
    history->bytes[at] = trend->bytes;
    history->count = at + 1;
    heap_take_out_suspensions(growth, history);
    trend_add_history(trend, history);
}

static struct trend program_trend(const struct growth *growth, struct memory_owner owner,
                                  const struct byte_series *series)
{
    struct trend trend = heap_trend_while_awake(growth, series);
    struct byte_series history;
    if (trend_needs_history(&trend)) {
        memory_series_of_program(growth->history, owner, &history);
        add_history(growth, &trend, series, &history);
    }
    return trend;
}

static struct trend value_trend(const struct growth *growth, uint32_t target, uint32_t id,
                                const struct byte_series *series)
{
    struct trend trend = heap_trend_while_awake(growth, series);
    struct byte_series history;
    if (trend_needs_history(&trend)) {
        memory_series_of_value(growth->history, target, id, &history);
        add_history(growth, &trend, series, &history);
    }
    return trend;
}

static struct process_growth unread_process(uint32_t pid)
{
    struct trend unknown = {.bytes_per_s = NAN};
    return (struct process_growth){
        .pid = pid,
        .memory = unknown,
        .private_memory = unknown,
        .shared_memory = unknown,
        .heap.untraced = {.id = STACK_UNTRACED, .outstanding = unknown, .allocations_per_s = NAN}};
}

static void name_process(struct process_growth *process, const struct fact_table *facts,
                         int64_t seen_ns)
{
    struct event key = event_make(FACT_PROCESS, 0, seen_ns);
    key.process.pid = process->pid;
    const struct fact *fact = fact_find_alive(facts, &key);
    text_copy(process->name, sizeof process->name, fact ? fact->text : "");
}

static bool has_shared_memory(const struct series_walk *walk)
{
    for (size_t i = 0; i < MIN(walk->target->samples.count, SERIES_LIMIT); i++) {
        const struct memory_sample *sample = &walk->target->samples.items[i];
        size_t after = walk->places[i];
        if (after > 0 && sample->points.items[after - 1].key == walk->key &&
            sample->details.items[after - 1].shared_bytes > 0)
            return true;
    }
    return false;
}

static void split_memory(const struct growth *growth, const struct series_walk *walk,
                         bool tells_shared, struct process_growth *process)
{
    const struct trend *whole = &process->memory;
    struct byte_series series;
    process->private_memory = *whole;
    if (!tells_shared)
        return;
    process->shared_memory = (struct trend){.bytes_per_s = is_unknown(whole->bytes_per_s) ? NAN : 0,
                                            .sample_count = whole->sample_count};
    if (!has_shared_memory(walk))
        return;
    memory_series_of_part(growth->samples, heap_owner_of(process), PART_PRIVATE, &series);
    process->private_memory = heap_trend_while_awake(growth, &series);
    memory_series_of_part(growth->samples, heap_owner_of(process), PART_SHARED, &series);
    process->shared_memory = heap_trend_while_awake(growth, &series);
}

static void add_processes(struct growth *growth, const struct sampled_target *target,
                          const struct target_values *now)
{
    for (struct series_walk walk = {.target = target}; memory_series_walk_on(&walk);) {
        struct process_growth *process = ARRAY_PUSH(&growth->processes);
        *process = unread_process((uint32_t)(walk.key >> 32));
        process->born_s = (uint32_t)walk.key;
        process->memory = program_trend(growth, heap_owner_of(process), &walk.series);
        split_memory(growth, &walk, now->sample.memory_sample.tells_shared, process);
        struct event value = value_of(&now->values, process->pid);
        process->has_ended = !value.kind || value.memory_value.born_s != process->born_s;
        process->data_bytes = process->has_ended ? 0 : value.memory_value.data_bytes;
        name_process(process, growth->facts, walk.series.times_ns[walk.series.count - 1]);
    }
}

static double rate_of(uint64_t first, uint64_t last, double length_s)
{
    return length_s > 0 && last >= first ? (double)(last - first) / length_s : NAN;
}

static int by_stack_growth(const void *one, const void *other)
{
    const struct stack_growth *a = one, *b = other;
    int order = trend_order(&a->outstanding, &b->outstanding);
    return order ? order : ORDER(a->id, b->id);
}

static void add_stack(const struct growth *growth, struct heap_growth *heap,
                      const struct sampled_target *target, const struct target_values *now,
                      uint32_t id, const struct byte_series *series, double length_s)
{
    struct event first = value_of(&target->first_values, id), last = value_of(&now->values, id);
    struct event key = event_make(FACT_HEAP_STACK, 0, 0);
    key.heap_stack.target = heap->target;
    key.heap_stack.id = id;
    const struct fact *fact = fact_find(growth->facts, &key);
    bool is_mapping = fact && fact->event.heap_stack.kind == STACK_KIND_MAPPING;
    struct stack_growth *stack = ARRAY_PUSH(&heap->stacks);
    *stack = (struct stack_growth){
        .id = id,
        .kind = is_mapping ? STACK_KIND_MAPPING : STACK_KIND_BLOCK,
        .outstanding = value_trend(growth, heap->target, id, series),
        .blocks = last.memory_value.blocks,
        .gained_blocks =
            last.memory_value.blocks - MIN(first.memory_value.blocks, last.memory_value.blocks),
        .allocations_per_s =
            rate_of(first.memory_value.allocations, last.memory_value.allocations, length_s)};
    if (is_mapping) {
        heap->mappings += stack->blocks;
        heap->mapped_bytes = MIN(heap->mapped_bytes + stack->outstanding.bytes, BYTES_LIMIT);
    }
}

/* Those that held something at any sample, and those that only allocated in between. */
static void add_stacks(const struct growth *growth, struct heap_growth *heap,
                       const struct sampled_target *target, const struct target_values *now,
                       double length_s)
{
    struct byte_series nothing;
    struct series_walk walk = {.target = target};
    memory_series_of_value(growth->samples, heap->target, VALUE_TOTAL, &nothing);
    memset(nothing.bytes, 0, sizeof nothing.bytes);
    bool has_more = memory_series_walk_on(&walk);
    for (size_t next = 0; has_more || next < now->values.count;) {
        int64_t held = has_more ? walk.key >> 32 : INT64_MAX;
        const struct event *value = next < now->values.count ? &now->values.items[next] : NULL;
        if (!value || held <= value->memory_value.id) {
            if (held >= STACK_NONE && held < STACK_UNTRACED)
                add_stack(growth, heap, target, now, (uint32_t)held, &walk.series, length_s);
            next += value && held == value->memory_value.id;
            has_more = memory_series_walk_on(&walk);
            continue;
        }
        uint32_t id = value->memory_value.id;
        if (id >= STACK_NONE && id < STACK_UNTRACED &&
            value->memory_value.allocations >
                value_of(&target->first_values, id).memory_value.allocations)
            add_stack(growth, heap, target, now, id, &nothing, length_s);
        next++;
    }
    ARRAY_SORT(&heap->stacks, by_stack_growth);
}

/* A cache may be emptied before the span and refilled in it. */
static uint64_t count_older_frees(const struct sampled_target *target,
                                  const struct target_values *now, uint32_t id)
{
    uint64_t frees = value_of(&now->values, id).memory_value.allocations;
    uint64_t earlier_frees = value_of(&target->first_values, id).memory_value.allocations;
    uint64_t replaced =
        MIN(earlier_frees, value_of(&target->first_values, VALUE_TOTAL).memory_value.blocks);
    return frees - MIN(replaced, frees);
}

static struct heap_growth heap_of(const struct growth *growth, const struct sampled_target *target,
                                  const struct target_values *now, const struct fact *fact)
{
    const struct event *first = &target->first_sample, *last = &now->sample;
    const char *remarks = strchr(fact->text, '\n');
    struct heap_growth heap = {
        .target = (uint32_t)target->target,
        .method = MIN(fact->event.heap_target.method, HEAP_METHOD_COUNT),
        .state = MIN(fact->event.heap_target.state, HEAP_ENDED),
        .sample_bytes = fact->event.heap_target.sample_bytes,
        .is_approximate = fact->event.heap_target.approximate,
        .remarks = remarks ? remarks + 1 : "",
    };
    /* A snapshot says what is held, and nothing of what came and went. */
    int64_t length_ns = heap_awake_ns(growth, last->memory_sample.taken_ns) -
                        heap_awake_ns(growth, first->memory_sample.taken_ns);
    double length_s = heap.method == HEAP_SNAPSHOTS ? 0 : (double)length_ns / NS_PER_S;
    struct event total = value_of(&now->values, VALUE_TOTAL);
    struct event reserved = value_of(&now->values, VALUE_RESERVED);
    struct byte_series series;
    memory_series_of_value(growth->samples, heap.target, VALUE_TOTAL, &series);
    heap.outstanding = value_trend(growth, heap.target, VALUE_TOTAL, &series);
    if (heap.state == HEAP_ENDED && series.count >= 2)
        heap.before_end_bytes = series.bytes[series.count - 2];
    heap.blocks = total.memory_value.blocks;
    for (uint32_t kind = 0; kind < STACK_KIND_COUNT; kind++)
        heap.older_frees[kind] = count_older_frees(target, now, VALUE_OLDER + kind);
    heap.reserved_bytes = reserved.memory_value.bytes;
    heap.heap_count = reserved.memory_value.blocks;
    heap.allocations_per_s =
        rate_of(value_of(&target->first_values, VALUE_TOTAL).memory_value.allocations,
                total.memory_value.allocations, length_s);
    heap.allocated_bytes_per_s = rate_of(first->memory_sample.allocated_bytes,
                                         last->memory_sample.allocated_bytes, length_s);
    /* The probes' cost is worked out once a second. */
    bool has_cost = heap.method == HEAP_UPROBES &&
                    last->memory_sample.taken_ns - fact->event.time_ns >= NS_PER_S;
    heap.cost_percent = has_cost ? last->memory_sample.cost_permille / 10.0 : NAN;
    add_stacks(growth, &heap, target, now, length_s);
    return heap;
}

/* The process that had the pid while its heap was traced. The first
 * `count` rows are by pid and then by birth. */
static struct process_growth *owner_of(struct growth *growth, size_t count, uint32_t pid,
                                       struct span traced)
{
    for (size_t i = count; i-- > 0;) {
        struct process_growth *process = &growth->processes.items[i];
        struct byte_series series;
        if (process->pid != pid || process->born_s > traced.to_ns / NS_PER_S)
            continue;
        growth_process_series(growth, process, &series);
        bool was_there = !process->has_ended ||
                         (series.count > 0 && series.times_ns[series.count - 1] >= traced.from_ns);
        return was_there ? process : NULL;
    }
    return NULL;
}

/* Without private memory, a later trace of the same pid and name stands for the process. */
static const struct process_growth *later_trace(const struct growth *growth, size_t process_count,
                                                const struct process_growth *process)
{
    for (const struct process_growth *other = growth->processes.items + process_count;
         other < process; other++)
        if (other->pid == process->pid && strcmp(other->name, process->name) == 0)
            return other;
    return NULL;
}

/* Now that its heap is known, the tracer's part of its memory is too. */
static void hold_against_process(const struct growth *growth, struct process_growth *process)
{
    struct byte_series series, history;
    struct stack_growth *untraced = &process->heap.untraced;
    *untraced = (struct stack_growth){STACK_UNTRACED, .outstanding.bytes_per_s = NAN,
                                      .allocations_per_s = NAN};
    if (process->memory.sample_count == 0)
        return;
    memory_series_of_program(growth->samples, heap_owner_of(process), &series);
    process->memory = program_trend(growth, heap_owner_of(process), &series);
    untraced_series(growth->samples, process, &series);
    untraced->outstanding = heap_trend_while_awake(growth, &series);
    if (is_unknown(untraced->outstanding.bytes_per_s))
        return;
    untraced_series(growth->history, process, &history);
    add_history(growth, &untraced->outstanding, &series, &history);
    untraced_judge(growth, process);
}

static void add_heap(struct growth *growth, size_t process_count,
                     const struct sampled_target *target, const struct target_values *now)
{
    struct event key = event_make(FACT_HEAP_TARGET, 0, 0);
    key.heap_target.id = (uint32_t)target->target;
    const struct fact *fact = fact_find(growth->facts, &key);
    if (!fact)
        return;
    struct span traced = {target->first_sample.memory_sample.taken_ns,
                          now->sample.memory_sample.taken_ns};
    uint32_t pid = fact->event.heap_target.pid;
    struct process_growth *process = owner_of(growth, process_count, pid, traced);
    if (!process || process->heap.target) {
        bool is_earlier = process != NULL;
        bool has_ended =
            fact->event.heap_target.state == HEAP_ENDED || (process && process->has_ended);
        process = ARRAY_PUSH(&growth->processes);
        *process = unread_process(pid);
        process->has_ended = has_ended;
        process->is_earlier_trace = is_earlier;
        name_process(process, growth->facts, traced.from_ns + span_length_ns(traced) / 2);
    }
    size_t name_length = strcspn(fact->text, "\n");
    if (name_length > 0 && (!process->name[0] || process->memory.sample_count == 0))
        text_copy(process->name, MIN(sizeof process->name, name_length + 1), fact->text);
    process->heap = heap_of(growth, target, now, fact);
    turnover_judge(growth, process, traced);
    hold_against_process(growth, process);
    if (process->heap.state != HEAP_ENDED && later_trace(growth, process_count, process))
        process->is_earlier_trace = true;
}

static int by_process_growth(const void *one, const void *other)
{
    const struct process_growth *a = one, *b = other;
    int order = trend_order(growth_process_trend(a), growth_process_trend(b));
    return order              ? order
           : a->pid != b->pid ? ORDER(a->pid, b->pid)
                              : ORDER(b->heap.target, a->heap.target);
}

/* Where the capture does not name it, it is waketop's own child. */
static bool is_command(const struct growth *growth, const struct process_growth *process)
{
    const struct fact *own = fact_single(growth->facts, FACT_OWN_PROCESS, 0);
    if (!own || own->event.own.command_pid)
        return own && own->event.own.command_pid == process->pid;
    struct event key = event_make(FACT_PROCESS, 0, ((int64_t)process->born_s + 1) * NS_PER_S);
    key.process.pid = process->pid;
    const struct fact *fact = fact_find_alive(growth->facts, &key);
    return fact && fact->event.process.parent_pid == own->event.own.pid;
}

static void rank_prominence(struct growth *growth)
{
    struct process_growth *any_traced = NULL;
    size_t first_count = 0, ended_count = 0;
    ARRAY_EACH (process, &growth->processes) {
        bool is_traced = process->heap.target && !process->is_earlier_trace;
        bool is_tracing = is_traced && !process->has_ended && process->heap.state == HEAP_TRACING;
        process->is_command = is_command(growth, process);
        any_traced = is_traced && !any_traced ? process : any_traced;
        if ((is_tracing && first_count < FIRST_LIMIT) || (is_traced && process->is_command))
            process->prominence = PROMINENCE_FIRST;
        else if (!process->has_ended || process->is_command || ended_count++ < RANKED_ENDED_LIMIT)
            process->prominence = PROMINENCE_RANKED;
        else
            process->prominence = PROMINENCE_LAST;
        first_count += process->prominence == PROMINENCE_FIRST;
    }
    if (any_traced && first_count == 0)
        any_traced->prominence = PROMINENCE_FIRST;
}

void growth_build(struct growth *growth, struct memory_samples *samples,
                  const struct memory_samples *history, const struct fact_table *facts,
                  const struct machine *machine)
{
    growth_free(growth);
    growth->machine = machine;
    growth->facts = facts;
    growth->samples = samples;
    growth->history = history;
    memory_samples_settle(samples);
    /* Once settled, the samples and their decoder list the same targets. */
    const struct target_values *now = samples->decoder.targets.items;
    size_t count = samples->targets.count;
    size_t first_heap = count > 0 && now->target == TARGET_PRIVATE_MEMORY;
    if (first_heap > 0)
        add_processes(growth, samples->targets.items, now);
    size_t process_count = growth->processes.count;
    for (size_t i = count; i-- > first_heap;)
        add_heap(growth, process_count, &samples->targets.items[i], &now[i]);
    ARRAY_SORT(&growth->processes, by_process_growth);
    rank_prominence(growth);
}

void growth_free(struct growth *growth)
{
    ARRAY_EACH (process, &growth->processes)
        ARRAY_FREE(&process->heap.stacks);
    ARRAY_FREE(&growth->processes);
}

const struct trend *growth_process_trend(const struct process_growth *process)
{
    bool heap_knows_more = process->heap.outstanding.sample_count >= TREND_SAMPLES ||
                           process->memory.sample_count == 0;
    return is_unknown(process->memory.bytes_per_s) && heap_knows_more ? &process->heap.outstanding
                                                                      : &process->memory;
}

void growth_process_series(const struct growth *growth, const struct process_growth *process,
                           struct byte_series *series)
{
    if (growth_process_trend(process) == &process->heap.outstanding)
        growth_stack_series(growth, process, VALUE_TOTAL, series);
    else
        memory_series_of_program(growth->samples, heap_owner_of(process), series);
}

void growth_stack_series(const struct growth *growth, const struct process_growth *process,
                         uint32_t id, struct byte_series *series)
{
    if (id != STACK_UNTRACED) {
        memory_series_of_value(growth->samples, process->heap.target, id, series);
        return;
    }
    int64_t lowest_bytes = INT64_MAX;
    untraced_series(growth->samples, process, series);
    for (size_t i = 0; i < series->count; i++)
        lowest_bytes = MIN(lowest_bytes, series->bytes[i]);
    for (size_t i = 0; i < series->count; i++)
        series->bytes[i] -= lowest_bytes;
}

/* The tracer's tables are shared memory too, but lie outside `memory`. */
bool growth_is_in_shared_memory(const struct process_growth *process)
{
    double half_per_s = process->memory.bytes_per_s / 2;
    return half_per_s > 0 && process->shared_memory.bytes_per_s > half_per_s &&
           process->private_memory.bytes_per_s < half_per_s;
}

const char *growth_unavailable(const struct fact_table *facts)
{
    ARRAY_EACH (fact, &facts->all)
        if (fact->event.kind == FACT_HEAP_TARGET)
            return NULL;
    const char *refusal = fact_note(facts, NOTE_HEAP);
    if (fact_single(facts, FACT_OWN_PROCESS, 0))
        return refusal ? refusal : "Memory was not collected; add memory to --collect.";
    return "The capture holds no heap events. On Windows, record them with `waketop record "
           "--collect heap --pid PID`, or with `wpr -start Heap`.";
}

const char *heap_method_name(enum heap_method method)
{
    static const char *const names[HEAP_METHOD_COUNT + 1] = {
        [HEAP_POLLED] = "polled", [HEAP_PRELOAD] = "preload",     [HEAP_UPROBES] = "uprobes",
        [HEAP_ETW] = "etw",       [HEAP_SNAPSHOTS] = "snapshots", [HEAP_METHOD_COUNT] = "unknown",
    };
    return names[method];
}
