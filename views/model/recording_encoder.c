#include "views/model/recording_encoder.h"

#include "decode/pt/blob.h"
#include "views/model/model.h"

#define NAMES_LIMIT_BYTES (16 * MIB)
#define FIRST_CHECKPOINT_NS (2 * NS_PER_S)
#define CHECKPOINT_INTERVAL_NS (60 * NS_PER_S)
enum { BYTES_PER_CHECKPOINT_BYTE = 8 };

static struct place write_chunk(struct recorder *recorder, struct chunk chunk)
{
    struct place place = {recorder->written_bytes, (uint32_t)chunk.size};
    recorder->out.take(recorder->out.context, chunk);
    recorder->written_bytes += chunk.size;
    return place;
}

void recorder_begin(struct recorder *recorder)
{
    recorder->facts.names_limit_bytes = NAMES_LIMIT_BYTES;
    recorder->index.buckets = buckets_for(&recorder->facts);
    file_header_put(&recorder->encoded, FORMAT_VERSION);
    write_chunk(recorder, (struct chunk){recorder->encoded.items, recorder->encoded.count, NULL});
}

/* Repeats all the facts that hold, so that one damaged chunk does not cost the machine's names. */
static void write_checkpoint(struct recorder *recorder)
{
    recorder->scratch.count = 0;
    fact_table_encode(&recorder->facts, &recorder->scratch);
    recorder->index.facts =
        write_chunk(recorder, facts_chunk_encode(&recorder->encoded, &recorder->scratch));
    recorder->checkpoint_ns = recorder->span.to_ns + CHECKPOINT_INTERVAL_NS;
    recorder->next_checkpoint_bytes =
        recorder->written_bytes + (uint64_t)BYTES_PER_CHECKPOINT_BYTE * recorder->index.facts.size;
}

static void write_summary(void *context, unsigned level, struct span span, struct chunk summary)
{
    struct recorder *recorder = context;
    struct index_entry entry = {.level = level, .span = span};
    if (level == 0)
        entry.events = write_chunk(
            recorder, (struct chunk){recorder->encoded.items, recorder->encoded.count, NULL});
    entry.summary = write_chunk(recorder, summary);
    index_entry_put(&recorder->index.entries, &recorder->cursor, &entry);
}

/* Leaves the part of the chunk that lies in the window both decoded and in `encoded`. */
static bool cut_to_window(struct recorder *recorder, struct chunk chunk)
{
    struct reader payload = chunk_payload(chunk);
    struct span span;
    if (!span_read(&payload, &span) || span.from_ns < recorder->span.to_ns)
        return false;
    if (!recorder->has_origin)
        recorder->origin_ns = span.from_ns;
    recorder->has_origin = true;
    struct span window = window_on_clock(recorder->window, recorder->origin_ns);
    bool whole = span_contains(window, span) && recorder->lead_in.targets.count == 0;
    bool is_kept = span_contains(window, span) || span_length_ns(span_overlap(window, span)) > 0;
    bool leads_in = span.from_ns < window.from_ns &&
                    span.to_ns > round_down(window.from_ns, COMPLETE_SAMPLE_NS);
    if (!(is_kept || leads_in) || !tracks_decode(&recorder->tracks, chunk))
        return false;
    if (leads_in)
        delta_decoder_apply_until(&recorder->lead_in, &recorder->tracks.segment, window.from_ns);
    if (!is_kept)
        return false;

    recorder->encoded.count = 0;
    if (whole) {
        put_bytes(&recorder->encoded, chunk.bytes, chunk.size);
    } else {
        segment_trim(&recorder->tracks.segment, window);
        delta_decoder_open_segment(&recorder->lead_in, &recorder->tracks.segment);
        tracks_build(&recorder->tracks);
        segment_encode(&recorder->tracks.codec, &recorder->tracks.segment, &recorder->encoded);
    }
    return true;
}

static void take_events(struct recorder *recorder, struct chunk chunk)
{
    const struct segment *segment = &recorder->tracks.segment;
    if (!cut_to_window(recorder, chunk))
        return;
    if (!recorder->has_events) {
        recorder->index.buckets = buckets_for(&recorder->facts);
        recorder->span.from_ns = segment->span.from_ns;
        recorder->checkpoint_ns = segment->span.from_ns + FIRST_CHECKPOINT_NS;
    }
    recorder->has_events = true;
    recorder->span.to_ns = segment->span.to_ns;
    recorder->index.event_count += segment_event_count(segment);
    summarizer_add(&recorder->summarizer, &recorder->tracks, &recorder->index.buckets,
                   (struct summary_sink){write_summary, recorder});
    if (recorder->span.to_ns >= recorder->checkpoint_ns &&
        recorder->written_bytes >= recorder->next_checkpoint_bytes)
        write_checkpoint(recorder);
}

static bool is_about_the_input(const struct event *fact)
{
    return fact->kind == FACT_NOTE && fact->note.topic == NOTE_FILE_REST;
}

static void take_facts(struct recorder *recorder, struct chunk chunk)
{
    struct event fact;
    char text[TEXT_LIMIT_BYTES];
    struct bytes kept = {0};
    bool is_whole = true;
    if (!facts_chunk_decode(chunk, &recorder->scratch))
        return;
    for (struct reader facts = bytes_reader(&recorder->scratch); fact_next(&facts, &fact, text);) {
        is_whole &= !is_about_the_input(&fact);
        if (!is_about_the_input(&fact)) {
            fact_table_put(&recorder->facts, &fact, text);
            fact_put(&kept, &fact, text);
        }
    }
    write_chunk(recorder, is_whole ? chunk : facts_chunk_encode(&recorder->encoded, &kept));
    ARRAY_FREE(&kept);
}

void recorder_take(void *recorder, struct chunk chunk)
{
    if (chunk_type(chunk) == CHUNK_EVENTS)
        take_events(recorder, chunk);
    else if (chunk_type(chunk) == CHUNK_FACTS)
        take_facts(recorder, chunk);
    else if (chunk_type(chunk) == CHUNK_BLOB)
        write_chunk(recorder, blob_compress(chunk, &((struct recorder *)recorder)->encoded));
}

void recorder_finish(struct recorder *recorder)
{
    write_checkpoint(recorder);
    struct place index = write_chunk(recorder, index_encode(&recorder->encoded, &recorder->index));
    write_chunk(recorder, end_chunk_encode(&recorder->encoded, index.offset));

    fact_table_free(&recorder->facts);
    tracks_free(&recorder->tracks);
    delta_decoder_free(&recorder->lead_in);
    summarizer_free(&recorder->summarizer);
    ARRAY_FREE(&recorder->index.entries);
    ARRAY_FREE(&recorder->encoded);
    ARRAY_FREE(&recorder->scratch);
}
