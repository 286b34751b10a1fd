/* Between the preloaded library's files.
 *
 * A program must behave as it does alone, whatever state it is in when it allocates. So after
 * start.c has run, which is before any code of the program's, this rule holds:
 *
 * - It takes no lock but its own, and gives up waiting for those.
 * - It makes no system call but an allocator's: mmap, munmap and futex.
 * - It calls the C library itself, never what another library puts in its place.
 * - It keeps no array on the caller's stack, and never allocates.
 * - It reads no address that it does not know to be readable, whatever unwind data says. */
#pragma once

#include "decode/heap/blocks.h"
#include "decode/heap/vocabulary.h"
#include "sources/linux/heap/preload/shared.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/single_threaded.h>

#define EXPORTED __attribute__((visibility("default")))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
/* Fills in the file's table `next` with the function that ours stands in front of. */
#define FIND_NEXT(name) (next.name = (__typeof__(next.name))dlsym(RTLD_NEXT, #name))
/* Any other model would have the loader allocate on a thread's first use. */
#define PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))

enum { PAGE_BYTES = 4096, FILTER_BITS = 18 };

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

/* start.c */
/* Set before the program runs, and constant from then on. */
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

/* link.c */
/* False when this process is not to be traced, or could be killed for calling waketop. */
bool link_configure(char *const *environment);
/* Makes the arena and hands it to waketop, with what stands in the way of tracing. */
void link_open(const char *name, enum obstacle obstacle);

/* allocator.c */
void allocator_find(void);
enum obstacle allocator_obstacle(void);
/* Brings the calls that would pass the exported hooks by. Returns whether all of them come. */
bool allocator_redirect(void);

/* dynamic.c */
struct module {
    uintptr_t bias;
    const Elf64_Dyn *dynamic;
    struct extent extent;
};

/* All zero when the address lies in none. */
struct module dynamic_module_at(const void *address);
const Elf64_Sym *dynamic_symbols(const struct module *module, size_t *count);
const Elf64_Rela *dynamic_relocations(const struct module *module, bool of_calls, size_t *count);
/* The module's own definition, or NULL. Unlike dlsym, it does not allocate when it fails. */
const Elf64_Sym *dynamic_function(const struct module *module, const char *name);
/* Points our imports at the C library. A sanitizer or another preloaded library may stand in for
 * any of them: it has not started when we do, and later it may lock or allocate. */
void dynamic_bind_to_libc(void);

/* redirect.c */
struct redirection {
    uintptr_t from, to;
};

/* Whatever is bound to one of these functions of one module, or is bound later, gets its stand-in.
 * Returns false if some could not be changed. */
bool redirect(const struct redirection *list, size_t count);

/* process.c */
/* The kernel clears this in a child, however that was made. */
extern struct own_process {
    /* How many recorded blocks have each hash, so that most frees look no further. */
    _Alignas(PAGE_BYTES) _Atomic uint8_t filter[1 << FILTER_BITS];
    atomic_bool is_exact; /* every block is recorded, so the filter is not kept */
    _Atomic enum { PHASE_UNTRACED, PHASE_FORKED, PHASE_TRACING } phase;
    pthread_mutex_t table_lock; /* over the log, stacks, modules and mappings */
    struct shared_process *shared;
} process;

/* Set while a thread is inside this library, for a signal's handler that allocates or maps. */
extern PER_THREAD bool is_inside;

static inline void set_inside(bool value)
{
    atomic_signal_fence(memory_order_seq_cst);
    is_inside = value;
    atomic_signal_fence(memory_order_seq_cst);
}

/* Returns false if this process cannot be traced. */
bool process_prepare(void);
/* Begins its log, if that is yet to be done. Returns whether it is traced. */
bool process_begin(void);
uint32_t process_id(void);
uint64_t process_coarse_now_ns(void);
/* False when the holder is stopped for long, as by a garbage collector. waketop is then told. */
bool process_wait_for_lock(pthread_mutex_t *lock);
/* Unmaps `old`, which may be NULL, and returns zeroed memory or NULL. */
void *process_renew_memory(void *old, size_t old_size, size_t size);

static inline bool take_lock(pthread_mutex_t *lock)
{
    return __libc_single_threaded || pthread_mutex_trylock(lock) == 0 ||
           process_wait_for_lock(lock);
}

