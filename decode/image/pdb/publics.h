/* The linker's own names, which are all that a stripped PDB has. They have places but no sizes. */
#pragma once

#include "decode/image/pdb/compilands.h"

enum { PDB_PUBLICS_HEADER_BYTES = 28 }; /* before the hash table in their stream */

/* A zeroed one is valid. It is filled as it is asked. */
struct pdb_publics {
    bool is_listed, is_damaged;
    ARRAY(struct pdb_public {
        uint64_t place; /* once it is read */
        uint32_t record;
        bool is_read;
    }) by_place;
};

/* The public function that holds the place, within `room->places`, which is cut down to it. The
 * caller frees its name. NULL when there is none. */
char *pdb_public_function_at(struct msf *msf, const struct pdb_dbi *dbi,
                             struct pdb_publics *publics, uint64_t place,
                             struct pdb_contribution *room);

/* Removes what a calling convention adds to a C name, and returns its new length. */
size_t pdb_undecorate(const char **name, bool is_x86);
