/* Stretches of code that DWARF gives to its entries. */
#pragma once

#include "decode/image/address.h"
#include "decode/support/array.h"

#include <elfutils/libdw.h>

struct code_span {
    struct address_range range;
    uint32_t owner; /* a position in some other array */
};

/* A zeroed one is empty and valid. */
struct code_spans {
    struct code_span *items;
    size_t count, capacity;
};

/* Appends the entry's. A linker leaves those of discarded code at or near zero, so any that start
 * below `lowest` are left out. False if the list is damaged. */
bool spans_add(struct code_spans *spans, Dwarf_Die *entry, uint64_t lowest, size_t owner);
/* Sorts them and ends all overlaps. Of those that start together, the first owner's stays. */
void spans_settle(struct code_spans *spans);
/* After that. NULL when none holds the address. */
const struct code_span *spans_at(const struct code_spans *spans, uint64_t address);
