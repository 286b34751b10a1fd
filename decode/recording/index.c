#include "decode/recording/index.h"

static void place_put(struct bytes *out, struct index_cursor *cursor, struct place place)
{
    bytes_put_varint(out, place.offset - cursor->offset);
    bytes_put_varint(out, place.size);
    cursor->offset = place.offset + place.size;
}

static struct place place_read(struct reader *reader, struct index_cursor *cursor)
{
    uint64_t offset = cursor->offset + read_varint(reader), size = read_varint(reader);
    if (size < CHUNK_HEADER_BYTES || size > CHUNK_HEADER_BYTES + CHUNK_LIMIT_BYTES)
        reader->overrun = true;
    cursor->offset = offset + size;
    return (struct place){offset, (uint32_t)size};
}

void index_entry_put(struct bytes *entries, struct index_cursor *cursor,
                     const struct index_entry *entry)
{
    bytes_put_u8(entries, (uint8_t)entry->level);
    bytes_put_varint(entries, (uint64_t)(entry->span.to_ns - cursor->end_ns));
    bytes_put_varint(entries, (uint64_t)span_length_ns(entry->span));
    cursor->end_ns = entry->span.to_ns;
    if (entry->level == 0)
        place_put(entries, cursor, entry->events);
    place_put(entries, cursor, entry->summary);
}

bool index_entry_next(struct reader *entries, struct index_cursor *cursor,
                      struct index_entry *entry)
{
    if (entries->left == 0)
        return false;
    *entry = (struct index_entry){.level = read_u8(entries)};
    entry->span.to_ns = cursor->end_ns + read_varint_ns(entries);
    entry->span.from_ns = entry->span.to_ns - read_varint_ns(entries);
    cursor->end_ns = entry->span.to_ns;
    if (entry->level == 0)
        entry->events = place_read(entries, cursor);
    entry->summary = place_read(entries, cursor);
    if (entry->level >= SUMMARY_LEVEL_COUNT || entry->span.from_ns < 0 ||
        entry->span.to_ns > TIME_LIMIT_NS)
        entries->overrun = true;
    return !entries->overrun;
}

struct chunk index_encode(struct bytes *out, const struct index *index)
{
    struct compressor compressor = {0};
    chunk_begin(out);
    place_put(out, &(struct index_cursor){0}, index->facts);
    bytes_put_varint(out, index->event_count);
    bytes_put_varint(out, index->buckets.count);
    for (size_t i = 0; i < index->buckets.count; i++)
        bytes_put_varint(out, (uint64_t)index->buckets.limits_ns[i]);
    column_put(&compressor, out, &index->entries, true);
    column_free_compressor(&compressor);
    return chunk_finish(out, CHUNK_INDEX);
}

bool index_decode(struct chunk chunk, struct index *index)
{
    struct compressor compressor = {0};
    struct reader payload = chunk_payload(chunk);
    index->facts = place_read(&payload, &(struct index_cursor){0});
    index->event_count = read_varint(&payload);
    uint64_t limit_count = read_varint(&payload);
    if (limit_count == 0 || limit_count > BUCKET_LIMIT_COUNT)
        return false;
    index->buckets.count = (size_t)limit_count;
    for (size_t i = 0; i < limit_count; i++)
        index->buckets.limits_ns[i] = read_varint_ns(&payload);
    bool valid =
        chunk_type(chunk) == CHUNK_INDEX && column_read(&compressor, &payload, &index->entries);
    column_free_compressor(&compressor);
    return valid;
}

struct chunk index_encode_end(struct bytes *out, uint64_t index_offset)
{
    chunk_begin(out);
    bytes_put_integer(out, index_offset, 8);
    return chunk_finish(out, CHUNK_END);
}
