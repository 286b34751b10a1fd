#include "views/model/growth.h"

#include "decode/support/text.h"

#include <math.h>

static const struct sampled_target *find_sampled(const struct growth *growth, uint32_t id)
{
    size_t at = ARRAY_POSITION(&growth->samples->targets, id);
    bool found =
        at < growth->samples->targets.count && growth->samples->targets.items[at].target == id;
    return found ? &growth->samples->targets.items[at] : NULL;
}

/* A process that a sample lacks was not there, and a stack that it lacks held nothing. */
static void add_to_series(struct byte_series *series, const struct sampled_target *target,
                          const struct memory_sample *sample, size_t at, int64_t key)
{
    bool is_there = at < sample->points.count && sample->points.items[at].key == key;
    if ((is_there || target->target != TARGET_PRIVATE_MEMORY) && series->count < SERIES_LIMIT) {
        series->times_ns[series->count] = sample->taken_ns;
        series->bytes[series->count++] = is_there ? sample->points.items[at].bytes : 0;
    }
}

static void find_series(const struct sampled_target *target, int64_t key,
                        struct byte_series *series)
{
    series->count = 0;
    for (size_t i = 0; target && i < target->samples.count; i++) {
        const struct memory_sample *sample = &target->samples.items[i];
        add_to_series(series, target, sample, ARRAY_POSITION(&sample->points, key), key);
    }
}

/* Goes through all of a target's series by key, with a place in each sample. */
struct walk {
    const struct sampled_target *target;
    size_t places[SERIES_LIMIT];
    int64_t key;
    struct byte_series series;
};

static bool walk_on(struct walk *walk)
{
    const struct memory_sample *samples = walk->target->samples.items;
    size_t count = MIN(walk->target->samples.count, SERIES_LIMIT);
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        if (walk->places[i] == samples[i].points.count)
            continue;
        int64_t key = samples[i].points.items[walk->places[i]].key;
        walk->key = found ? MIN(walk->key, key) : key;
        found = true;
    }
    walk->series.count = 0;
    for (size_t i = 0; found && i < count; i++) {
        size_t at = walk->places[i];
        add_to_series(&walk->series, walk->target, &samples[i], at, walk->key);
        walk->places[i] +=
            at < samples[i].points.count && samples[i].points.items[at].key == walk->key;
    }
    return found;
}

