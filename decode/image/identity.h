/* What tells one build of a file of code from another. */
#pragma once

#include "decode/support/reader.h"

enum {
    BUILD_ID_BYTES = 32, /* of a longer one, only the start is kept */
    PDB_GUID_BYTES = 16,
    PDB_NAME_BYTES = 192,
    CODEVIEW_BYTES = 1024, /* enough for any record with a path that Windows can open */
};

/* Each part is zero where it is not known, and so is the unused end of each array. */
struct build_identity {
    uint8_t build_id[BUILD_ID_BYTES]; /* an ELF file's */
    uint32_t build_id_bytes;
    uint32_t timestamp, checksum; /* a PE file's; its size is its module's */
    uint32_t pdb_age;
    uint8_t pdb_guid[PDB_GUID_BYTES];
    char pdb_name[PDB_NAME_BYTES]; /* without its folder */
    uint64_t local_id;             /* such as an inode: it means nothing outside this capture */
};

void identity_set_build_id(struct build_identity *identity, const uint8_t *id, size_t size);
void identity_set_pdb(struct build_identity *identity, const uint8_t guid[PDB_GUID_BYTES],
                      uint32_t age, const char *path);
bool identity_has_pdb(const struct build_identity *identity);

/* These leave the identity alone when the bytes hold none. */
void identity_read_elf_notes(struct build_identity *identity, struct reader notes);
/* The record by which a PE file names its PDB. */
void identity_read_codeview(struct build_identity *identity, struct reader record);
