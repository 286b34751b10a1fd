#include "sources/linux/symbols/unit_index.h"

#include <dwarf.h>

#define NO_CALLER SIZE_MAX

enum { DEPTH_LIMIT = 1024 };
/* Entries may share a list, so the file's size does not bound their number. */
enum { SPAN_LIMIT = 1 << 25 };

struct unit_walk {
    struct unit_index *index;
    uint64_t lowest;
    const void *last_entry; /* a damaged file may lead back to those that were already seen */
    unsigned depth;
    bool is_flat, is_damaged;
};

bool unit_index_add_spans(struct code_spans *spans, Dwarf_Die *entry, uint64_t lowest, size_t value)
{
    Dwarf_Addr base, from, to;
    ptrdiff_t next = 0;
    while (spans->count < SPAN_LIMIT && (next = dwarf_ranges(entry, next, &base, &from, &to)) > 0)
        if (from >= lowest)
            spans_add(spans, (struct address_range){from, to}, (uint32_t)value);
    return next == 0 && spans->count < SPAN_LIMIT;
}

/* Returns its position, or NO_CALLER when it has no code. */
static size_t add_copy(struct unit_walk *walk, Dwarf_Die *entry, size_t caller)
{
    struct unit_index *index = walk->index;
    size_t position = index->copies.count, first_span = index->inlining.count;
    walk->is_damaged |= !unit_index_add_spans(&index->inlining, entry, walk->lowest, position);
    if (index->inlining.count == first_span)
        return NO_CALLER;
    *ARRAY_PUSH(&index->copies) =
        (struct function_copy){entry->addr, (uint32_t)(caller == NO_CALLER ? position : caller),
                               .first_span = (uint32_t)first_span};
    for (size_t i = first_span; caller == NO_CALLER && i < index->inlining.count; i++)
        *ARRAY_PUSH(&index->functions) = index->inlining.items[i];
    return position;
}

/* Functions may be defined within namespaces, types and other functions, also discarded ones. */
static bool may_hold_code(const struct unit_walk *walk, int tag)
{
    switch (tag) {
    case DW_TAG_array_type:
    case DW_TAG_subroutine_type:
    case DW_TAG_call_site:
    case DW_TAG_GNU_call_site: return false;
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type: return !walk->is_flat;
    default: return true;
    }
}

static void walk_children(struct unit_walk *walk, Dwarf_Die *parent, size_t caller)
{
    Dwarf_Die entry;
    int end = dwarf_child(parent, &entry);
    walk->is_damaged |= ++walk->depth > DEPTH_LIMIT;
    for (; end == 0 && !walk->is_damaged; end = dwarf_siblingof(&entry, &entry)) {
        int tag = dwarf_tag(&entry);
        size_t inner = caller;
        walk->is_damaged |= entry.addr <= walk->last_entry;
        walk->last_entry = entry.addr;
        if (tag == DW_TAG_subprogram) {
            if (dwarf_hasattr(&entry, DW_AT_declaration))
                continue;
            inner = add_copy(walk, &entry, NO_CALLER);
        } else if (tag == DW_TAG_inlined_subroutine && caller != NO_CALLER) {
            inner = add_copy(walk, &entry, caller);
            inner = inner == NO_CALLER ? caller : inner;
        }
        if (may_hold_code(walk, tag) && dwarf_haschildren(&entry) > 0)
            walk_children(walk, &entry, inner);
        if (inner != caller && inner != NO_CALLER) {
            struct function_copy *copy = &walk->index->copies.items[inner];
            copy->span_count = (uint32_t)walk->index->inlining.count - copy->first_span;
        }
    }
    walk->is_damaged |= end < 0;
    walk->depth--;
}

bool unit_index_build(struct unit_index *index, Dwarf_Die *unit, uint64_t lowest)
{
    struct unit_walk walk = {index, lowest, .last_entry = unit->addr,
                             .is_flat = entry_names_are_flat(unit)};
    walk_children(&walk, unit, NO_CALLER);
    if (walk.is_damaged)
        unit_index_free(index);
    spans_sort(&index->functions);
    return !walk.is_damaged;
}

void unit_index_free(struct unit_index *index)
{
    ARRAY_FREE(&index->copies);
    ARRAY_FREE(&index->inlining);
    ARRAY_FREE(&index->functions);
}

struct function_copy *unit_index_at(const struct unit_index *index, uint64_t address,
                                    struct address_range *extent)
{
    const struct code_span *function = spans_find(&index->functions, address);
    if (!function)
        return NULL;
    *extent = span_range(function);
    uint32_t innermost = function->value;
    const struct function_copy *outermost = &index->copies.items[innermost];
    for (size_t i = 0; i < outermost->span_count; i++) {
        const struct code_span *span = &index->inlining.items[outermost->first_span + i];
        if (range_holds(span_range(span), address))
            innermost = span->value;
    }
    return &index->copies.items[innermost];
}

struct function_copy *unit_index_caller(const struct unit_index *index,
                                        const struct function_copy *copy)
{
    struct function_copy *caller = &index->copies.items[copy->caller];
    return caller == copy ? NULL : caller;
}

uint64_t unit_index_start(const struct unit_index *index, const struct function_copy *copy)
{
    return index->inlining.items[copy->first_span].start;
}

static uint32_t number_of(Dwarf_Die *entry, unsigned name, uint32_t otherwise)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &value) == 0 && value < UINT32_MAX
               ? (uint32_t)value
               : otherwise;
}

void unit_index_describe(struct function_copy *copy, Dwarf *dwarf, struct entry_names *names)
{
    Dwarf_Die entry;
    if (copy->name)
        return;
    copy->name = "";
    copy->call_file = NO_CALL_FILE;
    if (!dwarf_die_addr_die(dwarf, copy->entry, &entry))
        return;
    copy->name = entry_names_get(names, &entry);
    copy->call_file = number_of(&entry, DW_AT_call_file, NO_CALL_FILE);
    copy->call_line = number_of(&entry, DW_AT_call_line, 0);
}
