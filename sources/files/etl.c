/* Reads an .etl file in two passes.
 *
 * Buffers of different CPUs lie seconds apart in the file, and a fact that others depend on can be
 * its last record. So a survey indexes the buffers by CPU first, and the merge then takes each
 * CPU's next buffer as it needs it. */
#include "sources/files/reading.h"

#include "decode/etl/file.h"
#include "decode/etw/decoder.h"
#include "decode/files/joined.h"
#include "decode/heap/etw_heaps.h"
#include "decode/pipeline/pipeline.h"
#include "sources/files/etl_heaps.h"
#include "sources/files/switch_survey.h"
#include "sources/pt/import.h"

#include <inttypes.h>

/* How far a CPU is read ahead for its next idle event before the others go on without it. */
enum { READ_AHEAD_LIMIT_EVENTS = 1024 * 1024, SURVEY_PERMILLE = 200 };

struct stream {
    ARRAY(struct etl_buffer) buffers;
    size_t next;
    struct etl_records walk;                   /* of that buffer, between its parts */
    uint64_t records_of_basis[BASIS_COUNTERS]; /* still to be read */
    int64_t read_until_ns;
    uint64_t damage_passed_bytes; /* the file's count when this CPU's last buffer was found */
};

struct trace {
    struct reading *reading;
    struct etl_file file;
    struct etw_decoder decoder;
    struct pipeline pipeline;
    struct batch batch;
    ARRAY(struct stream) streams; /* by CPU id */
    uint64_t first_ticks, last_ticks, damaged_buffers, merged_bytes;
    enum basis basis;
    struct switch_survey switches;
    struct hook_set wanted; /* by the pass that is running */
    bool wrapped, has_heaps, has_snapshots;
};

static struct stream *stream_of(struct trace *trace, unsigned cpu)
{
    while (trace->streams.count <= cpu)
        *ARRAY_PUSH(&trace->streams) = (struct stream){0};
    return &trace->streams.items[cpu];
}

static void survey_record(struct trace *trace, struct stream *stream,
                          const struct etw_record *record)
{
    stream->records_of_basis[etw_basis_of(record)]++;
    trace->has_heaps |= etw_tells_of_heap(record, &(enum heap_method){0});
    trace->has_snapshots |= etw_is_snapshot(record);
    switch_survey_add(&trace->switches, record);
    etw_preview(&trace->decoder, record, &trace->batch);
}

static void survey_buffer(struct trace *trace, const struct etl_buffer *buffer)
{
    struct stream *stream = stream_of(trace, buffer->cpu);
    struct etl_records records = {0};
    /* Damaged bytes may have been any CPU's buffer. */
    bool follows_loss =
        buffer->follows_loss || trace->file.damaged_bytes > stream->damage_passed_bytes;
    if (follows_loss || trace->file.header.circular)
        switch_survey_skip(&trace->switches, buffer->cpu);
    do {
        etl_load_part(&trace->file, buffer, &records);
        records.wanted = &trace->wanted;
        for (struct etw_record record; etl_records_next(&records, &record);)
            survey_record(trace, stream, &record);
    } while (records.unloaded_bytes > 0);
    if (records.earliest_ticks)
        trace->first_ticks = MIN(trace->first_ticks, records.earliest_ticks);
    trace->last_ticks = MAX(trace->last_ticks, records.latest_ticks);
    trace->reading->records += records.count;
    bool is_cut = buffer->offset + buffer->stored_bytes > trace->file.view.size;
    trace->damaged_buffers += records.damaged && !is_cut;
    struct etl_buffer *kept = ARRAY_PUSH(&stream->buffers);
    *kept = *buffer;
    kept->follows_loss = follows_loss;
    if (records.damaged)
        switch_survey_skip(&trace->switches, buffer->cpu);
    stream->damage_passed_bytes = trace->file.damaged_bytes;
}

static int by_sequence(const void *a, const void *b)
{
    const struct etl_buffer *one = a, *other = b;
    return one->sequence != other->sequence ? ORDER(one->sequence, other->sequence)
                                            : ORDER(one->offset, other->offset);
}

/* A circular file that wrapped has its newest buffers first. */
static void unwrap(struct trace *trace, struct stream *stream)
{
    for (size_t i = 1; i < stream->buffers.count; i++)
        trace->wrapped |= stream->buffers.items[i - 1].offset > 0 &&
                          by_sequence(&stream->buffers.items[i - 1], &stream->buffers.items[i]) > 0;
    ARRAY_SORT(&stream->buffers, by_sequence);
}

