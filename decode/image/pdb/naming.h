/* Makes frames of what a PDB's symbols, lines and inline sites say of one place. */
#pragma once

#include "decode/image/frames.h"
#include "decode/image/pdb/contents.h"

enum pdb_evidence { PDB_BY_NOTHING, PDB_BY_PUBLIC, PDB_BY_PRIVATE };

/* Returns the kind of symbol by which the function is known. If it is, that sets the places of its
 * stretch around this. */
enum pdb_evidence pdb_name_code(struct pdb *pdb, uint64_t place, struct source_frames *frames,
                                struct address_range *places);
