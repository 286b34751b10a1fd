#include "decode/heap/ledger.h"

enum {
    HEAP_LIMIT = 16 * 1024,
    RANGE_LIMIT = 64 * 1024,
    NEIGHBOUR_LIMIT = 64,
    PREFETCH_CALLS = 8,
    PREFETCH_LEAD_CALLS = 32,
    FEW_GROUPS = 8,
};

static struct stack_totals *totals_of(const struct ledger *ledger, uint32_t value)
{
    return &ledger->profile->stacks.items[value].totals;
}

/* NULL when it is not known, and is not to be made or has no room. */
static struct ledger_heap *find_heap(struct ledger *ledger, uint64_t handle, bool makes)
{
    size_t at = ledger->last_heap;
    if (at < ledger->heaps.count && ledger->heaps.items[at].handle == (int64_t)handle)
        return &ledger->heaps.items[at];
    at = ledger->last_heap = ARRAY_POSITION(&ledger->heaps, (int64_t)handle);
    if (at < ledger->heaps.count && ledger->heaps.items[at].handle == (int64_t)handle)
        return &ledger->heaps.items[at];
    if (!makes)
        return NULL;
    if (ledger->heaps.count == HEAP_LIMIT) {
        heap_profile_warn(ledger->profile,
                          "The table of heaps is full: further ones are left out.");
        return NULL;
    }
    struct ledger_heap *heap = ARRAY_INSERT(&ledger->heaps, at);
    heap->handle = (int64_t)handle;
    return heap;
}

/* A move leaves 4.8 blocks in a group, so even both tables of one that grows take no more than 48
 * bytes a block. So does one that is about to shrink. */
__attribute__((noinline)) static void refit(struct ledger_heap *heap)
{
    uint32_t group_count = (uint32_t)((uint64_t)heap->blocks.count * 5 / 24 + 1);
    char *memory = array_allocate(group_count + 1, GROUP_BYTES);
    blocks_move(&heap->blocks, (void *)(memory + -(uintptr_t)memory % GROUP_BYTES), group_count);
    free(heap->table_memory);
    heap->table_memory = memory;
}

static bool is_sparse(const struct blocks *blocks)
{
    return blocks->group_count > FEW_GROUPS &&
           (uint64_t)blocks->count * 48 < (uint64_t)blocks->group_count * GROUP_BYTES;
}

static void write_off(const struct ledger *ledger, struct block block)
{
    if (!block.address)
        return;
    struct stack_totals *totals = totals_of(ledger, block_stack(block));
    totals->bytes -= block_size(block);
    totals->blocks--;
}

/* `block` is what the table had at the address. One free may be told twice in a row, as when
 * delete calls free, or realloc does. */
static void note_free(struct ledger *ledger, const struct heap_call *call, uint64_t address,
                      struct block block)
{
    uint64_t *last_freed = &ledger->last_freed[call->tid % RECENT_THREAD_COUNT];
    if (!block.address && address && address != *last_freed && call->kind != CALL_INNER_FREE)
        ledger->profile->older_frees[STACK_KIND_BLOCK]++;
    *last_freed = address;
    write_off(ledger, block);
}

/* Windows logs a realloc that moves its block three times over: as itself, as an allocation and as
 * a free. Whichever comes second finds its block there already. The old address is then left to
 * the free, since another thread may have been given it meanwhile. */
static void allocate(struct ledger *ledger, struct ledger_heap *heap, const struct heap_call *call)
{
    struct blocks *blocks = &heap->blocks;
    struct block block = block_of(call->address, call->size, call->stack);
    if (blocks_are_full(blocks))
        refit(heap);
    struct block old = blocks_put(blocks, block);
    bool moved = call->kind == CALL_REALLOCATE && call->old_address != call->address;
    bool is_echo = old.address && block_size(old) == block_size(block) &&
                   (moved || call->kind == CALL_ALLOCATE);
    if (is_echo) {
        blocks_put(blocks, old);
        return;
    }
    if (call->kind == CALL_REALLOCATE && !moved)
        note_free(ledger, call, call->address, old);
    else
        write_off(ledger, old);
    if (moved && call->old_address)
        note_free(ledger, call, call->old_address, blocks_take(blocks, call->old_address));
    struct stack_totals *totals = totals_of(ledger, call->stack);
    totals->bytes += block_size(block);
    totals->blocks++;
    totals->allocations++;
    ledger->profile->allocated_bytes += block_size(block);
}

