#include "decode/heap/mappings.h"

#include <string.h>

/* The first that starts at or below the address. */
static size_t position_of(const struct mappings *table, uint64_t address)
{
    size_t low = 0;
    for (size_t high = table->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (table->items[middle].start > address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct mapping *mappings_find(const struct mappings *table, uint64_t address)
{
    size_t at = position_of(table, address);
    return at < table->count && address < table->items[at].end ? &table->items[at] : NULL;
}

/* Parts come highest first. One that continues the last joins it. */
static void add_part(struct mapping_edit *edit, const struct mapping *whole, uint64_t start,
                     uint64_t end)
{
    struct mapping *last = edit->added_count > 0 ? &edit->added[edit->added_count - 1] : NULL;
    if (start >= end || whole->stack == 0)
        return;
    if (last && last->start == end && last->stack == whole->stack &&
        last->unit_bytes == whole->unit_bytes && (last->end - end) % MAX(last->unit_bytes, 1) == 0)
        last->start = start;
    else
        edit->added[edit->added_count++] =
            (struct mapping){start, end, whole->unit_bytes, whole->stack, 0};
}

void mappings_plan(const struct mappings *table, const struct mapping *mapping,
                   struct mapping_edit *edit)
{
    size_t first = position_of(table, mapping->end), after = first;
    while (mapping->start < mapping->end && after < table->count &&
           table->items[after].end >= mapping->start)
        after++;
    edit->first = first;
    edit->removed_count = after - first;
    edit->added_count = 0;
    if (after > first)
        add_part(edit, &table->items[first], mapping->end, table->items[first].end);
    add_part(edit, mapping, mapping->start, mapping->end);
    if (after > first)
        add_part(edit, &table->items[after - 1], table->items[after - 1].start, mapping->start);
}

void mappings_apply(struct mappings *table, const struct mapping_edit *edit)
{
    size_t after = edit->first + edit->removed_count;
    if (edit->added_count != edit->removed_count)
        memmove(table->items + edit->first + edit->added_count, table->items + after,
                (table->count - after) * sizeof *table->items);
    for (size_t i = 0; i < edit->added_count; i++)
        table->items[edit->first + i] = edit->added[i];
    table->count = table->count - edit->removed_count + edit->added_count;
}
