#include "decode/image/pdb/spans.h"

void pdb_spans_add(struct pdb_spans *spans, uint64_t place, uint32_t size, uint32_t value)
{
    size = MIN(size, UINT32_MAX - (uint32_t)place); /* it stays in its section */
    if (size > 0)
        *ARRAY_PUSH(spans) = (struct pdb_span){.place = place, .size = size, .value = value};
}

static int compare_spans(const void *left, const void *right)
{
    const struct pdb_span *a = left, *b = right;
    return a->place != b->place ? ORDER(a->place, b->place) : ORDER(b->value, a->value);
}

void pdb_spans_sort(struct pdb_spans *spans)
{
    uint64_t reach = 0;
    ARRAY_SORT(spans, compare_spans);
    ARRAY_EACH (span, spans)
        span->reach = reach = MAX(reach, pdb_span_range(span).to);
}

const struct pdb_span *pdb_spans_find(const struct pdb_spans *spans, uint64_t place)
{
    for (size_t i = ARRAY_UP_TO(spans, place); i > 0 && spans->items[i - 1].reach > place; i--)
        if (range_holds(pdb_span_range(&spans->items[i - 1]), place))
            return &spans->items[i - 1];
    return NULL;
}

void pdb_spans_exclude(const struct pdb_spans *spans, uint64_t place, struct address_range *range)
{
    size_t before = ARRAY_UP_TO(spans, place);
    if (before > 0)
        range->from = MAX(range->from, spans->items[before - 1].reach);
    if (before < spans->count)
        range->to = MIN(range->to, spans->items[before].place);
}
