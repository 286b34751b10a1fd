/* Names a function by its id. */
#pragma once

#include "decode/image/pdb/types.h"

/* With its namespace or class. The caller frees it. NULL when it cannot be had whole. */
char *pdb_function_name(struct msf *msf, struct pdb_types *ids, struct pdb_types *types,
                        uint32_t id);
