/* Addresses of code, and how they are written. */
#pragma once

#include "decode/support/basics.h"

enum {
    CODE_PAGE_BYTES = 4096,
    ADDRESS_OFFSET_BYTES = 24, /* kept free after a name, for "+0x" and a number */
};

struct address_range {
    uint64_t from, to; /* `to` is the first address past it */
};

struct code_addresses {
    struct code_address {
        uint32_t pid;
        uint64_t address;
    } * items;
    size_t count, capacity;
};

struct place_name {
    char text[256];
};

static inline bool range_holds(struct address_range range, uint64_t address)
{
    return address - range.from < range.to - range.from;
}

static inline bool ranges_overlap(struct address_range one, struct address_range other)
{
    return range_holds(one, other.from) || range_holds(other, one.from);
}

static inline bool is_kernel_address(uint64_t address)
{
    return address >> 63;
}

/* "libc.so.6+0x2724a", or with an empty name "0x2724a". A long name is cut, never the offset. */
void address_format(char *text, size_t size, const char *name, uint64_t offset);
