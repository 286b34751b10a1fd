#include "decode/image/spans.h"

void spans_add(struct code_spans *spans, struct address_range range, uint32_t value)
{
    if (range.from < range.to)
        *ARRAY_PUSH(spans) = (struct code_span){
            range.from, (uint32_t)MIN(range.to - range.from, UINT32_MAX), .value = value};
}

static int compare_spans(const void *left, const void *right)
{
    const struct code_span *a = left, *b = right;
    return a->start != b->start ? ORDER(a->start, b->start) : ORDER(b->value, a->value);
}

void spans_sort(struct code_spans *spans)
{
    uint64_t reach = 0;
    ARRAY_SORT(spans, compare_spans);
    ARRAY_EACH (span, spans)
        span->reach = reach = MAX(reach, span_range(span).to);
}

const struct code_span *spans_find(const struct code_spans *spans, uint64_t address)
{
    for (size_t i = ARRAY_UP_TO(spans, address); i > 0 && spans->items[i - 1].reach > address; i--)
        if (range_holds(span_range(&spans->items[i - 1]), address))
            return &spans->items[i - 1];
    return NULL;
}

void spans_exclude(const struct code_spans *spans, uint64_t address, struct address_range *range)
{
    size_t before = ARRAY_UP_TO(spans, address);
    if (before > 0)
        range->from = MAX(range->from, spans->items[before - 1].reach);
    if (before < spans->count)
        range->to = MIN(range->to, spans->items[before].start);
}
