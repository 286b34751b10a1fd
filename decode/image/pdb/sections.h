/* Translates between a PDB's places and offsets from the image's base (RVAs).
 *
 * Microsoft reorders the code of many of its files after linking. Their places still mean the
 * linker's layout, and two tables, the OMAP, tell where each piece went. */
#pragma once

#include "decode/image/address.h"
#include "decode/image/pdb/dbi.h"

struct pdb_omap {
    struct pdb_move {
        uint64_t from;
        uint32_t to; /* zero for a piece that the other layout lacks */
    } * items;
    size_t count, capacity;
};

struct pdb_sections {
    ARRAY(struct pdb_section {
        uint32_t rva;
        uint32_t size;
        bool is_executable;
    }) all;
    struct pdb_omap to_original, from_original;
};

/* Free them either way. */
bool pdb_sections_read(struct msf *msf, const struct pdb_dbi *dbi, struct pdb_sections *sections);
void pdb_sections_free(struct pdb_sections *sections);

/* The places of the executable section that a place is in. Empty for any other. */
struct address_range pdb_code_section(const struct pdb_sections *sections, uint64_t place);
/* False outside the executable sections. */
bool pdb_place_of_code(const struct pdb_sections *sections, uint64_t rva, uint64_t *place);
/* The same for an RVA in the linker's layout. */
bool pdb_place_of_linked_code(const struct pdb_sections *sections, uint64_t rva, uint64_t *place);
bool pdb_rva_of(const struct pdb_sections *sections, uint64_t place, uint64_t *rva);
/* The unbroken stretch of RVAs around `rva` whose code is from `places`, which hold its own. */
struct address_range pdb_stretch_around(const struct pdb_sections *sections, uint64_t rva,
                                        struct address_range places);
