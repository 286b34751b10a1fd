/* What is one process's own, and begins afresh in a child. */
#pragma once

#include "sources/linux/heap/preload/preload.h"

#include <pthread.h>
#include <sys/single_threaded.h>

enum { FILTER_BITS = 18 };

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

/* At the start, and in each child. */
void process_learn_id(void);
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
