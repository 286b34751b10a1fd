/* Where the functions of one unit of DWARF lie, and those that were inlined into them. */
#pragma once

#include "decode/image/spans.h"
#include "sources/linux/symbols/entry_names.h"

#define NO_CALL_FILE UINT32_MAX

/* One copy of a function's code, inlined or not. */
struct function_copy {
    void *entry;     /* for dwarf_die_addr_die */
    uint32_t caller; /* the position of the copy that it was inlined into; or its own */
    /* Its own spans come first, and then those of what lies within it. */
    uint32_t first_span, span_count;
    /* The rest is zero until it is described. */
    uint32_t call_file, call_line;
    const char *name;
};

/* A zeroed one is empty and valid. */
struct unit_index {
    ARRAY(struct function_copy) copies;
    struct code_spans inlining;  /* of all copies, each before those that lie within it */
    struct code_spans functions; /* of those that were not inlined, sorted */
};

/* Appends the spans of any entry. A linker leaves those of discarded code at or near zero, so any
 * that start below `lowest` are left out. False if the list is damaged. */
bool unit_index_add_spans(struct code_spans *spans, Dwarf_Die *entry, uint64_t lowest,
                          size_t value);

/* `lowest` is as above. False if the unit is damaged, and it is then left empty. */
bool unit_index_build(struct unit_index *index, Dwarf_Die *unit, uint64_t lowest);
void unit_index_free(struct unit_index *index);

/* The innermost at an address, or NULL. `extent` is the stretch of the outermost around it. */
struct function_copy *unit_index_at(const struct unit_index *index, uint64_t address,
                                    struct address_range *extent);
/* NULL for one that was not inlined. */
struct function_copy *unit_index_caller(const struct unit_index *index,
                                        const struct function_copy *copy);
/* Where it is entered, which may be far from a cold part. */
uint64_t unit_index_start(const struct unit_index *index, const struct function_copy *copy);
/* Fills in the rest of a copy, once. */
void unit_index_describe(struct function_copy *copy, Dwarf *dwarf, struct entry_names *names);