static void survey(struct trace *trace)
{
    const struct etl_header *header = &trace->file.header;
    struct etl_buffer buffer;
    trace->first_ticks = UINT64_MAX;
    etw_hooks_to_survey(&trace->wanted);
    while (!trace->reading->cancelled && etl_next_buffer(&trace->file, &buffer)) {
        if (header->cpu_count > 0 && buffer.cpu >= header->cpu_count && !header->single_stream)
            trace->damaged_buffers++;
        else
            survey_buffer(trace, &buffer);
        reading_progress(trace->reading, buffer.offset * SURVEY_PERMILLE,
                         trace->file.view.size * 1000);
    }
    if (trace->first_ticks > trace->last_ticks)
        trace->first_ticks = trace->last_ticks = header->ticks;

    ARRAY_EACH (stream, &trace->streams) {
        if (header->circular)
            unwrap(trace, stream);
        if (stream->records_of_basis[BASIS_TRANSITIONS] > 0)
            trace->basis = BASIS_TRANSITIONS;
        else if (stream->records_of_basis[BASIS_CONTEXT_SWITCHES] > 0 && !trace->basis)
            trace->basis = BASIS_CONTEXT_SWITCHES;
    }
}

static void note_problems(struct trace *trace)
{
    const struct etl_file *file = &trace->file;
    struct bytes *facts = &trace->pipeline.facts;
    if (trace->basis && file->header.single_stream) {
        trace->basis = BASIS_NONE;
        note_put(facts, NOTE_NO_IDLE,
                 "The trace was recorded without per-processor buffers, so its events do not say "
                 "which CPU logged them. Record it again with `wpr -start waketop.wprp!Power`.");
    } else if (!trace->basis) {
        note_put(facts, NOTE_NO_IDLE,
                 "The trace has neither idle transitions nor context switches. Record with the "
                 "IdleStates and CSwitch keywords, as `wpr -start waketop.wprp!Power` does.");
    }
    if (file->damaged_bytes > 0 || trace->damaged_buffers > 0)
        note_put(facts, NOTE_DAMAGED,
                 "The trace is damaged: %" PRIu64 " bytes belong to no buffer, and %" PRIu64
                 " buffer%s had unreadable records. The rest is shown.",
                 file->damaged_bytes, trace->damaged_buffers, plural(trace->damaged_buffers));
    if (file->cut || file->header.unfinished)
        note_put(facts, NOTE_CUT, "The trace %s. Each CPU is unknown after its last event.",
                 file->cut ? "is cut short, and all that is left of it is shown"
                           : "is still being written, or its session never stopped");
    note_rest(trace->reading->file, trace->reading->skipped_bytes, file->view.size, facts);
}

/* Then nothing says what a CPU did before its first switch, or after its last. */
static bool misses_switches(const struct trace *trace)
{
    return trace->basis == BASIS_CONTEXT_SWITCHES && trace->switches.breaks > 0;
}

static void note_filter(struct trace *trace)
{
    if (!misses_switches(trace) || !switch_survey_finds_filter(&trace->switches))
        return;
    trace->pipeline.chains.kept_tids = &trace->switches.kept_tids;
    note_put(&trace->pipeline.facts, NOTE_FILTERED,
             "The trace was filtered, so it cannot say how idle the machine was: its chain of "
             "context switches is broken in %" PRIu64 " places. Only the runs of the threads that "
             "it kept are known. Record all processes, or open the trace that this one came from.",
             trace->switches.breaks);
}

static void describe(struct trace *trace)
{
    const struct etl_header *header = &trace->file.header;
    struct pipeline *pipeline = &trace->pipeline;
    struct event fact = event_make(FACT_CAPTURE, 0, 0);
    struct etw_clock from_header = {header->ticks, header->ticks_per_s};
    trace->decoder.clock.origin_ticks = trace->first_ticks;
    fact.capture.system = SYSTEM_WINDOWS;
    fact.capture.os_build = header->os_build;
    if (header->start_unix_ns)
        fact.capture.start_unix_ns =
            header->start_unix_ns +
            (uint64_t)MAX(etw_clock_ns(&from_header, trace->first_ticks), 0) -
            (uint64_t)MAX(etw_clock_ns(&trace->decoder.clock, header->ticks), 0);
    fact_put(&pipeline->facts, &fact, NULL);

    note_problems(trace);
    note_filter(trace);
    pipeline_set_basis(pipeline, trace->basis, "ETW");
    pipeline->finds_wakers = true;
    pipeline->counts.lost = (uint64_t)header->events_lost + header->buffers_lost;
    for (unsigned cpu = 0; cpu < MAX(header->cpu_count, trace->streams.count); cpu++) {
        pipeline_declare_cpu(pipeline, cpu);
        fact = event_make(FACT_CPU, cpu, 0);
        fact_put(&pipeline->facts, &fact, NULL);
    }
    if (trace->wrapped || misses_switches(trace)) /* each CPU's first events may be missing */
        event_add(&trace->batch.events, EVENT_LOSS, CPU_ALL, 0)->loss.cause = LOSS_CUT;
    pipeline_add(pipeline, &trace->batch);
}

static void decode_part(struct trace *trace, struct stream *stream)
{
    struct etl_records *records = &stream->walk;
    struct etw_record record;
    records->wanted = &trace->wanted;
    for (bool more = true; more; records->damaged = false) {
        more = etl_records_next(records, &record);
        if (records->damaged)
            event_add(&trace->batch.events, EVENT_LOSS, records->cpu, 0)->loss.cause = LOSS_CUT;
        if (!more)
            break;
        uint64_t *left = &stream->records_of_basis[etw_basis_of(&record)];
        *left -= *left > 0;
        etw_decode(&trace->decoder, &record, &trace->batch);
    }
    if (records->previous_ticks)
        stream->read_until_ns = etw_clock_ns(&trace->decoder.clock, records->previous_ticks);
}