/* All zero when there is none. */
static struct event level_of(const struct event_list *levels, uint32_t id)
{
    size_t low = 0;
    for (size_t high = levels->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (levels->items[middle].level.id < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low < levels->count && levels->items[low].level.id == id ? levels->items[low]
                                                                    : (struct event){0};
}

static int64_t awake_ns(const struct growth *growth, int64_t time_ns)
{
    return time_ns - machine_suspended_ns(growth->machine, (struct span){0, time_ns});
}

/* The samples from within one suspension fall on one moment, for which the last stands. */
static struct trend trend_while_awake(const struct growth *growth, const struct byte_series *series)
{
    if (growth->machine->suspensions.count == 0)
        return trend_of(series);
    struct byte_series awake = {0};
    for (size_t i = 0; i < series->count; i++) {
        int64_t time_ns = awake_ns(growth, series->times_ns[i]);
        awake.count -= awake.count > 0 && time_ns <= awake.times_ns[awake.count - 1];
        awake.times_ns[awake.count] = time_ns;
        awake.bytes[awake.count++] = series->bytes[i];
    }
    return trend_of(&awake);
}

static void name_process(struct process_growth *process, const struct fact_table *facts,
                         int64_t seen_ns)
{
    struct event key = event_make(FACT_PROCESS, 0, seen_ns);
    key.process.pid = process->pid;
    const struct fact *fact = fact_find_alive(facts, &key);
    text_copy(process->name, sizeof process->name, fact ? fact->text : "");
}

static void add_processes(struct growth *growth, const struct sampled_target *target,
                          const struct target_levels *now, const struct fact_table *facts)
{
    for (struct walk walk = {.target = target}; walk_on(&walk);) {
        struct process_growth *process = ARRAY_PUSH(&growth->processes);
        *process =
            (struct process_growth){.pid = (uint32_t)(walk.key >> 32),
                                    .born_s = (uint32_t)walk.key,
                                    .private_memory = trend_while_awake(growth, &walk.series)};
        struct event level = level_of(&now->levels, process->pid);
        process->has_ended = !level.kind || level.level.born_s != process->born_s;
        process->data_bytes = process->has_ended ? 0 : level.level.data_bytes;
        name_process(process, facts, walk.series.times_ns[walk.series.count - 1]);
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
                      const struct sampled_target *target, const struct target_levels *now,
                      uint32_t id, const struct byte_series *series, double length_s)
{
    struct event first = level_of(&target->first_levels, id), last = level_of(&now->levels, id);
    *ARRAY_PUSH(&heap->stacks) =
        (struct stack_growth){id, trend_while_awake(growth, series), last.level.blocks,
                              rate_of(first.level.allocations, last.level.allocations, length_s)};
}

/* Those that held something at any sample, and those that only allocated in between. */
static void add_stacks(const struct growth *growth, struct heap_growth *heap,
                       const struct sampled_target *target, const struct target_levels *now,
                       double length_s)
{
    struct byte_series nothing;
    struct walk walk = {.target = target};
    find_series(target, -1, &nothing);
    bool has_more = walk_on(&walk);
    for (size_t next = 0; has_more || next < now->levels.count;) {
        int64_t held = has_more ? walk.key >> 32 : INT64_MAX;
        const struct event *level = next < now->levels.count ? &now->levels.items[next] : NULL;
        if (!level || held <= level->level.id) {
            if (held >= STACK_NONE && held != LEVEL_TRACER)
                add_stack(growth, heap, target, now, (uint32_t)held, &walk.series, length_s);
            next += level && held == level->level.id;
            has_more = walk_on(&walk);
            continue;
        }
        uint32_t id = level->level.id;
        if (id >= STACK_NONE &&
            level->level.allocations > level_of(&target->first_levels, id).level.allocations)
            add_stack(growth, heap, target, now, id, &nothing, length_s);
        next++;
    }
    ARRAY_SORT(&heap->stacks, by_stack_growth);
}

static struct heap_growth heap_of(const struct growth *growth, const struct sampled_target *target,
                                  const struct target_levels *now, const struct fact *fact)
{
    const struct event *first = &target->first_reading, *last = &now->reading;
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
    int64_t length_ns =
        awake_ns(growth, last->reading.taken_ns) - awake_ns(growth, first->reading.taken_ns);
    double length_s = heap.method == HEAP_SNAPSHOTS ? 0 : (double)length_ns / NS_PER_S;
    struct event total = level_of(&now->levels, LEVEL_TOTAL);
    struct event reserved = level_of(&now->levels, LEVEL_RESERVED);
    struct byte_series series;
    find_series(target, (int64_t)LEVEL_TOTAL << 32, &series);
    heap.outstanding = trend_while_awake(growth, &series);
    heap.blocks = total.level.blocks;
    heap.reserved_bytes = reserved.level.bytes;
    heap.heap_count = reserved.level.blocks;
    heap.allocations_per_s = rate_of(level_of(&target->first_levels, LEVEL_TOTAL).level.allocations,
                                     total.level.allocations, length_s);
    heap.allocated_bytes_per_s =
        rate_of(first->reading.allocated_bytes, last->reading.allocated_bytes, length_s);
    /* The probes' cost is worked out once a second. */
    bool has_cost =
        heap.method == HEAP_UPROBES && last->reading.taken_ns - fact->event.time_ns >= NS_PER_S;
    heap.cost_percent = has_cost ? last->reading.cost_permille / 10.0 : NAN;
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
        process_series(growth, process, &series);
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

static void add_heap(struct growth *growth, size_t process_count,
                     const struct sampled_target *target, const struct target_levels *now,
                     const struct fact_table *facts)
{
    struct event key = event_make(FACT_HEAP_TARGET, 0, 0);
    key.heap_target.id = (uint32_t)target->target;
    const struct fact *fact = fact_find(facts, &key);
    if (!fact)
        return;
    struct span traced = {target->first_reading.reading.taken_ns, now->reading.reading.taken_ns};
    uint32_t pid = fact->event.heap_target.pid;
    struct process_growth *process = owner_of(growth, process_count, pid, traced);
    if (!process || process->heap.target) {
        bool is_earlier = process != NULL;
        bool has_ended =
            fact->event.heap_target.state == HEAP_ENDED || (process && process->has_ended);
        process = ARRAY_PUSH(&growth->processes);
        *process = (struct process_growth){.pid = pid,
                                           .has_ended = has_ended,
                                           .is_earlier_trace = is_earlier,
                                           .private_memory = trend_of(&(struct byte_series){0})};
        name_process(process, facts, traced.from_ns + span_length_ns(traced) / 2);
    }
    size_t name_length = strcspn(fact->text, "\n");
    if (name_length > 0 && (!process->name[0] || process->private_memory.sample_count == 0))
        text_copy(process->name, MIN(sizeof process->name, name_length + 1), fact->text);
    process->heap = heap_of(growth, target, now, fact);
    if (process->heap.state != HEAP_ENDED && later_trace(growth, process_count, process))
        process->is_earlier_trace = true;
}

static int by_process_growth(const void *one, const void *other)
{
    const struct process_growth *a = one, *b = other;
    int order = trend_order(process_trend(a), process_trend(b));
    return order              ? order
           : a->pid != b->pid ? ORDER(a->pid, b->pid)
                              : ORDER(b->heap.target, a->heap.target);
}

void growth_build(struct growth *growth, struct memory_samples *samples,
                  const struct fact_table *facts, const struct machine *machine)
{
    growth_free(growth);
    growth->machine = machine;
    growth->samples = samples;
    memory_samples_settle(samples);
    /* Once settled, the samples and the readings list the same targets. */
    const struct target_levels *now = samples->readings.targets.items;
    size_t count = samples->targets.count;
    size_t first_heap = count > 0 && now->target == TARGET_PRIVATE_MEMORY;
    if (first_heap > 0)
        add_processes(growth, samples->targets.items, now, facts);
    size_t process_count = growth->processes.count;
    for (size_t i = count; i-- > first_heap;)
        add_heap(growth, process_count, &samples->targets.items[i], &now[i], facts);
    ARRAY_SORT(&growth->processes, by_process_growth);
}

void growth_free(struct growth *growth)
{
    ARRAY_EACH (process, &growth->processes)
        ARRAY_FREE(&process->heap.stacks);
    ARRAY_FREE(&growth->processes);
}

const struct trend *process_trend(const struct process_growth *process)
{
    bool heap_knows_more =
        process->heap.outstanding.sample_count >= 3 || process->private_memory.sample_count == 0;
    return is_unknown(process->private_memory.bytes_per_s) && heap_knows_more
               ? &process->heap.outstanding
               : &process->private_memory;
}

void process_series(const struct growth *growth, const struct process_growth *process,
                    struct byte_series *series)
{
    if (process_trend(process) == &process->heap.outstanding)
        level_series(growth, process->heap.target, LEVEL_TOTAL, series);
    else
        find_series(find_sampled(growth, TARGET_PRIVATE_MEMORY),
                    (int64_t)process->pid << 32 | process->born_s, series);
}

void level_series(const struct growth *growth, uint32_t target, uint32_t id,
                  struct byte_series *series)
{
    find_series(find_sampled(growth, target), (int64_t)(id & INT32_MAX) << 32, series);
}

const char *growth_unavailable(const struct fact_table *facts)
{
    ARRAY_EACH (fact, &facts->all)
        if (fact->event.kind == FACT_HEAP_TARGET)
            return NULL;
    if (fact_single(facts, FACT_OWN_PROCESS, 0))
        return "Memory was not collected; add memory to --collect.";
    return "The capture holds no heap events. On Windows, record them with `waketop record "
           "--collect heap --pid PID`, or with `wpr -start Heap`.";
}

const char *heap_method_name(enum heap_method method)
{
    static const char *const names[HEAP_METHOD_COUNT + 1] = {"polled", "preload",   "uprobes",
                                                             "etw",    "snapshots", "unknown"};
    return names[method];
}
