/* Reads little-endian values from untrusted bytes.
 *
 * A read past the end yields zero and sets `overrun`, which stays set: a decoder reads a whole
 * layout and then asks once whether it fitted. */
#pragma once

#include "decode/support/basics.h"

struct reader {
    const uint8_t *next;
    size_t left;
    bool overrun;
};

static inline struct reader reader_of(const void *data, size_t size)
{
    return (struct reader){.next = data, .left = size};
}

/* The load functions trust their caller to have checked the length. */
static inline uint16_t load_u16(const uint8_t *at)
{
    return (uint16_t)(at[0] | at[1] << 8);
}

static inline uint32_t load_u32(const uint8_t *at)
{
    return load_u16(at) | (uint32_t)load_u16(at + 2) << 16;
}

static inline uint64_t load_u64(const uint8_t *at)
{
    return load_u32(at) | (uint64_t)load_u32(at + 4) << 32;
}

/* Returns the next `size` bytes, or NULL when there are fewer. */
static inline const uint8_t *read_bytes(struct reader *reader, uint64_t size)
{
    const uint8_t *start = reader->next;
    if (size > reader->left) {
        reader->left = 0;
        reader->overrun = true;
        return NULL;
    }
    if (size > 0)
        reader->next += size;
    reader->left -= (size_t)size;
    return start;
}

static inline void read_skip(struct reader *reader, uint64_t size)
{
    (void)read_bytes(reader, size);
}

/* A reader of the next `size` bytes alone. */
static inline struct reader read_part(struct reader *reader, uint64_t size)
{
    const uint8_t *start = read_bytes(reader, size);
    return reader->overrun ? (struct reader){.overrun = true} : reader_of(start, (size_t)size);
}

static inline uint8_t read_u8(struct reader *reader)
{
    const uint8_t *at = read_bytes(reader, 1);
    return at ? *at : 0;
}

static inline uint16_t read_u16(struct reader *reader)
{
    const uint8_t *at = read_bytes(reader, 2);
    return at ? load_u16(at) : 0;
}

static inline uint32_t read_u32(struct reader *reader)
{
    const uint8_t *at = read_bytes(reader, 4);
    return at ? load_u32(at) : 0;
}

static inline uint64_t read_u64(struct reader *reader)
{
    const uint8_t *at = read_bytes(reader, 8);
    return at ? load_u64(at) : 0;
}

static inline uint64_t read_pointer(struct reader *reader, unsigned pointer_bytes)
{
    return pointer_bytes == 4 ? read_u32(reader) : read_u64(reader);
}

enum { VARINT_LIMIT_BYTES = 10 };

uint64_t reader_long_varint(struct reader *reader);

/* Unsigned LEB128. */
static inline uint64_t read_varint(struct reader *reader)
{
    /* Most take one byte or two, in an order that no branch predictor can learn. */
    if (reader->left >= 2) {
        uint64_t low = reader->next[0], has_second = low >> 7;
        uint64_t high = reader->next[1] & -has_second;
        if (high < 0x80) {
            reader->next += 1 + has_second;
            reader->left -= 1 + has_second;
            return (low & 0x7f) | high << 7;
        }
    }
    struct reader copy = *reader; /* so that the caller's can stay in registers */
    uint64_t value = reader_long_varint(&copy);
    *reader = copy;
    return value;
}

/* A varint that is a time or a length; one beyond TIME_LIMIT_NS counts as an overrun. */
static inline int64_t read_varint_ns(struct reader *reader)
{
    uint64_t value = read_varint(reader);
    if (value <= (uint64_t)TIME_LIMIT_NS)
        return (int64_t)value;
    reader->overrun = true;
    return 0;
}
