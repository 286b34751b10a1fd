#include "decode/support/crc.h"

#include <zlib.h>

uint32_t crc_of_file(struct file_view file)
{
    uint8_t block[32 * KIB];
    uLong crc = 0;
    size_t size = sizeof block;
    for (uint64_t at = 0; at < file.size && size > 0; at += size) {
        size = file.read_at(file.context, at, block, sizeof block);
        crc = crc32(crc, block, (uInt)size);
    }
    return (uint32_t)crc;
}
