#include "sources/linux/heap/preload/mapper.h"

#include "sources/linux/heap/preload/log.h"
#include "sources/linux/heap/preload/process.h"
#include "sources/linux/heap/preload/ranges.h"
#include "sources/linux/heap/preload/stacks.h"
#include "sources/linux/heap/preload/tracker.h"

#include <errno.h>
#include <stdarg.h>
#include <sys/mman.h>

static struct {
    __typeof__(&mmap) mmap, mmap64;
    __typeof__(&munmap) munmap;
    __typeof__(&mremap) mremap;
} next;

void mapper_find(void)
{
    if (next.mremap)
        return;
    FIND_NEXT(mmap);
    FIND_NEXT(mmap64);
    FIND_NEXT(munmap);
    FIND_NEXT(mremap);
}

static void restore_range(const void *start, size_t size, uint32_t stack)
{
    set_inside(true);
    ranges_replace(start, size, stack);
    set_inside(false);
}

__attribute__((noinline)) static void note_range(const void *start, size_t size,
                                                 struct caller caller)
{
    int error = errno;
    if (is_inside)
        return;
    set_inside(true);
    if (tracker_begin()) {
        uint32_t stack = stacks_identify(RECORD_MAPPER, caller);
        if (stack)
            count_up(&((struct shared_stack *)record_at(stack))->allocation_parts, WHOLE_BLOCK);
        else
            process.shared->lacks |= LACKS_MAPPINGS;
        ranges_replace(start, size, stack);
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
            ranges_forget(start, size);                                                            \
        return start;                                                                              \
    }
MAPPER(mmap)
MAPPER(mmap64)

EXPORTED int munmap(void *start, size_t size)
{
    mapper_find();
    ranges_forget(start, size);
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
    uint32_t stack = old_size > 0 ? ranges_forget(old, old_size) : 0;
    void *start = next.mremap(old, old_size, size, flags, wanted);
    if (stack && (start == MAP_FAILED || flags & MREMAP_DONTUNMAP))
        restore_range(old, old_size, stack);
    if (stack && start != MAP_FAILED)
        note_range(start, size, CALLER);
    else if (start != MAP_FAILED && flags & MREMAP_FIXED)
        ranges_forget(start, size);
    return start;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
