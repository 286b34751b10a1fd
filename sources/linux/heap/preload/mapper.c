/* Anonymous memory that the program maps itself. waketop finds out how much of it is resident. */
#include "sources/linux/heap/preload/preload.h"

#include "decode/heap/mappings.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/mman.h>

static struct {
    __typeof__(&mmap) mmap, mmap64;
    __typeof__(&munmap) munmap;
    __typeof__(&mremap) mremap;
} next;

/* The table grows as it is needed: where huge pages are the default, a large one would cost each
 * process 2 MiB at its first touch. Spare records are kept at its far end. */
static struct mappings table;
static size_t spare_count;

void mapper_find(void)
{
    if (next.mremap)
        return;
    FIND_NEXT(mmap);
    FIND_NEXT(mmap64);
    FIND_NEXT(munmap);
    FIND_NEXT(mremap);
}

void mapper_begin(void)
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

static void replace_range(const void *start, size_t size, uint32_t stack)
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

/* Before the kernel has it back: another thread might be given the same range at once. Returns the
 * stack that had mapped its start, or zero. */
static uint32_t forget_range(const void *start, size_t size)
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
    replace_range(start, size, 0);
    set_inside(false);
    return stack;
}

static void restore_range(const void *start, size_t size, uint32_t stack)
{
    set_inside(true);
    replace_range(start, size, stack);
    set_inside(false);
}

__attribute__((noinline)) static void note_range(const void *start, size_t size,
                                                 struct caller caller)
{
    int error = errno;
    if (is_inside)
        return;
    set_inside(true);
    if (process_begin()) {
        uint32_t stack = stacks_identify(RECORD_MAPPER, caller);
        if (stack)
            count_up(&((struct shared_stack *)record_at(stack))->allocation_parts, WHOLE_BLOCK);
        else
            process.shared->lacks |= LACKS_MAPPINGS;
        replace_range(start, size, stack);
    }
    set_inside(false);
    errno = error;
}

/* The C library's headers name these parameters with reserved words.
 * NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

/* What an allocator maps is counted as its blocks. The C library's header renames mmap to mmap64,
 * so both go by other names here. */
#define MAPPER(name)                                                                               \
    EXPORTED __typeof__(mmap) hook_##name __asm__(#name);                                          \
    void *hook_##name(void *wanted, size_t size, int rights, int flags, int file, off_t offset)    \
    {                                                                                              \
        mapper_find();                                                                             \
        void *start = next.name(wanted, size, rights, flags, file, offset);                        \
        if (start == MAP_FAILED || !setup.is_tracing)                                              \
            return start;                                                                          \
        if (flags & MAP_ANONYMOUS &&                                                               \
            !extent_holds(setup.allocator, __builtin_return_address(0)) &&                         \
            !extent_holds(setup.library, __builtin_return_address(0)))                             \
            note_range(start, size, CALLER);                                                       \
        else if (flags & MAP_FIXED)                                                                \
            forget_range(start, size);                                                             \
        return start;                                                                              \
    }
MAPPER(mmap)
MAPPER(mmap64)

EXPORTED int munmap(void *start, size_t size)
{
    mapper_find();
    forget_range(start, size);
    return next.munmap(start, size);
}

/* As with realloc, the memory is then its last caller's. */
EXPORTED void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    mapper_find();
    uint32_t stack = old_size > 0 ? forget_range(old, old_size) : 0;
    void *start = next.mremap(old, old_size, size, flags, wanted);
    if (stack && (start == MAP_FAILED || flags & MREMAP_DONTUNMAP))
        restore_range(old, old_size, stack);
    if (stack && start != MAP_FAILED)
        note_range(start, size, CALLER);
    else if (start != MAP_FAILED && flags & MREMAP_FIXED)
        forget_range(start, size);
    return start;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
