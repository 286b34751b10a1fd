/* What all the preloaded library's files share.
 *
 * A program must behave as it does alone, whatever state it is in when it allocates. So after
 * start.c has run, which is before any code of the program's, this rule holds:
 *
 * - It takes no lock but its own, and gives up waiting for those.
 * - It makes no system call but an allocator's: mmap, munmap and futex.
 * - It calls the C library itself, never what another library puts in its place.
 * - It keeps no array on the caller's stack, and never allocates.
 * - It reads no address that it does not know to be readable, whatever unwind data says.
 *
 * Each file's `begin` makes its tables afresh, since a child inherits them in any state. Those that
 * add to the log need the table lock. */
#pragma once

#include "decode/heap/blocks.h"
#include "decode/heap/vocabulary.h"
#include "sources/linux/heap/preload/shared.h"

#include <dlfcn.h>
#include <link.h>

#define EXPORTED __attribute__((visibility("default")))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* Fills in the file's table `next` with the function that ours stands in front of. */
#define FIND_NEXT(name) (next.name = (__typeof__(next.name))dlsym(RTLD_NEXT, #name))
/* Any other model would have the loader allocate on a thread's first use. */
#define PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))

enum { PAGE_BYTES = 4096 };

/* The frame of the hook that the program called. It must outlast its use, so no function that takes
 * one may be jumped to. */
struct caller {
    void *const *frame;
};
#define CALLER ((struct caller){__builtin_frame_address(0)})

struct extent {
    uintptr_t start, size;
};

static inline bool extent_holds(struct extent extent, const void *address)
{
    return (uintptr_t)address - extent.start < extent.size;
}

static inline struct extent extent_found(const struct dl_find_object *found)
{
    uintptr_t start = (uintptr_t)found->dlfo_map_start;
    return (struct extent){start, (uintptr_t)found->dlfo_map_end - start};
}

/* Whether the file is where packages put theirs, which stay. */
static inline bool is_system_path(const char *path)
{
    return strncmp(path, "/usr/", strlen("/usr/")) == 0 ||
           strncmp(path, "/lib", strlen("/lib")) == 0;
}

/* Set by start.c before the program runs, and constant from then on. */
extern struct setup {
    uint64_t sample_bytes;
    struct shared_arena *arena; /* NULL when waketop was not reached */
    uint32_t piece_count, lacks;
    bool is_tracing;
    struct extent library, loader;
    struct extent allocator; /* empty for the C library, whose other functions do allocate */
    struct extent program;
    char program_path[MODULE_PATH_LIMIT];
} setup;
