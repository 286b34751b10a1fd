/* Finds which of some stretches of code holds an address. They may overlap. */
#pragma once

#include "decode/image/address.h"
#include "decode/support/array.h"

/* A zeroed one is empty and valid. */
struct code_spans {
    struct code_span {
        uint64_t start;
        uint32_t size, value;
        uint64_t reach; /* the furthest end of this one and those before it */
    } * items;
    size_t count, capacity;
};

/* An empty range is left out, and one of over 4 GiB is cut. */
void spans_add(struct code_spans *spans, struct address_range range, uint32_t value);
/* Call it between the last addition and the first search. */
void spans_sort(struct code_spans *spans);
/* Of those that hold the address, the last to start, and then the one of least value. Or NULL. */
const struct code_span *spans_find(const struct code_spans *spans, uint64_t address);
/* Cuts a range down to the gap around an address that no span holds. */
void spans_exclude(const struct code_spans *spans, uint64_t address, struct address_range *range);

static inline struct address_range span_range(const struct code_span *span)
{
    return (struct address_range){span->start, span->start + span->size};
}
