/* Which module lay where in an address space, and when.
 *
 * An address must mean one thing for a whole capture, but a module may be loaded where another lay.
 * Such a module gets a tag, which changes high bits of each of its addresses. Stacks and names use
 * the tagged addresses. Where nothing was ever replaced, those are the plain ones. */
#pragma once

#include "decode/image/module.h"
#include "decode/support/array.h"

struct tenant {
    struct address_range range;
    uint64_t file_hash, tag_bits;
    int64_t from_ns;
};

/* A zeroed one is empty and valid. */
struct tenancy {
    ARRAY(struct tenant) tenants;
    uint32_t last_tag;
};

/* The module lies there from `from_ns` on; calls may come in any order of time. Returns whether the
 * symbol service has yet to hear of it, and then moves its base to the tagged one. */
bool tenancy_place(struct tenancy *tenancy, struct module *module, int64_t from_ns);
/* The tagged form of an address at that time. Before any module was seen there, it belongs to the
 * first that will be, as to one that only a rundown tells of. */
uint64_t tenancy_tag(const struct tenancy *tenancy, uint64_t address, int64_t time_ns);
/* Where a tagged address lies in its address space. */
uint64_t tenancy_plain(uint64_t address);
void tenancy_free(struct tenancy *tenancy);
