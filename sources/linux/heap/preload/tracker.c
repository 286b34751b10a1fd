#include "sources/linux/heap/preload/tracker.h"

#include "sources/linux/heap/preload/log.h"
#include "sources/linux/heap/preload/modules.h"
#include "sources/linux/heap/preload/process.h"
#include "sources/linux/heap/preload/ranges.h"
#include "sources/linux/heap/preload/sampling.h"
#include "sources/linux/heap/preload/stacks.h"
#include "sources/linux/heap/preload/walk.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    SHARD_COUNT = 512,
    SAMPLED_SHARD_COUNT = 16,
    ARENA_BITS = 26, /* glibc gives each thread a region of this size */
    STRIPE_BITS = 21,
    STRIPE_COUNT = 8,
    PAGE_GROUPS = PAGE_BYTES / GROUP_BYTES,
};

_Static_assert(PIECE_LIMIT *PIECE_UNITS <= 1 << BLOCK_STACK_BITS, "a block holds its record");

PER_THREAD uint64_t bytes_to_sample;
static PER_THREAD uint64_t random_state;

static struct shard {
    _Alignas(64) pthread_mutex_t lock;
    struct blocks blocks;
} * shards;

/* A parent's tables of blocks stay mapped: one of its threads may have been moving one. */
static bool begin_shards(void)
{
    shards =
        process_renew_memory(shards, SHARD_COUNT * sizeof *shards, SHARD_COUNT * sizeof *shards);
    return shards != NULL;
}

void tracker_forget_thread(void)
{
    bytes_to_sample = random_state = 0;
}

/* A child that is made without fork's handlers, as by clone, stays untraced. */
static void in_child(void)
{
    process_learn_id();
    tracker_forget_thread();
    process.phase = setup.is_tracing ? PHASE_FORKED : PHASE_UNTRACED;
}

bool tracker_prepare(void)
{
    process_learn_id();
    return madvise(&process, sizeof process, MADV_WIPEONFORK) == 0 &&
           pthread_atfork(NULL, NULL, in_child) == 0;
}

/* A child begins with nothing outstanding, when it first has something to record. */
__attribute__((noinline)) bool tracker_begin(void)
{
    if (process.phase == PHASE_FORKED && take_lock(&process.table_lock)) {
        if (process.phase == PHASE_FORKED) {
            process.shared = log_begin();
            bool has_tables = process.shared && stacks_begin() && modules_begin() && walk_begin() &&
                              begin_shards();
            ranges_begin();
            if (process.shared)
                process.shared->lacks = setup.lacks | (has_tables ? 0 : LACKS_MEMORY);
            process.phase = has_tables ? PHASE_TRACING : PHASE_UNTRACED;
            process.is_exact = has_tables && setup.sample_bytes == 0;
        }
        drop_lock(&process.table_lock);
    }
    return process.phase == PHASE_TRACING;
}

/* Exact tracing comes here for every block, so it keeps each thread to shards of its own if it can.
 */
static struct shard *shard_of(const void *address)
{
    size_t at = (size_t)(filter_of(address) - process.filter) * SAMPLED_SHARD_COUNT >> FILTER_BITS;
    if (setup.sample_bytes == 0)
        at = ((uintptr_t)address >> ARENA_BITS) * STRIPE_COUNT +
             ((uintptr_t)address >> STRIPE_BITS) % STRIPE_COUNT;
    return &shards[at % SHARD_COUNT];
}

static uint64_t draw_gap(void)
{
    static _Atomic uint64_t thread_count;
    if (random_state == 0)
        random_state = address_hash(process_coarse_now_ns() ^ (uint64_t)process_id() << 40) ^
                       address_hash(thread_count++);
    random_state += UINT64_C(0x9e3779b97f4a7c15);
    return sampling_gap(address_hash(random_state), setup.sample_bytes);
}

