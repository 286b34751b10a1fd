/* What tells one build of a file of code from another. */
#pragma once

#include "decode/support/reader.h"

enum { BUILD_ID_BYTES = 20, PDB_GUID_BYTES = 16, CODEVIEW_BYTES = 4 + PDB_GUID_BYTES + 4 };

/* Each part is zero where it is not known. */
struct build_identity {
    uint8_t build_id[BUILD_ID_BYTES]; /* an ELF file's */
    uint32_t timestamp, checksum;     /* a PE file's; its size is its module's */
    uint8_t pdb_guid[PDB_GUID_BYTES];
    uint32_t pdb_age;
    uint64_t local_id; /* such as an inode: it means nothing outside this capture */
};

/* These leave the identity alone when the bytes hold none. */
void identity_read_elf_notes(struct build_identity *identity, struct reader notes);
/* The record by which a PE file names its PDB. Its first CODEVIEW_BYTES are enough. */
void identity_read_codeview(struct build_identity *identity, struct reader record);
