/* The object files that were linked, and which code each contributed. One is read only when its
 * code is asked for, and then only an index of it is kept. */
#pragma once

#include "decode/image/pdb/lines.h"
#include "decode/image/pdb/sections.h"

struct pdb_compiland {
    char *name;
    struct msf_part symbols, subsections;
    bool is_indexed;
    const char *damage;
    bool has_lost_symbols; /* so what is not in `code` may still be some private function's */
    struct code_spans code;
    struct pdb_lines lines;
};

struct pdb_compilands {
    ARRAY(struct pdb_compiland) all;
    struct code_spans contributions; /* to executable sections */
};

struct pdb_contribution {
    struct address_range places;
    bool is_code;
    struct pdb_compiland *compiland; /* indexed; or NULL */
};

/* Free them either way. */
bool pdb_compilands_read(struct msf *msf, const struct pdb_dbi *dbi,
                         const struct pdb_sections *sections, struct pdb_compilands *compilands);
void pdb_compilands_free(struct pdb_compilands *compilands);

/* In a PDB that lists none, each section counts as one. */
bool pdb_contribution_at(struct msf *msf, struct pdb_compilands *compilands,
                         const struct pdb_sections *sections, uint64_t place,
                         struct pdb_contribution *contribution);
/* It is indexed. NULL when there is none. The name may be a glimpse. */
struct pdb_compiland *pdb_compiland_named(struct msf *msf, struct pdb_compilands *compilands,
                                          const char *name);