static void count_heap(const struct ledger *ledger, struct ledger_heap *heap)
{
    totals_of(ledger, VALUE_RESERVED)->blocks += !heap->is_counted;
    heap->is_counted = true;
}

/* A rundown may repeat a range. One that is released in part keeps what lies before that part. */
static void change_range(const struct ledger *ledger, struct ledger_heap *heap,
                         const struct heap_call *call)
{
    uint64_t *reserved_bytes = &totals_of(ledger, VALUE_RESERVED)->bytes;
    int64_t address = (int64_t)(call->address & INT64_MAX);
    size_t at = ARRAY_POSITION(&heap->ranges, address);
    if (at < heap->ranges.count && heap->ranges.items[at].address == address) {
        *reserved_bytes -= heap->ranges.items[at].size;
        ARRAY_REMOVE(&heap->ranges, at, 1);
    } else if (at > 0 && at <= heap->ranges.count) {
        struct heap_range *before = &heap->ranges.items[at - 1];
        uint64_t kept = MIN(before->size, (uint64_t)(address - before->address));
        *reserved_bytes -= before->size - kept;
        before->size = kept;
    }
    if (call->kind == CALL_RESERVE && heap->ranges.count < RANGE_LIMIT) {
        uint64_t size = MIN(call->size, BLOCK_SIZE_LIMIT);
        *ARRAY_INSERT(&heap->ranges, at) = (struct heap_range){address, size};
        *reserved_bytes += size;
        count_heap(ledger, heap);
    }
}

static void heap_free(struct ledger_heap *heap)
{
    free(heap->table_memory);
    ARRAY_FREE(&heap->ranges);
}

static void destroy(struct ledger *ledger, struct ledger_heap *heap)
{
    struct stack_totals *reserved = totals_of(ledger, VALUE_RESERVED);
    for (uint32_t i = 0; i < heap->blocks.group_count; i++)
        for (size_t slot = 0; slot < GROUP_SLOTS; slot++)
            write_off(ledger, heap->blocks.groups[i].slots[slot]);
    ARRAY_EACH (range, &heap->ranges)
        reserved->bytes -= range->size;
    reserved->blocks -= heap->is_counted;
    heap_free(heap);
    ARRAY_REMOVE(&ledger->heaps, (size_t)(heap - ledger->heaps.items), 1);
}

void ledger_apply(struct ledger *ledger, const struct heap_call *call)
{
    bool makes = call->kind != CALL_FREE && call->kind != CALL_INNER_FREE &&
                 call->kind != CALL_DESTROY_HEAP && call->kind != CALL_RELEASE;
    struct ledger_heap *heap = find_heap(ledger, call->heap, makes);
    if (!heap && call->kind == CALL_FREE)
        note_free(ledger, call, call->address, (struct block){0});
    if (!heap)
        return;
    switch (call->kind) {
    case CALL_ALLOCATE:
    case CALL_REALLOCATE:
        if (call->address) /* else it failed, and the old block stays */
            allocate(ledger, heap, call);
        break;
    case CALL_FREE:
    case CALL_INNER_FREE:
        note_free(ledger, call, call->address, blocks_take(&heap->blocks, call->address));
        if (is_sparse(&heap->blocks))
            refit(heap);
        break;
    case CALL_CREATE_HEAP: count_heap(ledger, heap); break;
    case CALL_DESTROY_HEAP: destroy(ledger, heap); break;
    default: change_range(ledger, heap, call);
    }
}

