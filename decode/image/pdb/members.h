/* The layout of structures, classes and unions. */
#pragma once

#include "decode/image/pdb/types.h"
#include "decode/support/id_map.h"

/* A zeroed one is valid. It is filled by the first question. */
struct pdb_definitions {
    bool is_listed, is_damaged;
    struct id_map by_name; /* from the hash of a name or a unique name, to a type's index */
};

/* See pdb_find_member. */
bool pdb_members_find(struct msf *msf, struct pdb_types *types, struct pdb_definitions *definitions,
                      const char *type, const char *member, uint32_t *bytes);
