/* The container that the history and a recording share. docs/recording-format.md has the bytes. */
#pragma once

#include "decode/support/bytes.h"

enum {
    FORMAT_VERSION = 1,
    FILE_HEADER_BYTES = 16,
    CHUNK_HEADER_BYTES = 20,
    CHUNK_LIMIT_BYTES = 256 * 1024 * 1024,
};

enum chunk_type {
    CHUNK_EVENTS = 1,
    CHUNK_FACTS = 2,
    CHUNK_SUMMARY = 3,
    CHUNK_INDEX = 4,
    CHUNK_END = 5,
    CHUNK_BLOB = 6,      /* a part of a PT snapshot */
    CHUNK_TRACER = 0x80, /* never recorded */
};

/* A view of one whole chunk, header included. It does not own the bytes. */
struct chunk {
    const uint8_t *bytes;
    size_t size;
    /* Optional, and only during a sink's call: what it was encoded from, which spares decoding. */
    const struct segment *origin;
};

/* Receives chunks in order. The bytes last only for the call. */
struct chunk_sink {
    void (*take)(void *context, struct chunk chunk);
    void *context;
};

/* For bytes that are already known to start with a whole chunk. */
static inline struct chunk chunk_at(const uint8_t *bytes)
{
    return (struct chunk){bytes, CHUNK_HEADER_BYTES + (size_t)load_u32(bytes + 8), NULL};
}

static inline uint32_t chunk_type(struct chunk chunk)
{
    return load_u32(chunk.bytes + 4);
}

static inline struct reader chunk_payload(struct chunk chunk)
{
    return reader_of(chunk.bytes + CHUNK_HEADER_BYTES, chunk.size - CHUNK_HEADER_BYTES);
}

/* Empties `out` and leaves room for a header. Append the payload, then call chunk_finish. */
void chunk_begin(struct bytes *out);
struct chunk chunk_finish(struct bytes *out, uint32_t type);

enum chunk_check { CHUNK_WHOLE, CHUNK_INCOMPLETE, CHUNK_DAMAGED };

/* Looks at the start of `data`. When whole, `*chunk` is the chunk there. When damaged,
 * `chunk->size` is how many bytes to skip before looking again. */
enum chunk_check chunk_check(const uint8_t *data, size_t size, struct chunk *chunk);

void recording_header_put(struct bytes *out, uint32_t version);

enum file_header { FILE_FOREIGN, FILE_RECORDING, FILE_HEADER_DAMAGED };

/* Wants FILE_HEADER_BYTES + CHUNK_HEADER_BYTES where the file has them: a recording whose header
 * is damaged is known by its first chunk. */
enum file_header recording_header_check(const uint8_t *data, size_t size, uint32_t *version);

/* Facts as fact_put wrote them, compressed into a chunk and back. */
struct chunk chunk_encode_facts(struct bytes *out, const struct bytes *facts);
bool chunk_decode_facts(struct chunk chunk, struct bytes *facts);
