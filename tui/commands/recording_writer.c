#include "tui/commands/recording_writer.h"

#include "sources/thread.h"
#include "tui/say.h"

#include <inttypes.h>

/* Live, this rides out a disk that stalls for minutes. */
#define LIVE_QUEUE_BYTES (32 * MIB)
#define FILE_QUEUE_BYTES MIB
/* A live stream goes out in slices, so that a slow reader can be told from one that has stalled. */
#define STREAM_SLICE_BYTES (4 * KIB)

static void ring(struct recording_writer *writer)
{
    uv_mutex_lock(&writer->doorbell_lock);
    if (!writer->is_given_up)
        uv_async_send(&writer->doorbell);
    uv_mutex_unlock(&writer->doorbell_lock);
}

static void hold(void *context, struct chunk chunk)
{
    bytes_put(&((struct recording_writer *)context)->pending, chunk.bytes, chunk.size);
}

/* Each run of chunks goes out at once and unbuffered, so that a kill loses none of it. */
static bool flush(struct recording_writer *writer)
{
    struct bytes *pending = &writer->pending;
    bool is_sliced = writer->settings.pace == PACE_LIVE && !writer->output.is_regular;
    for (size_t at = 0, size; at < pending->count && !fault_is_set(&writer->fault); at += size) {
        size = MIN(pending->count - at, is_sliced ? STREAM_SLICE_BYTES : SIZE_MAX);
        if (output_write(&writer->output, pending->items + at, size, &writer->fault))
            writer->written_bytes += size;
    }
    if (!fault_is_set(&writer->fault))
        writer->recorded_ns = span_length_ns(writer->encoder.span);
    pending->count = 0;
    return !fault_is_set(&writer->fault);
}

static void close_output(struct recording_writer *writer)
{
    struct fault closing;
    /* A file that was to replace another must not do so half written. */
    writer->is_discarded = writer->abandoned ||
                           (writer->is_empty && writer->settings.window.from_ns > 0) ||
                           (fault_is_set(&writer->fault) && writer->output.draft);
    if (writer->is_discarded)
        output_discard(&writer->output);
    else if (!output_close(&writer->output, &closing) && !fault_is_set(&writer->fault))
        writer->fault = closing;
}

static void write_recording(void *context)
{
    struct recording_writer *writer = context;
    struct recording_encoder *encoder = &writer->encoder;
    struct bytes taken = {0};
    /* A live recording must be found under its name even after a kill. */
    if (writer->settings.pace == PACE_LIVE)
        output_commit(&writer->output, &writer->fault);
    recording_encoder_begin(encoder);
    while (queue_take(&writer->queue, &taken, true)) {
        if (writer->settings.pace == PACE_PULLED)
            ring(writer);
        queue_deliver(&taken, (struct chunk_sink){recording_encoder_take, encoder});
        if (!flush(writer))
            break;
    }
    queue_close(&writer->queue);
    writer->is_empty = !encoder->has_events;
    recording_encoder_finish(encoder);
    flush(writer);
    close_output(writer);
    ARRAY_FREE(&taken);
    writer->finished = true;
    ring(writer);
}

static void end_unwritten(struct recording_writer *writer)
{
    recording_writer_abandon(writer);
    close_output(writer);
    writer->finished = true;
    ring(writer);
}

static void on_doorbell(uv_async_t *doorbell)
{
    struct recording_writer *writer = doorbell->data;
    if (writer->ended)
        return;
    writer->ended = writer->finished;
    if (writer->ended && writer->has_thread)
        uv_thread_join(&writer->thread);
    writer->settings.on_change(writer->settings.context);
}

struct recording_writer *recording_writer_start(uv_loop_t *loop, struct output *output,
                                                const struct recording_writer_settings *settings)
{
    struct recording_writer *writer =
        array_duplicate(&(struct recording_writer){.settings = *settings}, sizeof *writer);
    writer->name = array_duplicate(output_name(output), strlen(output_name(output)) + 1);
    writer->output = *output;
    writer->encoder.out = (struct chunk_sink){hold, writer};
    writer->encoder.window = settings->window;
    queue_init(&writer->queue, settings->pace == PACE_LIVE ? LIVE_QUEUE_BYTES : FILE_QUEUE_BYTES,
               NULL);
    uv_async_init(loop, &writer->doorbell, on_doorbell);
    writer->doorbell.data = writer;
    if (uv_mutex_init(&writer->doorbell_lock) != 0)
        abort();
    writer->has_thread = thread_start(&writer->thread, write_recording, writer,
                                      "write the recording", &writer->fault);
    if (!writer->has_thread)
        end_unwritten(writer);
    return writer;
}

