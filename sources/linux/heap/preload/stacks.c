#include "sources/linux/heap/preload/stacks.h"

#include "sources/linux/heap/preload/log.h"
#include "sources/linux/heap/preload/modules.h"
#include "sources/linux/heap/preload/process.h"
#include "sources/linux/heap/preload/walk.h"

enum {
    INDEX_SLOTS = 2 * SHARED_STACK_LIMIT,
    SLOTS_A_PAGE = PAGE_BYTES / sizeof(uint32_t),
    OWNER_LIMIT = 32,
    BUSY_STACK_BLOCKS = 4096,
};

static struct stacks {
    _Atomic uint32_t by_hash[INDEX_SLOTS]; /* read without the lock */
    bool is_page_used[INDEX_SLOTS / SLOTS_A_PAGE];
    uint32_t count, others;
} * stacks;

bool stacks_begin(void)
{
    stacks = process_renew_memory(stacks, sizeof *stacks, sizeof *stacks);
    if (!stacks)
        return false;
    stacks->others = log_append(RECORD_BLOCKS, sizeof(struct shared_stack));
    log_publish();
    return true;
}

/* The slot that holds this hash, or the empty one where it would go. */
static size_t find(uint64_t hash, uint32_t *record)
{
    for (size_t at = hash % INDEX_SLOTS;; at = (at + 1) % INDEX_SLOTS) {
        *record = atomic_load_explicit(&stacks->by_hash[at], memory_order_acquire);
        if (*record == 0 || ((const struct shared_stack *)record_at(*record))->hash == hash)
            return at;
    }
}

__attribute__((noinline)) static uint32_t add(enum record_kind kind, struct caller caller,
                                              struct walked walked)
{
    uint32_t record;
    if (!take_lock(&process.table_lock))
        return 0;
    size_t at = find(walked.hash, &record);
    if (!record && stacks->count < SHARED_STACK_LIMIT) {
        /* The walk may log a module, so the frames wait here until it is over. */
        static uint64_t frames[FRAME_LIMIT];
        uint32_t depth = walk_frames(caller, frames, walked.depth);
        record = log_append(kind, sizeof(struct shared_stack) + depth * sizeof *frames);
        if (record) {
            struct shared_stack *stack = record_at(record);
            stack->hash = walked.hash;
            stack->depth = depth;
            memcpy(stack->frames, frames, depth * sizeof *frames);
            log_publish();
            stacks->count++;
            stacks->by_hash[at] = record;
            if (!stacks->is_page_used[at / SLOTS_A_PAGE])
                count_up(&process.shared->tracer_bytes, PAGE_BYTES);
            stacks->is_page_used[at / SLOTS_A_PAGE] = true;
        }
    }
    drop_lock(&process.table_lock);
    return record;
}

/* The record in which this thread counts a busy stack. These may not crowd out new stacks. */
static uint32_t own_record(uint32_t common, struct caller caller, struct walked walked)
{
    static atomic_uint thread_count;
    static PER_THREAD uint8_t owner;
    uint32_t record;
    if (owner == 0)
        owner = (uint8_t)(1 + thread_count++ % OWNER_LIMIT);
    walked.hash += address_hash(owner);
    find(walked.hash, &record);
    if (!record && stacks->count < SHARED_STACK_LIMIT / 8)
        record = add(RECORD_BLOCKS, caller, walked);
    return record ? record : common;
}

uint32_t stacks_identify(enum record_kind kind, struct caller caller)
{
    struct walked walked = walk_stack(caller);
    uint32_t record;
    walked.hash = address_hash(walked.hash ^ modules_salt) + kind;
    walked.hash ^= walked.hash >> 32;
    find(walked.hash, &record);
    if (UNLIKELY(!record))
        record = add(kind, caller, walked);
    if (kind != RECORD_BLOCKS)
        return record;
    if (UNLIKELY(!record))
        return stacks->others;
    const struct shared_stack *stack = record_at(record);
    bool is_contended = process.is_exact && !__libc_single_threaded &&
                        stack->allocation_parts > BUSY_STACK_BLOCKS * WHOLE_BLOCK;
    return is_contended ? own_record(record, caller, walked) : record;
}
