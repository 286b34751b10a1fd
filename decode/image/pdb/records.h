/* CodeView's records of symbols and of types. Their names and layouts are those of cvinfo.h, in
 * Microsoft's microsoft-pdb. */
#pragma once

#include "decode/image/address.h"
#include "decode/image/pdb/msf.h"

enum pdb_symbol_kind {
    S_THUNK32 = 0x1102,
    S_LDATA32 = 0x110c,
    S_GDATA32 = 0x110d,
    S_PUB32 = 0x110e,
    S_LPROC32 = 0x110f,
    S_GPROC32 = 0x1110,
    S_PROCREF = 0x1125,
    S_LPROCREF = 0x1127,
    S_TRAMPOLINE = 0x112c,
    S_SEPCODE = 0x1132,
    S_LPROC32_ID = 0x1146,
    S_GPROC32_ID = 0x1147,
    S_INLINESITE = 0x114d,
    S_LPROC32_DPC = 0x1155,
    S_LPROC32_DPC_ID = 0x1156,
    S_INLINESITE2 = 0x115d,
};

struct pdb_record {
    uint16_t kind;
    uint64_t offset; /* in its stream */
    struct msf_part body;
};

/* Takes the first record off `rest`. False when no whole one is there. */
bool pdb_take_record(struct msf *msf, struct msf_part *rest, struct pdb_record *record);
/* A glimpse of the body of the record at `offset` in the part; overrun if there is none. */
struct reader pdb_glimpse_record(struct msf *msf, struct msf_part part, uint64_t offset,
                                 uint16_t *kind);

/* It lies in the reader's bytes. One that does not end is an overrun, and yields "". */
const char *pdb_read_name(struct reader *reader);
/* A numeric leaf that is a size or an offset. Any but an integer is an overrun. */
uint64_t pdb_read_number(struct reader *reader);

/* A place is how a PDB gives an address: a section's number, from 1, above an offset in it. */
static inline uint64_t pdb_place(uint16_t section, uint32_t offset)
{
    return (uint64_t)section << 32 | offset;
}

/* It ends within its section. */
static inline struct address_range pdb_places(uint64_t from, uint32_t size)
{
    return (struct address_range){from, from + MIN(size, UINT32_MAX - (uint32_t)from)};
}

static inline uint64_t pdb_read_place(struct reader *reader)
{
    uint32_t offset = read_u32(reader);
    return pdb_place(read_u16(reader), offset);
}
