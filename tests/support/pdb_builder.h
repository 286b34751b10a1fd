/* Writes PDBs byte by byte, for what Microsoft's tools make and LLVM's do not. It shares no code or
 * constant with the reader. */
#pragma once

#include "decode/support/bytes.h"

enum { PLANNED_COMPILANDS = 4, PLANNED_AGE = 3 };

#define PLANNED_GUID "0123456789abcdef"

/* Each run of bytes is as the file will hold it. A zeroed plan is valid. */
struct pdb_plan {
    uint32_t block_bytes;   /* zero means 512 */
    uint32_t spare_streams; /* nil ones, which lengthen the directory */
    bool is_scattered;      /* the blocks of each stream run backwards */
    bool is_x86, is_fastlink, has_v2_contributions;
    struct planned_compiland {
        const char *name;
        struct bytes symbols, subsections; /* with neither, it has no stream */
    } compilands[PLANNED_COMPILANDS];
    struct bytes contributions, strings, fpo, frame_data;
    struct bytes sections, original_sections, omap_to_original, omap_from_original;
    struct bytes symbol_records, publics, globals; /* the last two are offsets in the first */
    struct planned_types {
        struct bytes records, runs;
        uint32_t count;
    } types, ids;
};

/* Each digit of `layout` takes an unsigned and writes that many bytes. An s takes a name, and an x
 * takes bytes in hex. */
void put_fields(struct bytes *out, const char *layout, ...);
/* These return the record's offset, or its index. */
uint32_t plan_symbol(struct bytes *symbols, unsigned kind, const char *layout, ...);
uint32_t plan_type(struct planned_types *types, unsigned kind, const char *layout, ...);
/* Adds a record of this kind, and makes it the end of the scope that starts at `opening`. */
void plan_end(struct bytes *symbols, uint32_t opening, unsigned kind);
void plan_subsection(struct bytes *subsections, unsigned kind, const char *layout, ...);
uint32_t plan_string(struct pdb_plan *plan, const char *text);
/* In the order of their places. */
void plan_public(struct pdb_plan *plan, unsigned flags, unsigned section, unsigned offset,
                 const char *name);

/* Frees the plan. The caller frees the file. */
struct bytes planned_pdb(struct pdb_plan *plan);
