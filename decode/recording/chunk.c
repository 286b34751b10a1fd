#include "decode/recording/chunk.h"

#include "decode/recording/column.h"

#include <zlib.h>

static const uint8_t signature[8] = {0x89, 'W', 'T', 'R', '\r', '\n', 0x1a, '\n'};
static const uint8_t sync_marker[4] = {0xf7, 'w', 't', 'c'};

static uint32_t checksum(const uint8_t *data, size_t size)
{
    return (uint32_t)crc32(0, data, (uInt)size);
}

void chunk_begin(struct bytes *out)
{
    out->count = 0;
    bytes_put_space(out, CHUNK_HEADER_BYTES);
}

struct chunk chunk_finish(struct bytes *out, uint32_t type)
{
    size_t size = out->count, payload_size = size - CHUNK_HEADER_BYTES;
    uint32_t payload_checksum = checksum(out->items + CHUNK_HEADER_BYTES, payload_size);
    out->count = 0;
    for (size_t i = 0; i < sizeof sync_marker; i++)
        bytes_put_u8(out, sync_marker[i]);
    bytes_put_integer(out, type, 4);
    bytes_put_integer(out, payload_size, 4);
    bytes_put_integer(out, payload_checksum, 4);
    bytes_put_integer(out, checksum(out->items, out->count), 4);
    out->count = size;
    return (struct chunk){out->items, size, NULL};
}

/* The header has its own checksum, so that a damaged length never makes a stream's reader wait. */
static bool is_chunk_header(const uint8_t *data)
{
    return memcmp(data, sync_marker, sizeof sync_marker) == 0 &&
           load_u32(data + 16) == checksum(data, 16) && load_u32(data + 8) <= CHUNK_LIMIT_BYTES;
}

enum chunk_check chunk_check(const uint8_t *data, size_t size, struct chunk *chunk)
{
    *chunk = (struct chunk){data, 0, NULL};
    if (size < CHUNK_HEADER_BYTES)
        return CHUNK_INCOMPLETE;
    if (!is_chunk_header(data)) {
        const uint8_t *candidate = memchr(data + 1, sync_marker[0], size - 1);
        chunk->size = candidate ? (size_t)(candidate - data) : size;
        return CHUNK_DAMAGED;
    }
    size_t payload_size = load_u32(data + 8);
    if (size - CHUNK_HEADER_BYTES < payload_size)
        return CHUNK_INCOMPLETE;
    chunk->size = CHUNK_HEADER_BYTES + payload_size;
    bool intact = load_u32(data + 12) == checksum(data + CHUNK_HEADER_BYTES, payload_size);
    return intact ? CHUNK_WHOLE : CHUNK_DAMAGED;
}

void recording_header_put(struct bytes *out, uint32_t version)
{
    size_t start = out->count;
    bytes_put(out, signature, sizeof signature);
    bytes_put_integer(out, version, 4);
    bytes_put_integer(out, checksum(out->items + start, 12), 4);
}

enum file_header recording_header_check(const uint8_t *data, size_t size, uint32_t *version)
{
    *version = FORMAT_VERSION;
    bool signed_as_ours =
        size >= sizeof signature && memcmp(data, signature, sizeof signature) == 0;
    if (signed_as_ours && size >= FILE_HEADER_BYTES && load_u32(data + 12) == checksum(data, 12)) {
        *version = load_u32(data + 8);
        return FILE_RECORDING;
    }
    bool chunk_follows =
        size >= FILE_HEADER_BYTES + CHUNK_HEADER_BYTES && is_chunk_header(data + FILE_HEADER_BYTES);
    return signed_as_ours || chunk_follows ? FILE_HEADER_DAMAGED : FILE_FOREIGN;
}

struct chunk chunk_encode_facts(struct bytes *out, const struct bytes *facts)
{
    struct compressor compressor = {0};
    chunk_begin(out);
    column_put(&compressor, out, facts, true);
    column_free_compressor(&compressor);
    return chunk_finish(out, CHUNK_FACTS);
}

bool chunk_decode_facts(struct chunk chunk, struct bytes *facts)
{
    struct compressor compressor = {0};
    struct reader payload = chunk_payload(chunk);
    bool decoded = column_read(&compressor, &payload, facts);
    column_free_compressor(&compressor);
    return decoded;
}
