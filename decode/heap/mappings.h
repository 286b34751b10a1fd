/* A process's anonymous mappings by address, for the ledger and for the preloaded library. Nothing
 * here allocates, since the library may not. */
#pragma once

#include "decode/support/basics.h"

enum { MAPPING_LIMIT = 64 * 1024, MAPPING_EDIT_LIMIT = 3 };

/* Neighbours of one size and from one stack are held as one, so a leak of them fills no table. */
struct mapping {
    uint64_t start, end;
    uint64_t unit_bytes; /* what each call mapped */
    uint32_t stack;      /* zero for memory that is unmapped, or not to be counted */
    uint32_t record;     /* the owner's */
};

/* Highest first, since that is how Linux hands addresses out. None overlap. */
struct mappings {
    struct mapping *items;
    size_t count, capacity;
};

struct mapping_edit {
    size_t first, removed_count, added_count;
    struct mapping added[MAPPING_EDIT_LIMIT];
};

/* The one that holds the address, or NULL. */
const struct mapping *mappings_find(const struct mappings *table, uint64_t address);
/* Works out what changes when `mapping` replaces whatever lay in its range. */
void mappings_plan(const struct mappings *table, const struct mapping *mapping,
                   struct mapping_edit *edit);
/* The table must have room for what the edit adds. */
void mappings_apply(struct mappings *table, const struct mapping_edit *edit);

/* How many calls' mappings it stands for, whole or in part. */
static inline uint64_t mapping_count(const struct mapping *mapping)
{
    return (mapping->end - mapping->start - 1) / MAX(mapping->unit_bytes, 1) + 1;
}
