#include "sources/files/recording.h"

#include "decode/batch.h"
#include "decode/files/joined.h"
#include "decode/recording/segment.h"

#include <inttypes.h>

enum { READ_BYTES = 256 * 1024 };

struct scan {
    struct reading *reading;
    struct bytes window; /* read, and not yet used from `used` on */
    size_t used;
    uint64_t offset; /* of the next read */
    uint64_t damaged_bytes;
    int64_t delivered_ns;
    bool complete, is_drained;
};

static bool read_more(struct scan *scan)
{
    const struct file_view *file = &scan->reading->file;
    if (scan->is_drained)
        return false;
    ARRAY_REMOVE(&scan->window, 0, scan->used);
    scan->used = 0;
    size_t size = file->read_at(file->context, scan->offset,
                                bytes_put_space(&scan->window, READ_BYTES), READ_BYTES);
    scan->window.count -= READ_BYTES - size;
    scan->offset += size;
    reading_progress(scan->reading, scan->offset, file->size);
    scan->is_drained = size == 0;
    return size > 0;
}

static void deliver(struct scan *scan, struct chunk chunk)
{
    scan->reading->sink.take(scan->reading->sink.context, chunk);
}

/* A summary whose events were damaged still tells how long they were, so that a gap at either
 * end of the recording shows as one. */
static void deliver_gap(struct scan *scan, struct span span)
{
    struct segment gap = {.span = {MAX(span.from_ns, scan->delivered_ns), span.to_ns}};
    struct segment_codec codec = {0};
    struct bytes encoded = {0};
    deliver(scan, segment_encode(&codec, &gap, &encoded));
    segment_codec_free(&codec);
    ARRAY_FREE(&encoded);
}

/* Summaries are made anew from the events, and unknown types are a later version's. */
static void use_chunk(struct scan *scan, struct chunk chunk)
{
    struct reader payload = chunk_payload(chunk);
    struct span span;
    uint32_t type = chunk_type(chunk);
    if (type == CHUNK_FACTS || type == CHUNK_EVENTS || type == CHUNK_BLOB)
        deliver(scan, chunk);
    if ((type == CHUNK_EVENTS || type == CHUNK_SUMMARY) && segment_read_span(&payload, &span) &&
        span.to_ns > scan->delivered_ns) {
        if (type == CHUNK_SUMMARY)
            deliver_gap(scan, span);
        scan->delivered_ns = span.to_ns;
    }
    scan->complete = type == CHUNK_END;
}

static void skip_file_header(struct scan *scan)
{
    uint32_t version;
    while (scan->window.count < FILE_HEADER_BYTES && read_more(scan))
        continue;
    scan->used = MIN(scan->window.count, FILE_HEADER_BYTES);
    if (scan->used == FILE_HEADER_BYTES &&
        recording_header_check(scan->window.items, scan->used, &version) != FILE_RECORDING)
        scan->damaged_bytes += FILE_HEADER_BYTES;
}

/* The file from `used` on. A stream cannot go back for what is in the window. */
static size_t read_rest(void *context, uint64_t offset, void *out, size_t size)
{
    struct scan *scan = context;
    const struct file_view *file = &scan->reading->file;
    if (scan->reading->cancelled)
        return 0;
    if (offset >= scan->offset)
        return scan->is_drained ? 0 : file->read_at(file->context, offset, out, size);
    size_t held = (size_t)(scan->offset - offset);
    memcpy(out, scan->window.items + scan->window.count - held, MIN(size, held));
    return MIN(size, held);
}

/* Steps over bytes that are no whole chunk. False when another capture starts among them, as after
 * a recording that was cut; `used` is then at its start. */
static bool step_over(struct scan *scan, size_t size)
{
    while (scan->window.count - scan->used < size + JOINT_BYTES && read_more(scan))
        continue;
    for (size_t end = scan->used + size; scan->used < end; scan->used++)
        if (joined_capture_starting_at(scan->window.items + scan->used,
                                       scan->window.count - scan->used))
            return false;
    return true;
}

static void deliver_notes(struct scan *scan)
{
    struct bytes notes = {0}, encoded = {0};
    if (scan->damaged_bytes > 0)
        fact_put_note(&notes, NOTE_FILE_DAMAGED,
                      "The recording is damaged: %" PRIu64 " byte%s failed their checksum and were "
                      "left out. Time that they covered shows as unknown.",
                      scan->damaged_bytes, plural(scan->damaged_bytes));
    scan->reading->is_past_end = scan->complete;
    joined_note_rest((struct file_view){read_rest, scan, scan->reading->file.size},
                     scan->reading->skipped_bytes, scan->offset - (scan->window.count - scan->used),
                     &notes);
    if (!scan->complete)
        fact_put_note(
            &notes, NOTE_FILE_CUT,
            "The recording has no end: it was cut short, or is still being written. All its "
            "whole chunks are shown.");
    if (notes.count > 0)
        deliver(scan, chunk_encode_facts(&encoded, &notes));
    scan->reading->damaged = notes.count > 0;
    ARRAY_FREE(&notes);
    ARRAY_FREE(&encoded);
}

void file_read_recording(struct reading *reading)
{
    struct scan scan = {.reading = reading};
    skip_file_header(&scan);
    while (!scan.complete && !reading->cancelled) {
        struct chunk chunk;
        enum chunk_check check =
            chunk_check(scan.window.items + scan.used, scan.window.count - scan.used, &chunk);
        if (check == CHUNK_WHOLE) {
            use_chunk(&scan, chunk);
            scan.used += chunk.size;
        } else if (check == CHUNK_DAMAGED) {
            if (!step_over(&scan, chunk.size))
                break;
            scan.damaged_bytes += chunk.size;
        } else if (!read_more(&scan)) {
            step_over(&scan, scan.window.count - scan.used);
            break;
        }
    }
    if (!reading->cancelled)
        deliver_notes(&scan);
    ARRAY_FREE(&scan.window);
}
