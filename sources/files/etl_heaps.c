#include "sources/files/etl_heaps.h"

#include "decode/etl/file.h"
#include "decode/etw/heap.h"
#include "decode/etw/system.h"
#include "decode/heap/etw_heaps.h"
#include "sources/heap/tracing.h"

/* A short trace gets more samples, so that it has a growth at all. */
#define SHORT_TRACE_NS (5 * NS_PER_S)

enum { KEY_DELETE = 0x1823, KEY_RUNDOWN = 0x1824, PROCESS_LIMIT = 4096 };

struct process_end {
    uint32_t pid;
    int64_t time_ns;
};

struct etl_image {
    struct module module; /* owns its path */
    uint32_t pid;
    int64_t time_ns;
};

struct etl_heaps {
    struct reading *reading;
    struct pipeline *pipeline;
    struct tracing tracing;
    struct etw_heaps heaps;
    struct batch batch;
    int64_t end_ns;

    struct id_map traced; /* by pid << 8 | method */
    ARRAY(struct process_end) ends;
    ARRAY(struct etl_image) images;
    bool has_loss;
};

/* Unlike FACT_IMAGE this keeps the whole path, which never enters a recording. */
static void keep_image(struct etl_heaps *self, const struct etw_record *record, int64_t time_ns)
{
    struct etw_image image;
    if (etw_read_image(record, &image))
        *ARRAY_PUSH(&self->images) =
            (struct etl_image){module_copy(&image.module), image.pid, time_ns};
}

static void keep_end(struct etl_heaps *self, const struct etw_record *record, int64_t time_ns)
{
    struct etw_process process;
    if (etw_read_process(record, &process) && process.has_ended)
        *ARRAY_PUSH(&self->ends) = (struct process_end){process.pid, time_ns + 1};
}

static void survey_record(struct etl_heaps *self, const struct etw_record *record,
                          struct etw_decoder *decoder)
{
    enum heap_method method;
    if (etw_tells_of_heap(record, &method))
        id_map_put(&self->traced, (uint64_t)record->pid << 8 | method, true);
    if (record->provider != ETW_KERNEL)
        return;
    payload_decoder *decode = etw_decoder_for(decoder, record);
    if (decode == etw_decode_image)
        keep_image(self, record, etw_clock_ns(&decoder->clock, record->ticks));
    else if (decode == etw_decode_process)
        keep_end(self, record, etw_clock_ns(&decoder->clock, record->ticks));
    else if (record->id == KEY_DELETE || record->id == KEY_RUNDOWN)
        etw_heaps_define_key(&self->heaps, record, etw_clock_ns(&decoder->clock, record->ticks));
}

static void survey(struct etl_heaps *self, struct etw_decoder *decoder)
{
    struct etl_file file = {0};
    struct etl_buffer buffer;
    struct fault fault;
    bool is_open = etl_open(&file, self->reading->file, &fault);
    while (is_open && !self->reading->cancelled && etl_next_buffer(&file, &buffer)) {
        struct etl_records records = etl_load(&file, &buffer);
        for (struct etw_record record; etl_records_next(&records, &record);)
            survey_record(self, &record, decoder);
        self->has_loss |= buffer.follows_loss || records.damaged;
    }
    self->has_loss |= file.header.events_lost || file.header.buffers_lost || file.damaged_bytes;
    etl_close(&file);
}

/* The pid is this process's from the end of the one before it until its own. */
static void follow(void *context, enum heap_method method, uint32_t pid, int64_t time_ns)
{
    struct etl_heaps *self = context;
    int64_t from_ns = 0, until_ns = INT64_MAX;
    if (!id_map_get(&self->traced, (uint64_t)pid << 8 | method) ||
        self->tracing.profiles.target_count == PROCESS_LIMIT)
        return;
    ARRAY_EACH (end, &self->ends) {
        if (end->pid == pid && end->time_ns <= time_ns)
            from_ns = MAX(from_ns, end->time_ns);
        else if (end->pid == pid)
            until_ns = MIN(until_ns, end->time_ns);
    }
    struct heap_profile *profile =
        etw_heaps_follow(&self->heaps, method, pid, from_ns, until_ns)->ledger.profile;
    heap_profile_use_own_symbols(profile);
    ARRAY_EACH (image, &self->images)
        if (image->pid == pid && MAX(image->time_ns, 0) >= from_ns && image->time_ns < until_ns)
            symbols_add_module(self->tracing.symbols, profile->symbol_pid, &image->module);
    if (self->has_loss)
        etw_heaps_note_loss(&self->heaps);
    if (self->tracing.profiles.target_count == PROCESS_LIMIT)
        fact_put_note(&self->batch.facts, NOTE_HEAP,
                      "The table of heaps is full: only the trace's first %d processes are shown.",
                      PROCESS_LIMIT);
}

struct etl_heaps *etl_heaps_open(struct reading *reading, struct etw_decoder *decoder,
                                 struct pipeline *pipeline, int64_t end_ns)
{
    struct etl_heaps *self = array_allocate(1, sizeof *self);
    *self = (struct etl_heaps){.reading = reading, .pipeline = pipeline, .end_ns = end_ns};
    tracing_init(&self->tracing, NULL, reading->symbols);
    self->heaps = (struct etw_heaps){.profiles = &self->tracing.profiles,
                                     .tick_ns = end_ns < SHORT_TRACE_NS ? NS_PER_S / 10 : NS_PER_S,
                                     .on_stranger = follow,
                                     .context = self};
    survey(self, decoder);
    decoder->heaps = &self->heaps;
    return self;
}

static void hand_over(struct etl_heaps *self)
{
    heap_profiles_carry(&self->tracing.profiles, self->heaps.told_ns, &self->batch.events);
    self->tracing.profiles.open_times.earliest_ns = self->heaps.told_ns;
    tracing_request_names(&self->tracing);
    pipeline_add(self->pipeline, &self->batch);
}

int64_t etl_heaps_release(struct etl_heaps *self, int64_t watermark_ns)
{
    if (!self)
        return watermark_ns;
    /* A stack is logged a moment after its call, perhaps in the next buffer. */
    int64_t told_ns = self->heaps.told_ns;
    if (etw_heaps_emit(&self->heaps, watermark_ns - self->heaps.tick_ns / 10, &self->batch) >
        told_ns)
        hand_over(self);
    return self->heaps.told_ns;
}

void etl_heaps_finish(struct etl_heaps *self)
{
    if (!self)
        return;
    if (!self->reading->cancelled) {
        etw_heaps_finish(&self->heaps, self->end_ns, &self->batch);
        hand_over(self);
    }

    etw_heaps_free(&self->heaps);
    tracing_free(&self->tracing);
    batch_free(&self->batch);
    id_map_free(&self->traced);
    ARRAY_EACH (image, &self->images)
        module_free(&image->module);
    ARRAY_FREE(&self->images);
    ARRAY_FREE(&self->ends);
    free(self);
}
