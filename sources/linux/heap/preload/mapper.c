/* Anonymous memory that the program maps itself. waketop finds out how much of it is resident. */
#include "sources/linux/heap/preload/preload.h"

#include "decode/heap/mappings.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/mman.h>

static struct {
    __typeof__(&mmap) mmap;
    __typeof__(&munmap) munmap;
    __typeof__(&mremap) mremap;
} next;

static struct mapper {
    struct mappings table;
    struct mapping_edit edit;
    size_t spare_count;
    struct mapping items[MAPPING_LIMIT];
    uint32_t spare_records[MAPPING_LIMIT + MAPPING_EDIT_LIMIT];
} * mapper;

void mapper_find(void)
{
    if (next.mremap)
        return;
    FIND_NEXT(mmap);
    FIND_NEXT(munmap);
    FIND_NEXT(mremap);
}

bool mapper_begin(void)
{
    mapper = renew_memory(mapper, sizeof *mapper, sizeof *mapper);
    if (mapper)
        mapper->table = (struct mappings){mapper->items, 0, MAPPING_LIMIT};
    return mapper != NULL;
}

static uint64_t whole_pages(size_t size)
{
    return (size + PAGE_BYTES - 1) & -(size_t)PAGE_BYTES;
}

/* Returns whether it found a record. */
static bool publish(struct mapping *mapping)
{
    mapping->record = mapper->spare_count > 0
                          ? mapper->spare_records[--mapper->spare_count]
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

static void replace_range(const void *start, size_t size, uint32_t stack)
{
    struct mapping_edit *edit = &mapper->edit;
    struct mapping mapping = {(uintptr_t)start, (uintptr_t)start + whole_pages(size),
                              whole_pages(size), stack, 0};
    if (!take_lock(&process.table_lock))
        return;
    mappings_plan(&mapper->table, &mapping, edit);
    process.shared->mappings_version++;
    for (size_t i = edit->first; i < edit->first + edit->removed_count; i++) {
        ((struct shared_mapping *)record_at(mapper->items[i].record))->end = 0;
        mapper->spare_records[mapper->spare_count++] = mapper->items[i].record;
    }
    size_t room = MAPPING_LIMIT - (mapper->table.count - edit->removed_count), added = 0;
    while (added < MIN(edit->added_count, room) && publish(&edit->added[added]))
        added++;
    if (added < edit->added_count)
        process.shared->lacks |= LACKS_MAPPINGS;
    edit->added_count = added;
    mappings_apply(&mapper->table, edit);
    process.shared->mappings_version++;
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
        const struct mapping *old = mappings_find(&mapper->table, (uintptr_t)start);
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

/* What an allocator maps is counted as its blocks. */
static void *hook_mmap(void *wanted, size_t size, int rights, int flags, int file, off_t offset)
{
    mapper_find();
    void *start = next.mmap(wanted, size, rights, flags, file, offset);
    if (start == MAP_FAILED || !setup.is_tracing)
        return start;
    if (flags & MAP_ANONYMOUS && !is_nested(CALLER))
        note_range(start, size, CALLER);
    else if (flags & MAP_FIXED)
        forget_range(start, size);
    return start;
}

/* The C library's header renames the first to the second. */
EXPORTED __typeof__(hook_mmap) export_mmap __asm__("mmap") __attribute__((alias("hook_mmap")));
EXPORTED __typeof__(hook_mmap) export_mmap64 __asm__("mmap64") __attribute__((alias("hook_mmap")));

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
