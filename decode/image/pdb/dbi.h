/* A PDB's DBI stream, which leads to all that is known of code. */
#pragma once

#include "decode/image/pdb/msf.h"

struct pdb_dbi {
    uint32_t age;
    bool is_x86;
    struct msf_part compilands, contributions;
    struct msf_part publics, globals, symbol_records;
    struct msf_part sections;
    struct msf_part fpo, frame_data; /* the older form and the newer; for x86 alone */
    /* These are empty unless the code was reordered after linking. */
    struct msf_part original_sections, omap_to_original, omap_from_original;
};

/* A compiler's PDB has none. */
bool pdb_has_dbi(const struct msf *msf);
bool pdb_dbi_read(struct msf *msf, struct pdb_dbi *dbi);
