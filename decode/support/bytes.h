/* A growable run of bytes, for encoders and for text. A zeroed one is empty and valid. */
#pragma once

#include "decode/support/array.h"
#include "decode/support/reader.h"

struct bytes {
    uint8_t *items;
    size_t count, capacity;
};

/* Appends `size` uninitialised bytes and returns their address. */
uint8_t *bytes_put_space(struct bytes *bytes, size_t size);
void bytes_put(struct bytes *bytes, const void *data, size_t size);
/* Appends the low `size` bytes of value, little-endian. */
void bytes_put_integer(struct bytes *bytes, uint64_t value, size_t size);
/* Appends a varint length and then the part. */
void bytes_put_part(struct bytes *bytes, const struct bytes *part);
/* Appends text, and keeps a NUL just past the end so that `items` is a C string. */
void bytes_printf(struct bytes *bytes, const char *format, ...) PRINTF_LIKE(2, 3);

static inline void bytes_put_u8(struct bytes *bytes, uint8_t value)
{
    *ARRAY_PUSH(bytes) = value;
}

/* Returns its end. There must be room for VARINT_LIMIT_BYTES. */
static inline uint8_t *store_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x4000; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    uint64_t has_second = value >= 0x80;
    at[0] = (uint8_t)(value | has_second << 7);
    at[has_second] = (uint8_t)(value >> 7 * has_second);
    return at + 1 + has_second;
}

static inline void bytes_put_varint(struct bytes *bytes, uint64_t value)
{
    ARRAY_RESERVE(bytes, bytes->count + VARINT_LIMIT_BYTES);
    bytes->count = (size_t)(store_varint(bytes->items + bytes->count, value) - bytes->items);
}

static inline struct reader bytes_reader(const struct bytes *bytes)
{
    return reader_of(bytes->items, bytes->count);
}
