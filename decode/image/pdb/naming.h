/* Makes frames of what a PDB's symbols, lines and inline sites say of one place. */
#pragma once

#include "decode/image/frames.h"
#include "decode/image/pdb/contents.h"

/* Returns whether the function is known, and then sets the places of its stretch around this. */
bool pdb_name_code(struct pdb *pdb, uint64_t place, struct source_frames *frames,
                   struct address_range *places);
