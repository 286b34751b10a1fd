/* Finds which of some stretches of code holds a place. They may overlap. */
#pragma once

#include "decode/image/address.h"
#include "decode/support/array.h"

struct pdb_spans {
    struct pdb_span {
        uint64_t place;
        uint32_t size, value;
        uint64_t reach; /* the furthest end of this one and those before it */
    } * items;
    size_t count, capacity;
};

void pdb_spans_add(struct pdb_spans *spans, uint64_t place, uint32_t size, uint32_t value);
/* Call it between the last addition and the first search. */
void pdb_spans_sort(struct pdb_spans *spans);
/* Of those that hold the place, the last to start, and then the one of least value. Or NULL. */
const struct pdb_span *pdb_spans_find(const struct pdb_spans *spans, uint64_t place);
/* Cuts a range down to the gap around a place that no span holds. */
void pdb_spans_exclude(const struct pdb_spans *spans, uint64_t place, struct address_range *range);

static inline struct address_range pdb_span_range(const struct pdb_span *span)
{
    return (struct address_range){span->place, span->place + span->size};
}
