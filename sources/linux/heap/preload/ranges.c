#include "sources/linux/heap/preload/ranges.h"

#include "decode/heap/mappings.h"
#include "sources/linux/heap/preload/log.h"
#include "sources/linux/heap/preload/process.h"

/* The table grows as it is needed: where huge pages are the default, a large one would cost each
 * process 2 MiB at its first touch. Spare records are kept at its far end. */
static struct mappings table;
static size_t spare_count;

void ranges_begin(void)
{
    table = (struct mappings){0};
    spare_count = 0;
}

static uint32_t *spare_record(const struct mappings *in, size_t at)
{
    return &in->items[in->capacity - 1 - at].record;
}

/* Leaves room for an edit's mappings, even while those that it removes are spare too. */
static bool make_room(size_t removed_count)
{
    size_t wanted = table.count + spare_count + removed_count + MAPPING_EDIT_LIMIT;
    if (wanted <= table.capacity)
        return true;
    struct mappings grown = {NULL, table.count, 2 * wanted};
    grown.items = process_renew_memory(NULL, 0, grown.capacity * sizeof *grown.items);
    if (!grown.items)
        return false;
    for (size_t i = 0; i < table.count; i++)
        grown.items[i] = table.items[i];
    for (size_t i = 0; i < spare_count; i++)
        *spare_record(&grown, i) = *spare_record(&table, i);
    process_renew_memory(table.items, table.capacity * sizeof *table.items, 0);
    table = grown;
    return true;
}

static uint64_t whole_pages(size_t size)
{
    return (size + PAGE_BYTES - 1) & -(size_t)PAGE_BYTES;
}

/* Returns whether it found a record. */
static bool publish(struct mapping *mapping)
{
    mapping->record = spare_count > 0 ? *spare_record(&table, --spare_count)
                                      : log_append(RECORD_MAPPING, sizeof(struct shared_mapping));
    if (!mapping->record)
        return false;
    struct shared_mapping *shared = record_at(mapping->record);
    shared->stack = mapping->stack;
    shared->start = mapping->start;
    shared->end = mapping->end;
    shared->unit_bytes = mapping->unit_bytes;
    log_publish();
    return true;
}

static bool apply(struct mapping_edit *edit)
{
    if (!make_room(edit->removed_count))
        return false;
    process.shared->mappings_version++;
    for (size_t i = edit->first; i < edit->first + edit->removed_count; i++) {
        ((struct shared_mapping *)record_at(table.items[i].record))->end = 0;
        *spare_record(&table, spare_count++) = table.items[i].record;
    }
    size_t room = MAPPING_LIMIT - (table.count - edit->removed_count), wanted = edit->added_count;
    edit->added_count = 0;
    while (edit->added_count < MIN(wanted, room) && publish(&edit->added[edit->added_count]))
        edit->added_count++;
    mappings_apply(&table, edit);
    process.shared->mappings_version++;
    return edit->added_count == wanted;
}

void ranges_replace(const void *start, size_t size, uint32_t stack)
{
    static struct mapping_edit edit;
    struct mapping mapping = {(uintptr_t)start, (uintptr_t)start + whole_pages(size),
                              whole_pages(size), stack, 0};
    if (!take_lock(&process.table_lock))
        return;
    mappings_plan(&table, &mapping, &edit);
    if (edit.removed_count + edit.added_count > 0 && !apply(&edit))
        process.shared->lacks |= LACKS_MAPPINGS;
    drop_lock(&process.table_lock);
}

uint32_t ranges_forget(const void *start, size_t size)
{
    uint32_t stack = 0;
    if (is_inside || process.phase != PHASE_TRACING || (uintptr_t)start % PAGE_BYTES != 0)
        return 0;
    set_inside(true);
    if (take_lock(&process.table_lock)) {
        const struct mapping *old = mappings_find(&table, (uintptr_t)start);
        stack = old ? old->stack : 0;
        drop_lock(&process.table_lock);
    }
    ranges_replace(start, size, 0);
    set_inside(false);
    return stack;
}
