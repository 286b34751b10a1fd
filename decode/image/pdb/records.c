#include "decode/image/pdb/records.h"

enum {
    LF_CHAR = 0x8000,
    LF_SHORT,
    LF_USHORT,
    LF_LONG,
    LF_ULONG,
    LF_QUADWORD = 0x8009,
    LF_UQUADWORD,
};

bool pdb_take_record(struct msf *msf, struct msf_part *rest, struct pdb_record *record)
{
    uint8_t header[4];
    if (!msf_read(msf, *rest, header, sizeof header))
        return false;
    uint64_t size = load_u16(header) + 2u; /* the length does not count itself */
    if (size < sizeof header || size > rest->size)
        return false;
    record->kind = load_u16(header + 2);
    record->offset = rest->offset;
    record->body = msf_from(msf_take(rest, size), sizeof header);
    return true;
}

struct reader pdb_glimpse_record(struct msf *msf, struct msf_part part, uint64_t offset,
                                 uint16_t *kind)
{
    struct pdb_record record = {0};
    struct msf_part rest = msf_from(part, offset);
    bool is_whole = pdb_take_record(msf, &rest, &record);
    *kind = record.kind;
    return is_whole ? msf_glimpse(msf, record.body) : (struct reader){.overrun = true};
}

const char *pdb_read_name(struct reader *reader)
{
    const uint8_t *end = reader->left > 0 ? memchr(reader->next, 0, reader->left) : NULL;
    const uint8_t *name = read_bytes(reader, end ? (uint64_t)(end - reader->next) + 1 : UINT64_MAX);
    return name ? (const char *)name : "";
}

uint64_t pdb_read_number(struct reader *reader)
{
    uint16_t leaf = read_u16(reader);
    switch (leaf) {
    case LF_CHAR: return read_u8(reader);
    case LF_SHORT:
    case LF_USHORT: return read_u16(reader);
    case LF_LONG:
    case LF_ULONG: return read_u32(reader);
    case LF_QUADWORD:
    case LF_UQUADWORD: return read_u64(reader);
    default: reader->overrun |= leaf > LF_CHAR; return leaf;
    }
}