/* Where one sorted run gives way to another, nearest to the middle. Zero when there is but one. */
static size_t find_break(const struct heap_call *calls, size_t count)
{
    for (size_t early = count / 2, late = count - early; early > 0; early--, late++) {
        if (calls[early - 1].time_ns > calls[early].time_ns)
            return early;
        if (calls[late - 1].time_ns > calls[late].time_ns)
            return late;
    }
    return 0;
}

/* Calls of one instant keep their order. Each CPU's come in long sorted runs, so only what two
 * parts have in common is moved. */
__attribute__((noinline)) static void sort_by_time(struct ledger *ledger, struct heap_call *calls,
                                                   size_t count)
{
    size_t middle = find_break(calls, count);
    if (middle == 0)
        return;
    sort_by_time(ledger, calls, middle);
    sort_by_time(ledger, calls + middle, count - middle);
    size_t next = array_position(calls, middle, sizeof *calls, calls[middle].time_ns + 1);
    ARRAY_RESERVE(&ledger->scratch, middle - next);
    const struct heap_call *early =
        memcpy(ledger->scratch.items, calls + next, (middle - next) * sizeof *calls);
    for (size_t late = middle; next < late; next++)
        calls[next] =
            late < count && calls[late].time_ns < early->time_ns ? calls[late++] : *early++;
}

/* A large table is mostly out of the cache, and misses overlap best when they come in a burst. Most
 * calls are for the same heap as the last. A search may run on into the next group. GCC drops a
 * call to a function that only prefetches. */
__attribute__((always_inline)) static inline void
prefetch_groups(const struct ledger *ledger, const struct heap_call *calls, size_t count)
{
    if (ledger->last_heap >= ledger->heaps.count)
        return;
    const struct blocks *blocks = &ledger->heaps.items[ledger->last_heap].blocks;
    for (size_t i = 0; i < count && blocks->groups; i++) {
        uintptr_t group = (uintptr_t)blocks_home(blocks, address_hash(calls[i].address));
        __builtin_prefetch((const void *)group);
        __builtin_prefetch((const void *)(group + GROUP_BYTES / 2));
        __builtin_prefetch((const void *)(group + GROUP_BYTES));
        __builtin_prefetch((const void *)(group + GROUP_BYTES * 3 / 2));
    }
}

/* A stack follows its call, unless the thread moved to a CPU whose buffer was read first. */
static uint32_t stack_of(const struct heap_call *calls, size_t count, size_t at)
{
    for (int step = 1; step >= -1; step -= 2) {
        size_t next = at + (size_t)step;
        for (int seen = 0;
             next < count && calls[next].time_ns == calls[at].time_ns && seen < NEIGHBOUR_LIMIT;
             seen++, next += (size_t)step)
            if (calls[next].kind == CALL_STACK && calls[next].tid == calls[at].tid)
                return calls[next].stack;
    }
    return STACK_NONE;
}

__attribute__((flatten)) void ledger_settle(struct ledger *ledger, int64_t until_ns)
{
    struct heap_call *calls = ledger->posted.items;
    sort_by_time(ledger, calls, ledger->posted.count);
    size_t due = ARRAY_POSITION(&ledger->posted, until_ns);
    for (size_t i = 0; i < due; i++) {
        size_t ahead = i + PREFETCH_LEAD_CALLS;
        if (i % PREFETCH_CALLS == 0 && ahead < due)
            prefetch_groups(ledger, calls + ahead, MIN(due - ahead, PREFETCH_CALLS));
        if ((calls[i].kind == CALL_ALLOCATE || calls[i].kind == CALL_REALLOCATE) &&
            calls[i].stack < STACK_NONE)
            calls[i].stack = stack_of(calls, due, i);
        if (calls[i].kind != CALL_STACK)
            ledger_apply(ledger, &calls[i]);
    }
    ARRAY_REMOVE(&ledger->posted, 0, due);
}

void ledger_free(struct ledger *ledger)
{
    ARRAY_EACH (heap, &ledger->heaps)
        heap_free(heap);
    ARRAY_FREE(&ledger->heaps);
    ARRAY_FREE(&ledger->posted);
    ARRAY_FREE(&ledger->scratch);
}
