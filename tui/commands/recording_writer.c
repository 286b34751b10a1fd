#include "tui/commands/recording_writer.h"

#include "tui/say.h"

#include <inttypes.h>

/* Live, this rides out a disk that stalls for minutes. */
#define LIVE_QUEUE_BYTES (32 * MIB)
#define FILE_QUEUE_BYTES MIB
/* A live stream goes out in slices, so that a slow reader can be told from one that has stalled. */
#define STREAM_SLICE_BYTES (4 * KIB)

static void ring(struct recording *recording)
{
    uv_mutex_lock(&recording->doorbell_lock);
    if (!recording->is_given_up)
        uv_async_send(&recording->doorbell);
    uv_mutex_unlock(&recording->doorbell_lock);
}

static void hold(void *context, struct chunk chunk)
{
    put_bytes(&((struct recording *)context)->pending, chunk.bytes, chunk.size);
}

/* Each run of chunks goes out at once and unbuffered, so that a kill loses none of it. */
static bool flush(struct recording *recording)
{
    struct bytes *pending = &recording->pending;
    bool is_sliced = recording->settings.pace == PACE_LIVE && !recording->output.is_regular;
    for (size_t at = 0, size; at < pending->count && !has_failed(&recording->fault); at += size) {
        size = MIN(pending->count - at, is_sliced ? STREAM_SLICE_BYTES : SIZE_MAX);
        if (output_write(&recording->output, pending->items + at, size, &recording->fault))
            recording->written_bytes += size;
    }
    if (!has_failed(&recording->fault))
        recording->recorded_ns = span_length_ns(recording->recorder.span);
    pending->count = 0;
    return !has_failed(&recording->fault);
}

static void close_output(struct recording *recording)
{
    struct fault closing;
    /* A file that was to replace another must not do so half written. */
    recording->is_discarded = recording->abandoned ||
                              (recording->is_empty && recording->settings.window.from_ns > 0) ||
                              (has_failed(&recording->fault) && recording->output.draft);
    if (recording->is_discarded)
        output_discard(&recording->output);
    else if (!output_close(&recording->output, &closing) && !has_failed(&recording->fault))
        recording->fault = closing;
}

static void write_recording(void *context)
{
    struct recording *recording = context;
    struct recorder *recorder = &recording->recorder;
    struct bytes taken = {0};
    /* A live recording must be found under its name even after a kill. */
    if (recording->settings.pace == PACE_LIVE)
        output_commit(&recording->output, &recording->fault);
    recorder_begin(recorder);
    while (queue_take(&recording->queue, &taken, true)) {
        if (recording->settings.pace == PACE_PULLED)
            ring(recording);
        deliver_chunks(&taken, (struct chunk_sink){recorder_take, recorder});
        if (!flush(recording))
            break;
    }
    queue_close(&recording->queue);
    recording->is_empty = !recorder->has_events;
    recorder_finish(recorder);
    flush(recording);
    close_output(recording);
    ARRAY_FREE(&taken);
    recording->finished = true;
    ring(recording);
}

static void on_doorbell(uv_async_t *doorbell)
{
    struct recording *recording = doorbell->data;
    if (recording->ended)
        return;
    recording->ended = recording->finished;
    if (recording->ended)
        uv_thread_join(&recording->thread);
    recording->settings.on_change(recording->settings.context);
}

struct recording *recording_start(uv_loop_t *loop, struct output *output,
                                  const struct recording_settings *settings)
{
    struct recording *recording = allocate_zeroed(1, sizeof *recording);
    recording->settings = *settings;
    recording->name = duplicate(output_name(output), strlen(output_name(output)) + 1);
    recording->output = *output;
    recording->recorder.out = (struct chunk_sink){hold, recording};
    recording->recorder.window = settings->window;
    queue_init(&recording->queue, settings->pace == PACE_LIVE ? LIVE_QUEUE_BYTES : FILE_QUEUE_BYTES,
               NULL);
    uv_async_init(loop, &recording->doorbell, on_doorbell);
    recording->doorbell.data = recording;
    if (uv_mutex_init(&recording->doorbell_lock) != 0 ||
        uv_thread_create(&recording->thread, write_recording, recording) != 0)
        abort();
    return recording;
}

