#include "decode/support/reader.h"

uint64_t reader_long_varint(struct reader *reader)
{
    uint64_t value = 0;
    for (size_t i = 0; i < MIN(reader->left, VARINT_LIMIT_BYTES); i++) {
        value |= (uint64_t)(reader->next[i] & 0x7f) << 7 * i;
        if (reader->next[i] < 0x80) {
            read_skip(reader, i + 1);
            return value;
        }
    }
    reader->left = 0;
    reader->overrun = true;
    return 0;
}
