#include "sources/linux/symbols/spans.h"

/* Entries may share a list, so the file's size does not bound their number. */
enum { SPAN_LIMIT = 1 << 25 };

bool spans_add(struct code_spans *spans, Dwarf_Die *entry, uint64_t lowest, size_t owner)
{
    Dwarf_Addr base, from, to;
    ptrdiff_t next = 0;
    while (spans->count < SPAN_LIMIT && (next = dwarf_ranges(entry, next, &base, &from, &to)) > 0)
        if (from >= lowest && from < to)
            *ARRAY_PUSH(spans) = (struct code_span){{from, to}, (uint32_t)owner};
    return next == 0 && spans->count < SPAN_LIMIT;
}

static int by_start(const void *a, const void *b)
{
    const struct code_span *one = a, *other = b;
    return one->range.from != other->range.from ? ORDER(one->range.from, other->range.from)
                                                : ORDER(one->owner, other->owner);
}

void spans_settle(struct code_spans *spans)
{
    size_t kept = 0;
    uint64_t end = 0;
    ARRAY_SORT(spans, by_start);
    ARRAY_EACH (span, spans) {
        if (span->range.to <= end)
            continue;
        span->range.from = MAX(span->range.from, end);
        end = span->range.to;
        spans->items[kept++] = *span;
    }
    spans->count = kept;
}

const struct code_span *spans_at(const struct code_spans *spans, uint64_t address)
{
    size_t count = ARRAY_UP_TO(spans, address);
    return count > 0 && range_holds(spans->items[count - 1].range, address)
               ? &spans->items[count - 1]
               : NULL;
}