void recording_take(struct recording *recording, struct chunk chunk)
{
    enum pace pace = recording->settings.pace;
    bool may_drop = pace == PACE_LIVE && chunk_type(chunk) == CHUNK_EVENTS;
    if (may_drop && !recording_has_room(recording))
        recording->dropped_chunks++;
    else
        queue_put(&recording->queue, chunk, pace == PACE_WAITED);
}

void recording_take_facts(struct recording *recording, const struct fact_table *table)
{
    struct bytes facts = {0}, encoded = {0};
    fact_table_encode(table, &facts);
    recording_take(recording, facts_chunk_encode(&encoded, &facts));
    ARRAY_FREE(&facts);
    ARRAY_FREE(&encoded);
}

bool recording_has_room(struct recording *recording)
{
    return queue_has_room(&recording->queue);
}

/* The first chunk of `unsaved` that starts before `until_ns`, or NULL. `unsaved` moves past it. */
static const struct node *next_unsaved(const struct history *history, struct span *unsaved,
                                       int64_t until_ns)
{
    const struct node_list *chunks = &history->levels[0];
    size_t next = node_after(chunks, unsaved->from_ns);
    if (next == chunks->count || chunks->items[next].span.from_ns >= MIN(unsaved->to_ns, until_ns))
        return NULL;
    unsaved->from_ns = MAX(chunks->items[next].span.to_ns, unsaved->from_ns + 1);
    return &chunks->items[next];
}

static void take_node(struct recording *recording, struct history *history, const struct node *node)
{
    struct chunk chunk;
    if (queue_used_bytes(&recording->queue) < history->limit_bytes + LIVE_QUEUE_BYTES &&
        history_load(history, &node->events, &chunk))
        recording_take(recording, chunk);
    else
        recording->dropped_chunks++;
}

bool recording_take_history(struct recording *recording, struct history *history,
                            struct span *unsaved)
{
    while (recording->settings.pace == PACE_WAITED || recording_has_room(recording)) {
        const struct node *node = next_unsaved(history, unsaved, unsaved->to_ns);
        if (!node)
            return true;
        take_node(recording, history, node);
    }
    return false;
}

void recording_rescue_history(struct recording *recording, struct history *history,
                              struct span *unsaved, int64_t until_ns)
{
    for (const struct node *node; (node = next_unsaved(history, unsaved, until_ns));)
        take_node(recording, history, node);
}

void recording_warn_of_gaps(const struct recording *recording)
{
    if (recording->dropped_chunks > 0)
        say("warning: %s could not keep up, so %" PRIu64 " chunks are missing from it",
            recording->name, recording->dropped_chunks);
}

void recording_finish(struct recording *recording)
{
    queue_close(&recording->queue);
}

void recording_abandon(struct recording *recording)
{
    recording->abandoned = true;
    recording_finish(recording);
}

void recording_give_up(struct recording *recording)
{
    uv_mutex_lock(&recording->doorbell_lock);
    recording->is_given_up = true;
    uv_mutex_unlock(&recording->doorbell_lock);
    uv_close((uv_handle_t *)&recording->doorbell, NULL);
}

static void on_closed(uv_handle_t *doorbell)
{
    struct recording *recording = doorbell->data;
    queue_free(&recording->queue);
    uv_mutex_destroy(&recording->doorbell_lock);
    ARRAY_FREE(&recording->pending);
    free(recording->name);
    free(recording);
}

void recording_free(struct recording *recording)
{
    uv_close((uv_handle_t *)&recording->doorbell, on_closed);
}
