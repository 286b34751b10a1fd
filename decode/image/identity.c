#include "decode/image/identity.h"

#include "decode/support/text.h"

#include <string.h>

_Static_assert(sizeof(struct build_identity) ==
                   BUILD_ID_BYTES + PDB_GUID_BYTES + PDB_NAME_BYTES + 24,
               "identities are compared as bytes, so they may have no padding");

void identity_set_build_id(struct build_identity *identity, const uint8_t *id, size_t size)
{
    identity->build_id_bytes = (uint32_t)MIN(size, BUILD_ID_BYTES);
    memset(identity->build_id, 0, sizeof identity->build_id);
    memcpy(identity->build_id, id, identity->build_id_bytes);
}

void identity_set_pdb(struct build_identity *identity, const uint8_t guid[PDB_GUID_BYTES],
                      uint32_t age, const char *path)
{
    memcpy(identity->pdb_guid, guid, PDB_GUID_BYTES);
    identity->pdb_age = age;
    memset(identity->pdb_name, 0, sizeof identity->pdb_name);
    text_copy(identity->pdb_name, sizeof identity->pdb_name, text_base_name(path));
}

bool identity_has_pdb(const struct build_identity *identity)
{
    return memcmp(identity->pdb_guid, (uint8_t[PDB_GUID_BYTES]){0}, PDB_GUID_BYTES) != 0;
}

void identity_read_elf_notes(struct build_identity *identity, struct reader notes)
{
    enum { NOTE_BUILD_ID = 3 };
    while (notes.left > 0) {
        uint32_t name_size = read_u32(&notes), size = read_u32(&notes), type = read_u32(&notes);
        const uint8_t *name = read_bytes(&notes, (uint64_t)round_up(name_size, 4));
        const uint8_t *value = read_bytes(&notes, (uint64_t)round_up(size, 4));
        if (!notes.overrun && type == NOTE_BUILD_ID && name_size == 4 &&
            memcmp(name, "GNU", 4) == 0)
            identity_set_build_id(identity, value, size);
    }
}

void identity_read_codeview(struct build_identity *identity, struct reader record)
{
    char path[CODEVIEW_BYTES];
    const uint8_t *start = read_bytes(&record, 4 + PDB_GUID_BYTES + 4);
    if (!start || memcmp(start, "RSDS", 4) != 0)
        return;
    text_read_string(&record, path, sizeof path);
    identity_set_pdb(identity, start + 4, load_u32(start + 4 + PDB_GUID_BYTES), path);
}
