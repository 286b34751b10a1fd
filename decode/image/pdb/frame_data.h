/* What a PDB for x86 keeps for unwinding, even when it is stripped. It tells where functions lie,
 * also those that have no public name. */
#pragma once

#include "decode/image/pdb/sections.h"
#include "decode/image/spans.h"

/* A zeroed one is valid. It is filled by the first question. */
struct pdb_frame_data {
    bool is_listed, is_damaged;
    struct code_spans functions;
};

/* Cuts `places` where the function that holds the first of them ends, or else where the next one
 * starts. False when it is damaged. */
bool pdb_frame_data_cut(struct msf *msf, const struct pdb_dbi *dbi,
                        const struct pdb_sections *sections, struct pdb_frame_data *data,
                        struct address_range *places);
