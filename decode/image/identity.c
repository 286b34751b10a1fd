#include "decode/image/identity.h"

#include <string.h>

_Static_assert(sizeof(struct build_identity) == BUILD_ID_BYTES + PDB_GUID_BYTES + 20,
               "identities are compared as bytes, so they may have no padding");

void identity_read_elf_notes(struct build_identity *identity, struct reader notes)
{
    enum { NOTE_BUILD_ID = 3 };
    while (notes.left > 0) {
        uint32_t name_size = read_u32(&notes), size = read_u32(&notes), type = read_u32(&notes);
        const uint8_t *name = read_bytes(&notes, (uint64_t)round_up(name_size, 4));
        const uint8_t *value = read_bytes(&notes, (uint64_t)round_up(size, 4));
        if (!notes.overrun && type == NOTE_BUILD_ID && name_size == 4 &&
            memcmp(name, "GNU", 4) == 0)
            memcpy(identity->build_id, value, MIN(size, BUILD_ID_BYTES));
    }
}

void identity_read_codeview(struct build_identity *identity, struct reader record)
{
    const uint8_t *start = read_bytes(&record, CODEVIEW_BYTES);
    if (!start || memcmp(start, "RSDS", 4) != 0)
        return;
    memcpy(identity->pdb_guid, start + 4, PDB_GUID_BYTES);
    identity->pdb_age = load_u32(start + 4 + PDB_GUID_BYTES);
}