static void merge_next_part(struct trace *trace, struct stream *stream)
{
    const struct etl_buffer *buffer = &stream->buffers.items[stream->next];
    struct event_list *events = &trace->batch.events;
    if (buffer->follows_loss && stream->walk.unloaded_bytes == 0)
        event_add(events, EVENT_LOSS, buffer->cpu, 0);
    uint64_t *switches_left = &stream->records_of_basis[BASIS_CONTEXT_SWITCHES];
    bool had_switches_left = *switches_left > 0;
    etl_load_part(&trace->file, buffer, &stream->walk);
    decode_part(trace, stream);
    if (had_switches_left && *switches_left == 0 && misses_switches(trace))
        event_add(events, EVENT_LOSS, buffer->cpu, 0)->loss.cause = LOSS_BROKEN_CHAIN;
    if (stream->walk.unloaded_bytes == 0) {
        stream->walk = (struct etl_records){0};
        stream->next++;
        trace->merged_bytes += buffer->stored_bytes;
    }
    /* Its later buffers may be missing, so nothing says that it stayed as it was. */
    if (stream->next == stream->buffers.count &&
        (trace->file.cut || trace->file.header.unfinished ||
         trace->file.damaged_bytes > stream->damage_passed_bytes))
        event_add(events, EVENT_LOSS, buffer->cpu, 0)->loss.cause = LOSS_CUT;
    pipeline_add(&trace->pipeline, &trace->batch);
}

/* Nothing that this CPU has still to say can concern the time before this. Its next idle event
 * may look back as far as its last. */
static int64_t safe_until_ns(struct trace *trace, unsigned cpu)
{
    const struct stream *stream = &trace->streams.items[cpu];
    const struct merge *merge = &trace->pipeline.chains.merge;
    if (stream->next == stream->buffers.count)
        return INT64_MAX;
    size_t waiting = cpu < merge->lanes.count
                         ? merge->lanes.items[cpu].waiting.count - merge->lanes.items[cpu].first
                         : 0;
    bool may_look_back = trace->basis && stream->records_of_basis[trace->basis] > 0;
    if (may_look_back && waiting < READ_AHEAD_LIMIT_EVENTS)
        return chain_of(&trace->pipeline.chains, cpu)->newest_ns;
    return stream->read_until_ns;
}

static void merge_streams(struct trace *trace)
{
    int64_t end_ns = etw_clock_ns(&trace->decoder.clock, trace->last_ticks);
    uint64_t size = trace->file.view.size;
    struct etl_heaps *heaps =
        trace->has_heaps ? etl_heaps_open(trace->reading, &trace->decoder, &trace->pipeline, end_ns)
                         : NULL;
    etw_hooks_to_decode(&trace->decoder, &trace->wanted);
    while (!trace->reading->cancelled) {
        int64_t watermark_ns = INT64_MAX;
        struct stream *slowest = NULL;
        for (unsigned cpu = 0; cpu < trace->streams.count; cpu++) {
            int64_t safe_ns = safe_until_ns(trace, cpu);
            if (safe_ns < watermark_ns) {
                watermark_ns = safe_ns;
                slowest = &trace->streams.items[cpu];
            }
        }
        if (!slowest)
            break;
        pipeline_release(&trace->pipeline, etl_heaps_release(heaps, MIN(watermark_ns, end_ns)));
        merge_next_part(trace, slowest);
        reading_progress(trace->reading,
                         size * SURVEY_PERMILLE + trace->merged_bytes * (1000 - SURVEY_PERMILLE),
                         size * 1000);
    }
    etl_heaps_finish(heaps);
    trace->pipeline.counts.undecoded = trace->decoder.undecoded;
    etw_note_misfits(&trace->decoder, &trace->pipeline.facts);
    if (!trace->reading->cancelled)
        pipeline_finish(&trace->pipeline, end_ns);
}

void read_etl(struct reading *reading)
{
    struct trace *trace = allocate_zeroed(1, sizeof *trace);
    trace->reading = reading;
    pipeline_init(&trace->pipeline, reading->sink);
    trace->pipeline.packer.codec.compressor.is_off = reading->keeps_no_chunks;
    if (etl_open(&trace->file, reading->file, &reading->fault)) {
        trace->decoder.clock.ticks_per_s = trace->file.header.ticks_per_s;
        trace->decoder.cpu_count = trace->file.header.cpu_count;
        survey(trace);
        if (trace->has_snapshots)
            trace->decoder.snapshots = import_when_named(reading);
        describe(trace);
        merge_streams(trace);
    }
    ARRAY_EACH (stream, &trace->streams)
        ARRAY_FREE(&stream->buffers);
    ARRAY_FREE(&trace->streams);
    batch_free(&trace->batch);
    switch_survey_free(&trace->switches);
    pipeline_free(&trace->pipeline);
    etl_close(&trace->file);
    free(trace);
}
