#include "decode/pipeline/pipeline.h"

#include "decode/schema.h"

#include <inttypes.h>

enum { FACTS_CHUNK_BYTES = 256 * 1024 };

static void store(void *context, const struct event *event)
{
    struct pipeline *pipeline = context;
    struct event derived;
    /* A chunk must not get ahead of the facts that name what is in it. */
    if (event->time_ns >= pipeline->packer.open.span.to_ns)
        packer_add_facts(&pipeline->packer, &pipeline->facts);
    if (platform_idle_reduce(&pipeline->platform, event, &derived))
        packer_add(&pipeline->packer, &derived);
    if (kind_is(event->kind, KIND_STORED))
        packer_add(&pipeline->packer, event);
}

static __attribute__((noinline)) void reduce_hwp(struct pipeline *pipeline,
                                                 const struct event *event)
{
    if (kind_is(event->kind, KIND_HWP))
        hwp_reducer_add(&pipeline->hwp, event);
    else
        store(pipeline, event);
}

static void pack(void *context, const struct event *event)
{
    struct pipeline *pipeline = context;
    bool is_plain =
        event->kind == EVENT_INTERRUPT || event->kind == EVENT_IDLE_ENTER ||
        event->kind == EVENT_RUN ||
        (event->kind == EVENT_IDLE_EXIT && pipeline->platform.activity == ACTIVITY_BUSY);
    if (!is_plain || !packer_add_quickly(&pipeline->packer, event))
        reduce_hwp(pipeline, event);
}

static bool tells_of_thread(const struct event *event)
{
    return event->kind == EVENT_THREAD_START || event->kind == EVENT_THREAD_NAME ||
           event->kind == EVENT_THREAD_END;
}

static void pack_without_wakers(struct pipeline *pipeline, const struct event *events, size_t count)
{
    for (const struct event *event = events; event < events + count; event++) {
        if (tells_of_thread(event))
            waker_table_follow(&pipeline->attribution.wakers, event);
        else
            pack(pipeline, event);
    }
}

static inline void find_wakers(struct pipeline *pipeline, const struct event *events, size_t count)
{
    if (count == 0)
        return;
    if (pipeline->finds_wakers)
        attribution_add(&pipeline->attribution, events, count);
    else
        pack_without_wakers(pipeline, events, count);
    if (pipeline->observer.take && events->cpu < CPU_LIMIT)
        pipeline->observer.take(pipeline->observer.context, events, count);
}

/* An EVENT_RUNNER was not logged by its CPU, so nothing else may take it for a sign of life. */
static void find_runs(struct pipeline *pipeline, const struct event *events, size_t count)
{
    for (const struct event *end = events + count; events < end;) {
        size_t skipped =
            switches_count_irrelevant(&pipeline->switches, events, (size_t)(end - events));
        const struct event *next = events + skipped;
        find_wakers(pipeline, events, skipped + (next < end && next->kind != EVENT_RUNNER));
        if (next == end)
            break;
        switches_reduce(&pipeline->switches, next);
        events = next + 1;
    }
}

static void take_run(void *attribution, const struct event *run)
{
    attribution_pass_on(attribution, run);
}

static void weigh_samples(struct pipeline *pipeline, const struct event *events, size_t count)
{
    struct attribution *attribution = &pipeline->attribution;
    struct event weight;
    for (const struct event *event = events; event < events + count; event++) {
        find_wakers(pipeline, event, 1);
        if (samples_weigh(&pipeline->samples, &attribution->wakers, event, &weight))
            attribution_pass_on(attribution, &weight);
    }
}

static void add_to_samples(void *samples, const struct event *event)
{
    samples_add(samples, event);
}

/* Sends on what the reducers hold. No event before time_ns may be still to come. */
static void flush_reducers(struct pipeline *pipeline, int64_t time_ns)
{
    attribution_flush(&pipeline->attribution);
    if (pipeline->follows_samples)
        samples_flush(&pipeline->samples, time_ns);
}

static inline void reduce_scheduling(struct pipeline *pipeline, const struct event *events,
                                     size_t count)
{
    if (count == 0)
        return;
    if (pipeline->chains.follows_switches && events->cpu < CPU_LIMIT)
        find_runs(pipeline, events, count);
    else if (pipeline->placement && events->cpu < CPU_LIMIT)
        placement_add(pipeline->placement, events, count);
    else if (pipeline->follows_samples)
        weigh_samples(pipeline, events, count);
    else
        find_wakers(pipeline, events, count);
}

/* The other figures must be the same with and without stacks. */
static bool is_only_for_stacks(const struct pipeline *pipeline, const struct event *event)
{
    return event->kind == EVENT_WALK ||
           (event->kind == EVENT_CPU_SAMPLE && !pipeline->follows_samples);
}

