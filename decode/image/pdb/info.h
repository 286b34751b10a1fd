/* A PDB's info stream, and the table of strings that it leads to. */
#pragma once

#include "decode/image/identity.h"
#include "decode/image/pdb/msf.h"

struct pdb_info {
    uint8_t guid[PDB_GUID_BYTES];
    uint32_t age;
    bool is_fastlink;
    struct msf_part strings;
};

bool pdb_info_read(struct msf *msf, struct pdb_info *info);
/* A glimpse of the string at `offset` in the table. NULL when it is damaged. */
const char *pdb_glimpse_string(struct msf *msf, const struct pdb_info *info, uint32_t offset);