static inline void drop_lock(pthread_mutex_t *lock)
{
    if (!__libc_single_threaded)
        pthread_mutex_unlock(lock);
}

/* A locked instruction costs as much as a whole malloc, and one thread alone needs none. */
static inline void count_up(_Atomic uint64_t *counter, uint64_t amount)
{
    if (__libc_single_threaded)
        atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
                              memory_order_relaxed);
    else
        atomic_fetch_add_explicit(counter, amount, memory_order_relaxed);
}

static inline _Atomic uint8_t *filter_of(const void *address)
{
    return &process.filter[(uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> (64 - FILTER_BITS)];
}

/* A count that reaches its limit stays there, and only costs those frees a closer look. */
static inline void change_filter(const void *address, int step)
{
    uint8_t count = atomic_load_explicit(filter_of(address), memory_order_relaxed);
    while (count < UINT8_MAX &&
           !atomic_compare_exchange_weak(filter_of(address), &count, (uint8_t)(count + step)))
        continue;
}

/* Each file's `begin` makes its tables afresh, since a child inherits them in any state. Those that
 * add to the log need the table lock. */

/* log.c */
struct shared_process *log_begin(void);
/* Returns a new record, or zero when the arena is full. waketop sees it after log_publish. */
uint32_t log_append(enum record_kind kind, size_t size);
void log_publish(void);

static inline void *record_at(uint32_t record)
{
    return &setup.arena->units[record];
}

/* modules.c */
/* It differs while a module lies where another did, so that their stacks are told apart. */
extern _Atomic uint64_t modules_salt;

bool modules_begin(void);
/* Logs the module that holds the code, if it is new. Returns its index of unwind data, or NULL. */
const uint8_t *modules_note(uintptr_t address);
/* For a block that the loader frees, which may be its last trace of a module. */
void modules_forget(const void *block);

/* frame_rules.c */
/* How to get from a frame to its caller's. */
struct frame_rule {
    enum frame_kind {
        FRAME_FROM_SP,
        FRAME_FROM_BP,
        FRAME_REALIGNED, /* its end is stored `frame_words` below the frame pointer */
        FRAME_SIGNAL,
        FRAME_OUTERMOST,
        FRAME_UNKNOWN, /* it may have a frame pointer */
    } kind;
    uint32_t frame_words;    /* from that register to just past the return address */
    uint32_t saved_bp_words; /* back from there; zero when the register is unchanged */
};

/* Needs the table lock. */
struct frame_rule frame_rule_at(uintptr_t return_address);

/* walk.c */
struct walked {
    uint64_t hash;
    uint32_t depth;
};

void walk_prepare(void);
bool walk_begin(void);
struct walked walk_stack(struct caller caller);
/* With the table lock held. Returns how many it stored. */
uint32_t walk_frames(struct caller caller, uint64_t *frames, uint32_t limit);
/* Whether the allocator made this call while it served another, which is then the one to count. */
bool walk_is_nested(struct caller caller);
void walk_forget_rules(void);

/* stacks.c */
bool stacks_begin(void);
/* The record of the calling thread's stack, from `caller` outward. For a mapper it may be zero. */
uint32_t stacks_identify(enum record_kind kind, struct caller caller);

/* arithmetic.c */
/* A sampled block stands for one over its chance of being sampled. */
struct weight {
    uint64_t bytes, block_parts;
};

/* Each byte is as likely to be sampled as any other, so the gaps between samples are exponential.
 */
uint64_t sampling_gap(uint64_t random, uint64_t mean);
/* `bytes` is not zero. With a mean of zero, every block is sampled. */
struct weight sampling_weigh(uint64_t bytes, uint64_t mean);

/* tracker.c */
/* The bytes that this thread may still allocate before the next is sampled. */
extern PER_THREAD uint64_t bytes_to_sample;

bool tracker_begin(void);
void tracker_forget_thread(void);
/* For an allocation of at least bytes_to_sample. */
void tracker_add(void *address, size_t size, struct caller caller);
/* Returns the block, or one whose address is zero. */
struct block tracker_remove(void *address, const void *return_address);
/* Undoes a removal, after a realloc that failed. */
void tracker_restore(struct block block);

/* mapper.c */
void mapper_find(void);
void mapper_begin(void);

/* programs.c */
void programs_find(void);