static void find_stacks(struct pipeline *pipeline, const struct event *events, size_t count)
{
    for (const struct event *end = events + count; events < end;) {
        size_t skipped = walks_count_irrelevant(pipeline->walks, events, (size_t)(end - events));
        const struct event *next = events + skipped;
        reduce_scheduling(pipeline, events,
                          skipped + (next < end && !is_only_for_stacks(pipeline, next)));
        if (next == end)
            break;
        walks_reduce(pipeline->walks, next);
        events = next + 1;
    }
}

static void reduce_and_pack(void *context, const struct event *events, size_t count)
{
    struct pipeline *pipeline = context;
    if (pipeline->walks && !pipeline->walks->is_paused && events->cpu < CPU_LIMIT)
        find_stacks(pipeline, events, count);
    else
        reduce_scheduling(pipeline, events, count);
}

void pipeline_init(struct pipeline *pipeline, struct chunk_sink sink)
{
    *pipeline = (struct pipeline){0};
    attribution_init(&pipeline->attribution, (struct event_sink){pack, pipeline}, &pipeline->facts);
    pipeline->hwp = (struct hwp_reducer){.out = {store, pipeline}, .facts = &pipeline->facts};
    pipeline->suspension =
        (struct suspension){.out = {reduce_and_pack, pipeline}, .facts = &pipeline->facts};
    packer_init(&pipeline->packer, sink);
}

void pipeline_declare_cpu(struct pipeline *pipeline, unsigned cpu)
{
    chain_of(&pipeline->chains, cpu);
    attribution_declare_cpu(&pipeline->attribution, cpu);
    packer_declare(&pipeline->packer, cpu);
}

void pipeline_set_basis(struct pipeline *pipeline, enum basis basis, const char *collector)
{
    struct event fact = event_make(FACT_BASIS, 0, 0);
    fact.basis.basis = (uint8_t)basis;
    fact_put(&pipeline->facts, &fact, collector);
    pipeline->chains.basis = basis;
    pipeline->attribution.by_switches = basis == BASIS_CONTEXT_SWITCHES;
}

static void announce_running(struct pipeline *pipeline, enum basis basis, bool lacks_cpus)
{
    struct event fact = event_make(FACT_RUNNING, 0, 0);
    fact.running.basis = (uint8_t)basis;
    fact.running.counts_wakeups = basis == BASIS_CONTEXT_SWITCHES;
    fact.running.lacks_cpus = lacks_cpus;
    fact_put(&pipeline->facts, &fact, NULL);
    pipeline->packer.has_runs = true;
}

void pipeline_follow_switches(struct pipeline *pipeline, const struct id_map *kept_tids)
{
    announce_running(pipeline, BASIS_CONTEXT_SWITCHES, false);
    if (kept_tids && pipeline->chains.basis != BASIS_CONTEXT_SWITCHES) /* which has its own note */
        fact_put_note(&pipeline->facts, NOTE_RUNNING,
                      "The trace was filtered, so only the threads that it kept are counted.");
    pipeline->chains.follows_switches = true;
    pipeline->switches = (struct switch_reducer){.out = {take_run, &pipeline->attribution},
                                                 .threads = &pipeline->attribution.wakers,
                                                 .kept_tids = kept_tids};
}

void pipeline_follow_samples(struct pipeline *pipeline, struct profiling profiling)
{
    struct chains *chains = &pipeline->chains;
    announce_running(pipeline, BASIS_SAMPLES, profiling.lacks_cpus);
    pipeline->follows_samples = true;
    chains->links_samples = chains->basis == BASIS_SAMPLES || chains->basis == BASIS_NONE;
    samples_start(&pipeline->samples, profiling, chains->basis == BASIS_SAMPLES,
                  pipeline->attribution.out);
    pipeline->attribution.out = (struct event_sink){add_to_samples, &pipeline->samples};
    for (unsigned cpu = 0; cpu < chains->cpus.count; cpu++)
        if (chains->cpus.items[cpu].present)
            samples_declare_cpu(&pipeline->samples, cpu);
}

void pipeline_join_walks(struct pipeline *pipeline, struct walks *walks)
{
    pipeline->walks = walks;
    walks->out = (struct event_sink){take_run, &pipeline->attribution};
    walks->numbers = &pipeline->attribution.wakers;
}

static void take_clues(void *pipeline, const struct event *events, size_t count)
{
    find_wakers(pipeline, events, count);
}

void pipeline_feed_placement(struct pipeline *pipeline, struct placement *placement)
{
    pipeline->placement = placement;
    placement->clues = (struct burst_sink){take_clues, pipeline};
    placement->out = (struct event_sink){take_run, &pipeline->attribution};
}

