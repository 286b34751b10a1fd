/* Finds a function or a variable by its name. */
#pragma once

#include "decode/image/pdb/compilands.h"

/* See pdb_find_symbol. It reads every name, so it is for a few questions. */
bool pdb_globals_find(struct msf *msf, const struct pdb_dbi *dbi,
                      const struct pdb_compilands *compilands, const char *name, uint64_t *place);
