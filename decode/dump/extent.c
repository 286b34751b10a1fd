#include "decode/dump/extent.h"

#include "decode/dump/reading.h"

enum { ROW_LIMIT = 65536 };

/* Of every stream in the directory, read or not. */
static uint64_t end_of_streams(const struct dump *dump)
{
    uint8_t header[16], row[12];
    uint64_t end = 0;
    dump_read_file(dump, 0, header, sizeof header);
    for (uint64_t i = 0;
         i < MIN(load_u32(header + 8), ROW_LIMIT) &&
         dump_read_file(dump, load_u32(header + 12) + i * sizeof row, row, sizeof row);
         i++)
        end = MAX(end, (uint64_t)load_u32(row + 8) + load_u32(row + 4));
    return end;
}

/* What drivers added follows a kernel dump's memory, as a chain of padded records. */
static uint64_t end_of_secondary_data(const struct dump *dump, uint64_t offset)
{
    uint8_t head[0x20];
    if (!dump_read_file(dump, offset, head, 16) || memcmp(head, "DumpBlob", 8) != 0)
        return 0;
    offset += load_u32(head + 8);
    for (size_t i = 0; i < ROW_LIMIT && dump_read_file(dump, offset, head, sizeof head) &&
                       load_u32(head) == sizeof head;
         i++)
        offset +=
            sizeof head + load_u32(head + 0x14) + load_u32(head + 0x18) + load_u32(head + 0x1c);
    return offset;
}

uint64_t dump_extent(const struct dump *dump)
{
    if (dump->format == DUMP_UNREADABLE || dump->damage[0])
        return dump->file.size;
    uint64_t end = dump->format == DUMP_PROCESS ? end_of_streams(dump)
                   : dump->format == DUMP_TRIAGE
                       ? end_of_secondary_data(dump, dump->kernel.secondary_offset)
                       : end_of_secondary_data(dump, dump->wanted_bytes);
    return MIN(MAX(end, dump->wanted_bytes), dump->file.size);
}
