/* The places where one function was inlined into another. */
#pragma once

#include "decode/image/pdb/msf.h"

struct pdb_sites {
    struct pdb_site {
        uint32_t inlinee;   /* its id */
        int64_t line_delta; /* of the code, from the inlinee's first line */
        bool has_file;      /* the code is not from the inlinee's first file, but from this */
        uint32_t file;
    } * items;
    size_t count, capacity;
};

/* Code, as sites count it: by its procedure's chunk, of which the main one is 0. */
struct pdb_chunk_offset {
    uint32_t chunk, offset;
};

/* Appends the sites in a scope that hold the code, outermost first, or none if it is damaged.
 * `scope_chunk` is the chunk in which its sites lie unless they name another. */
void pdb_sites_find(struct msf *msf, struct msf_part scope, uint32_t scope_chunk,
                    struct pdb_chunk_offset code, struct pdb_sites *sites);