void recording_writer_take(struct recording_writer *writer, struct chunk chunk)
{
    enum pace pace = writer->settings.pace;
    bool may_drop = pace == PACE_LIVE && chunk_type(chunk) == CHUNK_EVENTS;
    if (may_drop && !recording_writer_has_room(writer))
        writer->dropped_chunks++;
    else
        queue_put(&writer->queue, chunk, pace == PACE_WAITED);
}

void recording_writer_take_facts(struct recording_writer *writer, const struct fact_table *table)
{
    struct bytes facts = {0}, encoded = {0};
    fact_table_encode(table, &facts);
    recording_writer_take(writer, chunk_encode_facts(&encoded, &facts));
    ARRAY_FREE(&facts);
    ARRAY_FREE(&encoded);
}

bool recording_writer_has_room(struct recording_writer *writer)
{
    return queue_has_room(&writer->queue);
}

/* The first chunk of `unsaved` that starts before `until_ns`, or NULL. `unsaved` moves past it. */
static const struct node *next_unsaved(const struct history *history, struct span *unsaved,
                                       int64_t until_ns)
{
    const struct node_list *chunks = &history->levels[0];
    size_t next = history_node_after(chunks, unsaved->from_ns);
    if (next == chunks->count || chunks->items[next].span.from_ns >= MIN(unsaved->to_ns, until_ns))
        return NULL;
    unsaved->from_ns = MAX(chunks->items[next].span.to_ns, unsaved->from_ns + 1);
    return &chunks->items[next];
}

static void take_node(struct recording_writer *writer, struct history *history,
                      const struct node *node)
{
    struct chunk chunk;
    if (queue_used_bytes(&writer->queue) < history->limit_bytes + LIVE_QUEUE_BYTES &&
        history_load(history, &node->events, &chunk))
        recording_writer_take(writer, chunk);
    else
        writer->dropped_chunks++;
}

bool recording_writer_take_history(struct recording_writer *writer, struct history *history,
                                   struct span *unsaved)
{
    while (writer->settings.pace == PACE_WAITED || recording_writer_has_room(writer)) {
        const struct node *node = next_unsaved(history, unsaved, unsaved->to_ns);
        if (!node)
            return true;
        take_node(writer, history, node);
    }
    return false;
}

void recording_writer_rescue_history(struct recording_writer *writer, struct history *history,
                                     struct span *unsaved, int64_t until_ns)
{
    for (const struct node *node; (node = next_unsaved(history, unsaved, until_ns));)
        take_node(writer, history, node);
}

void recording_writer_warn_of_gaps(const struct recording_writer *writer)
{
    if (writer->dropped_chunks > 0)
        say("warning: %s could not keep up, so %" PRIu64 " chunks are missing from it",
            writer->name, writer->dropped_chunks);
}

void recording_writer_finish(struct recording_writer *writer)
{
    queue_close(&writer->queue);
}

void recording_writer_abandon(struct recording_writer *writer)
{
    writer->abandoned = true;
    recording_writer_finish(writer);
}

void recording_writer_give_up(struct recording_writer *writer)
{
    uv_mutex_lock(&writer->doorbell_lock);
    writer->is_given_up = true;
    uv_mutex_unlock(&writer->doorbell_lock);
    uv_close((uv_handle_t *)&writer->doorbell, NULL);
}

static void on_closed(uv_handle_t *doorbell)
{
    struct recording_writer *writer = doorbell->data;
    queue_free(&writer->queue);
    uv_mutex_destroy(&writer->doorbell_lock);
    ARRAY_FREE(&writer->pending);
    free(writer->name);
    free(writer);
}

void recording_writer_free(struct recording_writer *writer)
{
    uv_close((uv_handle_t *)&writer->doorbell, on_closed);
}
