/* A PDB with one of each thing that Microsoft's tools write. Its first section is at 0x1000. */
#pragma once

#include "tests/support/pdb_builder.h"

struct pdb_plan pdb_example(void);
/* Tells where some of its public functions end, as a PDB for x86 does. */
void pdb_example_add_frames(struct pdb_plan *plan);
/* Moves its code about, as Microsoft's optimiser does after linking. */
void pdb_example_reorder(struct pdb_plan *plan);