static void change_totals(struct block block, int sign, bool is_new)
{
    struct shared_stack *stack = record_at(block_stack(block));
    struct weight weight = {block_size(block), WHOLE_BLOCK};
    if (setup.sample_bytes && weight.bytes)
        weight = sampling_weigh(weight.bytes, setup.sample_bytes);
    count_up(&stack->bytes, (uint64_t)sign * weight.bytes);
    count_up(&stack->block_parts, (uint64_t)sign * weight.block_parts);
    if (is_new) {
        count_up(&stack->allocated_bytes, weight.bytes);
        count_up(&stack->allocation_parts, weight.block_parts);
    }
}

__attribute__((noinline)) static bool resize_table(struct blocks *blocks, uint32_t group_count)
{
    struct block_group *old = blocks->groups;
    size_t old_size = (size_t)blocks->group_count * GROUP_BYTES;
    size_t size = (size_t)group_count * GROUP_BYTES;
    int error = errno;
    struct block_group *groups = process_renew_memory(NULL, 0, size);
    if (groups) {
        blocks_move(blocks, groups, group_count);
        process_renew_memory(old, old_size, 0);
        count_up(&process.shared->tracer_bytes, size - old_size);
    }
    errno = error;
    return groups != NULL;
}

static void insert(struct block block, bool is_new)
{
    const void *address = (const void *)(uintptr_t)block.address;
    struct shard *shard = shard_of(address);
    if (!take_lock(&shard->lock))
        return;
    if (!blocks_are_full(&shard->blocks) ||
        resize_table(&shard->blocks, MAX(2 * shard->blocks.group_count, PAGE_GROUPS))) {
        struct block old = blocks_put(&shard->blocks, block);
        if (old.address) /* it was freed in a way that we do not see */
            change_totals(old, -1, false);
        else if (setup.sample_bytes)
            change_filter(address, 1);
        change_totals(block, 1, is_new);
    } else {
        process.shared->lacks |= LACKS_MEMORY;
    }
    drop_lock(&shard->lock);
}

/* A thread's first gap is drawn when it first allocates, and that block may well fall short. */
static bool is_sampled(size_t size)
{
    if (setup.sample_bytes == 0)
        return true;
    uint64_t first_gap = random_state == 0 ? draw_gap() : 0;
    bytes_to_sample = first_gap > size ? first_gap - size : draw_gap();
    return first_gap <= size;
}

__attribute__((noinline)) static bool begin_in_child(void)
{
    int error = errno;
    bool is_traced = tracker_begin();
    if (process.phase == PHASE_UNTRACED)
        bytes_to_sample = UINT64_MAX;
    errno = error;
    return is_traced;
}

/* A nested call's sample is dropped. The gaps have no memory, so the outer call's chance stays. */
__attribute__((flatten)) void tracker_add(void *address, size_t size, struct caller caller)
{
    if (is_inside)
        return;
    set_inside(true);
    if (is_sampled(size) && (process.phase == PHASE_TRACING || begin_in_child()) &&
        !walk_is_nested(caller))
        insert(block_of((uintptr_t)address, size, stacks_identify(RECORD_BLOCKS, caller)), true);
    set_inside(false);
}

static struct block take(void *address)
{
    struct shard *shard = shard_of(address);
    struct blocks *blocks = &shard->blocks;
    if (!take_lock(&shard->lock))
        return (struct block){0};
    struct block block = blocks_take(blocks, (uintptr_t)address);
    if (block.address) {
        if (setup.sample_bytes)
            change_filter(address, -1);
        change_totals(block, -1, false);
        if (blocks->group_count > 4 * PAGE_GROUPS && blocks->count < blocks->group_count / 2)
            resize_table(blocks, blocks->group_count / 4);
    }
    drop_lock(&shard->lock);
    return block;
}

__attribute__((flatten)) struct block tracker_remove(void *address, const void *return_address)
{
    if (is_inside || process.phase != PHASE_TRACING)
        return (struct block){0};
    set_inside(true);
    if (UNLIKELY(extent_holds(setup.loader, return_address)))
        walk_forget_module(address);
    struct block block = take(address);
    set_inside(false);
    return block;
}

void tracker_restore(struct block block)
{
    set_inside(true);
    if (process.phase == PHASE_TRACING)
        insert(block, false);
    set_inside(false);
}