void pipeline_add(struct pipeline *pipeline, struct batch *batch)
{
    chains_add(&pipeline->chains, batch->events.items, batch->events.count);
    bytes_put(&pipeline->facts, batch->facts.items, batch->facts.count);
    if (pipeline->facts.count >= FACTS_CHUNK_BYTES)
        packer_add_facts(&pipeline->packer, &pipeline->facts);
    batch_clear(batch);
}

static void note_breaks(struct pipeline *pipeline)
{
    uint64_t breaks = pipeline->chains.breaks;
    fact_put_note(
        &pipeline->facts, NOTE_BROKEN_CHAIN,
        "%s in %" PRIu64 " place%s, where time counts as unknown: some events are missing.",
        pipeline->chains.basis == BASIS_CONTEXT_SWITCHES ? "The chain of context switches is broken"
                                                         : "Idle entries and exits do not pair up",
        breaks, plural(breaks));
}

static void note_switch_breaks(struct pipeline *pipeline)
{
    uint64_t breaks = pipeline->chains.switch_breaks;
    if (pipeline->chains.basis != BASIS_CONTEXT_SWITCHES && !pipeline->switches.kept_tids)
        fact_put_note(&pipeline->facts, NOTE_RUNNING,
                      "The chain of context switches is broken in %" PRIu64
                      " place%s, where who ran is unknown: some events are missing.",
                      breaks, plural(breaks));
}

void pipeline_write_facts(struct pipeline *pipeline)
{
    pipeline->counts.late = pipeline->chains.late;
    if (memcmp(&pipeline->counts, &pipeline->told, sizeof pipeline->told) != 0) {
        struct event fact = event_make(FACT_COUNTS, 0, 0);
        fact.counts = pipeline->told = pipeline->counts;
        fact_put(&pipeline->facts, &fact, NULL);
    }
    if (pipeline->told_breaks != pipeline->chains.breaks)
        note_breaks(pipeline);
    pipeline->told_breaks = pipeline->chains.breaks;
    if (pipeline->told_switch_breaks != pipeline->chains.switch_breaks)
        note_switch_breaks(pipeline);
    pipeline->told_switch_breaks = pipeline->chains.switch_breaks;
    packer_add_facts(&pipeline->packer, &pipeline->facts);
}

static __attribute__((noinline)) void follow_suspension(struct pipeline *pipeline,
                                                        const struct event *event)
{
    struct suspension *suspension = &pipeline->suspension;
    if (event->kind == EVENT_SUSPEND) {
        flush_reducers(pipeline, event->time_ns);
        suspension_begin(suspension, &pipeline->packer, event->time_ns);
    } else if (event->kind == EVENT_RESUME) {
        suspension_resume(suspension, event);
    } else if (is_only_for_stacks(pipeline, event)) {
        reduce_and_pack(pipeline, event, 1);
    } else {
        suspension_filter(suspension, event);
    }
    if (!suspension->is_under_way)
        pipeline->hwp.resumed_ns = suspension->span.to_ns;
}

static void take_merged(void *context, const struct event *events, size_t count)
{
    struct pipeline *pipeline = context;
    if (!suspension_watches(&pipeline->suspension, events, count))
        reduce_and_pack(pipeline, events, count);
    else
        for (size_t i = 0; i < count; i++)
            follow_suspension(pipeline, &events[i]);
}

void pipeline_release(struct pipeline *pipeline, int64_t watermark_ns)
{
    if (watermark_ns >= pipeline->packer.open.span.to_ns)
        pipeline_write_facts(pipeline);
    pipeline->suspension.announced_resume_ns = pipeline->chains.resumed_ns;
    merge_release(&pipeline->chains.merge, watermark_ns,
                  (struct burst_sink){take_merged, pipeline});
}

void pipeline_seal(struct pipeline *pipeline, int64_t watermark_ns)
{
    pipeline_release(pipeline, watermark_ns);
    attribution_flush(&pipeline->attribution);
    pipeline_write_facts(pipeline);
    packer_seal(&pipeline->packer, pipeline->chains.merge.released_ns);
}

void pipeline_finish(struct pipeline *pipeline, int64_t end_ns)
{
    pipeline_release(pipeline, end_ns + 1);
    suspension_end(&pipeline->suspension, end_ns);
    if (pipeline->walks)
        walks_settle(pipeline->walks, end_ns);
    flush_reducers(pipeline, end_ns);
    pipeline_write_facts(pipeline);
    packer_finish(&pipeline->packer, MAX(end_ns, pipeline->packer.newest_ns));
}

void pipeline_free(struct pipeline *pipeline)
{
    chains_free(&pipeline->chains);
    suspension_free(&pipeline->suspension);
    attribution_free(&pipeline->attribution);
    switches_free(&pipeline->switches);
    samples_free(&pipeline->samples);
    hwp_reducer_free(&pipeline->hwp);
    packer_free(&pipeline->packer);
    ARRAY_FREE(&pipeline->facts);
}
