/* From a virtual address to a place in the file. */
#pragma once

#include "decode/dump/reading.h"

void dump_add_range(struct dump *dump, struct dump_range range);
/* After the last range, and before the first read. */
void dump_order_ranges(struct dump *dump);

/* Reads virtual memory up to the first byte that the dump lacks, and returns how much that was. */
size_t dump_read(struct dump *dump, uint64_t address, void *out, size_t size);
/* All or nothing; a failure leaves zeros. */
bool dump_read_all(struct dump *dump, uint64_t address, void *out, size_t size);
/* A little-endian number of up to eight bytes. */
bool dump_read_number(struct dump *dump, uint64_t address, size_t size, uint64_t *value);
/* The text of the UNICODE_STRING at the address; "" when it is not there. */
void dump_read_string(struct dump *dump, uint64_t address, char out[PATH_BYTES]);

/* Follows a ring of LIST_ENTRY. Set `head`, and zero the rest. */
struct list_walk {
    uint64_t head, node;
    uint64_t landmark, steps; /* a loop that misses the head comes back to the landmark */
    bool loops, breaks;
};

/* Moves `node` on. False at the head, at a loop, and where a link is not in the dump. */
bool dump_list_next(struct dump *dump, struct list_walk *walk);
