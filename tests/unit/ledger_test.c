/* The address ledger against a naive model, and the calls that uprobes make of it. */
#include "decode/heap/overhead.h"
#include "decode/heap/probes.h"
#include "tests/support/check.h"

enum { HEAP_COUNT = 3, ADDRESS_COUNT = 3000, STACK_COUNT = 6 };

struct bench {
    struct heap_profiles profiles;
    struct probe_decoder probes;
    struct bytes record;
    int64_t time_ns;
};

static struct ledger *open_bench(struct bench *bench)
{
    *bench = (struct bench){0};
    bench->probes.ledger.profile = heap_profiles_add(&bench->profiles, HEAP_ETW, 1);
    for (uint64_t frame = 0; frame < STACK_COUNT; frame++)
        assert_int_equal(heap_profile_stack(bench->probes.ledger.profile, &frame, 1),
                         STACK_FIRST + frame);
    return &bench->probes.ledger;
}

static void close_bench(struct bench *bench)
{
    probes_free(&bench->probes);
    heap_profiles_free(&bench->profiles);
    ARRAY_FREE(&bench->record);
}

static struct stack_totals totals_of(const struct bench *bench, unsigned stack)
{
    return bench->probes.ledger.profile->stacks.items[STACK_FIRST + stack].totals;
}

/* The naive model: a cell for every address of every heap. A size of zero is a free one. */
static struct naive_block {
    uint64_t size;
    unsigned stack;
} naive[HEAP_COUNT][ADDRESS_COUNT];

static void assert_agreement(const struct bench *bench)
{
    struct stack_totals expected[STACK_COUNT] = {0};
    for (size_t heap = 0; heap < HEAP_COUNT; heap++) {
        for (size_t cell = 0; cell < ADDRESS_COUNT; cell++) {
            expected[naive[heap][cell].stack].bytes += naive[heap][cell].size;
            expected[naive[heap][cell].stack].blocks += naive[heap][cell].size > 0;
        }
    }
    for (unsigned stack = 0; stack < STACK_COUNT; stack++) {
        assert_int_equal(totals_of(bench, stack).bytes, expected[stack].bytes);
        assert_int_equal(totals_of(bench, stack).blocks, expected[stack].blocks);
    }
}

/* A realloc that moves comes as itself, an allocation and a free, in any order or alone. */
static void post_move(struct ledger *ledger, struct heap_call move, uint64_t *seed)
{
    struct heap_call calls[] = {move, move, move};
    calls[1].kind = CALL_ALLOCATE;
    calls[2].kind = CALL_FREE;
    calls[2].address = move.old_address;
    size_t count = random_below(seed, 4) ? 3 : 1, first = random_below(seed, count);
    size_t step = 1 + random_below(seed, 2);
    for (size_t i = 0; i < count; i++)
        ledger_post(ledger, calls[(first + i * step) % count]);
}

static void make_call(struct ledger *ledger, int64_t time_ns, unsigned free_percent, uint64_t *seed)
{
    size_t heap = random_below(seed, HEAP_COUNT), cell = random_below(seed, ADDRESS_COUNT);
    size_t other = random_below(seed, ADDRESS_COUNT);
    struct naive_block *cells = naive[heap];
    struct naive_block block = {1 + random_below(seed, 5000), random_below(seed, STACK_COUNT)};
    struct heap_call call = {.time_ns = time_ns,
                             .heap = heap + 1,
                             .address = 16 * (cell + 1),
                             .old_address = 16 * (cell + 1),
                             .size = block.size,
                             .stack = STACK_FIRST + block.stack};
    if (random_below(seed, 20000) == 0) {
        call.kind = CALL_DESTROY_HEAP;
        memset(cells, 0, sizeof naive[heap]);
    } else if (random_below(seed, 100) < free_percent) { /* perhaps of a block never seen */
        call.kind = CALL_FREE;
        cells[cell].size = 0;
    } else if (cells[cell].size == 0 || cells[other].size > 0) {
        call.kind = cells[cell].size == 0 ? CALL_ALLOCATE : CALL_REALLOCATE;
        cells[cell] = block;
    } else {
        call.kind = CALL_REALLOCATE;
        call.address = 16 * (other + 1);
        cells[cell].size = 0;
        cells[other] = block;
        post_move(ledger, call, seed);
        return;
    }
    ledger_post(ledger, call);
}

TEST(it_agrees_with_a_naive_model_as_tables_grow_and_shrink)
{
    struct bench bench;
    struct ledger *ledger = open_bench(&bench);
    uint64_t seed = 6;
    int64_t time_ns = 0;
    for (unsigned round = 0; round < 200; round++) {
        for (int i = 0; i < 1000; i++)
            make_call(ledger, time_ns++, round / 40 % 2 ? 97 : 20, &seed);
        for (size_t i = ledger->posted.count; i > 1; i--) { /* they arrive in any order */
            struct heap_call *calls = ledger->posted.items, moved = calls[i - 1];
            size_t other = random_below(&seed, i);
            calls[i - 1] = calls[other];
            calls[other] = moved;
        }
        ledger_settle(ledger, time_ns);
        assert_agreement(&bench);
    }
    close_bench(&bench);
}

TEST(blocks_that_all_want_one_group_are_found)
{
    enum { GROUP_COUNT = 512, BLOCK_COUNT = 3000 }; /* more than a group can count as passing */
    static struct block_group groups[GROUP_COUNT];
    static uint64_t addresses[BLOCK_COUNT];
    struct blocks blocks = {groups, 0, GROUP_COUNT};
    for (uint64_t address = 1; blocks.count < BLOCK_COUNT; address++) {
        if (blocks_home(&blocks, address_hash(address)) != &groups[GROUP_COUNT - 1])
            continue;
        addresses[blocks.count] = address;
        assert_int_equal(blocks_put(&blocks, block_of(address, blocks.count, 0)).address, 0);
    }
    for (size_t i = 0; i < BLOCK_COUNT; i++) {
        struct block block = blocks_take(&blocks, addresses[i]);
        assert_int_equal(block.address, addresses[i]);
        assert_int_equal(block_size(block), i);
        assert_int_equal(blocks_take(&blocks, addresses[i]).address, 0);
    }
}

TEST(a_full_table_of_stacks_says_so_and_loses_no_bytes)
{
    struct bench bench;
    struct ledger *ledger = open_bench(&bench);
    struct heap_profile *profile = ledger->profile;
    uint64_t count = PROFILE_STACK_LIMIT + 100, bytes = 0;
    for (uint64_t i = 1; i <= count; i++)
        ledger_apply(ledger, &(struct heap_call){.address = i,
                                                 .size = 3,
                                                 .stack = heap_profile_stack(profile, &i, 1)});
    ARRAY_EACH (stack, &profile->stacks)
        bytes += stack->totals.bytes;
    assert_int_equal(bytes, 3 * count);
    assert_true(profile->stacks.items[STACK_OTHERS].totals.blocks >= 100);
    assert_true(profile->target.heap_target.approximate);
    assert_contains(profile->warning, "table of call stacks is full");
    heap_profile_warn(profile, "Calls were lost.");
    heap_profile_warn(profile, FULL_TABLE_REMARK);
    assert_string_equal(profile->warning, FULL_TABLE_REMARK " Calls were lost.");
    close_bench(&bench);
}

/* The test's stacks are the return address, and one more frame if a register holds it. */
static size_t unwind(void *context, const struct probe_hit *hit, uint64_t frames[FRAME_LIMIT])
{
    (void)context;
    frames[0] = hit->return_address;
    frames[1] = hit->registers[PROBE_BX];
    return frames[1] ? 2 : 1;
}

static void open_probes(struct bench *bench)
{
    open_bench(bench);
    bench->probes.unwind = unwind;
}

#define REGISTERS(...) ((const uint64_t[PROBE_REGISTER_COUNT]){__VA_ARGS__})

/* Each role has one probe, and the block that is stored is always the same. */
static void put_hit(struct bench *bench, enum probe_role role, unsigned stack,
                    const uint64_t *registers)
{
    const uint64_t words[HIT_REGISTERS] = {[HIT_TIME] = (uint64_t)(bench->time_ns += 3 * NS_PER_US),
                                           [HIT_PROBE] = role,
                                           [HIT_ROLE] = role,
                                           [HIT_THREAD] = 7,
                                           [HIT_RETURN_ADDRESS] = stack,
                                           [HIT_STORED] = 0x9000};
    bench->record.count = 0;
    for (size_t i = 0; i < HIT_WORD_COUNT; i++)
        bytes_put_integer(&bench->record,
                          i < HIT_REGISTERS ? words[i] : registers[i - HIT_REGISTERS], 8);
    if (role_has_result(role))
        memset(bytes_put_space(&bench->record, STACK_COPY_BYTES), 0, STACK_COPY_BYTES);
}

static void hit(struct bench *bench, enum probe_role role, unsigned stack,
                const uint64_t *registers)
{
    put_hit(bench, role, stack, registers);
    probes_decode(&bench->probes, bytes_reader(&bench->record));
}

enum { TOP = 100000, ANONYMOUS = 0x22, PAGE = 4096 };

static void enter(struct bench *bench, enum probe_role role, unsigned stack, uint64_t first,
                  uint64_t second)
{
    hit(bench, role, stack,
        REGISTERS([PROBE_SP] = TOP, [PROBE_DI] = first, [PROBE_SI] = second, [PROBE_DX] = 77,
                  [PROBE_CX] = ANONYMOUS));
}

static void leave(struct bench *bench, unsigned stack, uint64_t result)
{
    hit(bench, ROLE_EXIT, stack, REGISTERS([PROBE_SP] = TOP, [PROBE_AX] = result));
}

static void assert_bytes(struct bench *bench, const uint64_t expected[STACK_COUNT])
{
    ledger_settle(&bench->probes.ledger, INT64_MAX);
    for (unsigned stack = 0; stack < STACK_COUNT; stack++)
        assert_int_equal(totals_of(bench, stack).bytes, expected[stack]);
}

#define BYTES(...) ((const uint64_t[STACK_COUNT]){__VA_ARGS__})

TEST(probes_count_each_outermost_call_once)
{
    struct bench bench;
    open_probes(&bench);
    leave(&bench, 0, 0x1000); /* entered before the probes were set */
    enter(&bench, ROLE_CALLOC, 0, 3, 50);
    hit(&bench, ROLE_PASSING_EXIT, 0, REGISTERS([PROBE_SP] = TOP, [PROBE_DI] = 0x2000));
    enter(&bench, ROLE_REALLOC, 1, 0, 40); /* which jumps to malloc */
    enter(&bench, ROLE_MALLOC, 1, 40, 0);
    leave(&bench, 1, 0x3000);
    enter(&bench, ROLE_REALLOC, 3, 0x3000, 1u << 30); /* which fails */
    leave(&bench, 3, 0);
    enter(&bench, ROLE_POSIX_MEMALIGN, 4, 1016, 64); /* which calls malloc */
    hit(&bench, ROLE_MALLOC, 2, REGISTERS([PROBE_SP] = TOP - 32, [PROBE_DI] = 141, [PROBE_BX] = 4));
    hit(&bench, ROLE_EXIT, 2, REGISTERS([PROBE_SP] = TOP - 32, [PROBE_AX] = 0x8ff0));
    leave(&bench, 4, 0);
    assert_bytes(&bench, BYTES(150, 40, 0, 0, 77));
    assert_int_equal(bench.probes.ledger.profile->allocated_bytes, 150 + 40 + 77);
    assert_int_equal(probes_take_cost_ns(&bench.probes), 12 * 3 * NS_PER_US);

    enter(&bench, ROLE_REALLOC, 5, 0x3000, 90);
    leave(&bench, 5, 0x4000);
    enter(&bench, ROLE_REALLOC, 5, 0x2000, 0); /* which frees */
    leave(&bench, 5, 0);
    enter(&bench, ROLE_FREE, 0, 0x9000, 0);
    assert_bytes(&bench, BYTES([5] = 90));
    assert_false(bench.probes.ledger.profile->target.heap_target.approximate);
    close_bench(&bench);
}

TEST(a_new_that_threw_hides_nothing_but_another_unfinished_call_is_told)
{
    struct bench bench;
    open_probes(&bench);
    enter(&bench, ROLE_NEW, 1, UINT64_MAX, 0);
    hit(&bench, ROLE_MALLOC, 2, REGISTERS([PROBE_SP] = TOP - 64, [PROBE_DI] = 20));
    hit(&bench, ROLE_EXIT, 2, REGISTERS([PROBE_SP] = TOP - 64, [PROBE_AX] = 0x2000));
    leave(&bench, 3, 0x3000); /* of some other function, at the same depth */
    enter(&bench, ROLE_NEW, 1, 10, 0);
    leave(&bench, 1, 0x1000);
    assert_bytes(&bench, BYTES(0, 10, 20));
    assert_false(bench.probes.ledger.profile->target.heap_target.approximate);

    enter(&bench, ROLE_MALLOC, 1, 10, 0);
    enter(&bench, ROLE_MALLOC, 1, 10, 0);
    assert_contains(bench.probes.ledger.profile->warning, "returned unseen");
    close_bench(&bench);
}

TEST(only_the_program_s_own_mappings_are_kept_and_no_more_than_fit)
{
    struct bench bench;
    open_probes(&bench);
    const struct mappings *table = &bench.probes.mappings;
    *ARRAY_PUSH(&bench.probes.allocator_code) = (struct code_range){2, 3};
    enter(&bench, ROLE_MMAP, 2, 0, PAGE);
    leave(&bench, 2, 0x10000);
    enter(&bench, ROLE_MMAP, 1, 0, PAGE);
    leave(&bench, 1, UINT64_MAX);
    enter(&bench, ROLE_MALLOC, 1, 10, 0); /* whose mmap is too deep to be unwound */
    hit(&bench, ROLE_MMAP, 3,
        REGISTERS([PROBE_SP] = TOP - 9000, [PROBE_SI] = PAGE, [PROBE_CX] = ANONYMOUS));
    hit(&bench, ROLE_EXIT, 3, REGISTERS([PROBE_SP] = TOP - 9000, [PROBE_AX] = 0x20000));
    leave(&bench, 1, 0x20000);
    enter(&bench, ROLE_MMAP, 1, 0, 0x3000); /* a pool that turns out to be the allocator's */
    leave(&bench, 1, 0x30000);
    assert_int_equal(table->count, 1);
    enter(&bench, ROLE_MALLOC, 1, 10, 0);
    leave(&bench, 1, 0x31010);
    assert_int_equal(table->count, 0);

    for (uint64_t left = MAPPING_LIMIT + 1; left > 0; left--) {
        assert_false(bench.probes.ledger.profile->target.heap_target.approximate);
        enter(&bench, ROLE_MMAP, 1, 0, 1);
        leave(&bench, 1, left * 2 * PAGE);
    }
    assert_int_equal(table->count, MAPPING_LIMIT);
    assert_contains(bench.probes.ledger.profile->warning, "table of mappings is full");
    enter(&bench, ROLE_MUNMAP, 0, 0, UINT64_C(1) << 40);
    assert_int_equal(table->count, 0);
    close_bench(&bench);
}

TEST(each_free_of_an_older_block_counts_once)
{
    struct bench bench;
    struct ledger *ledger = open_bench(&bench);
    const uint64_t *frees = &ledger->profile->older_frees[STACK_KIND_BLOCK];
    struct heap_call call = {.kind = CALL_FREE, .address = 16, .size = 5, .stack = STACK_FIRST};
    uint64_t seed = 3;
    ledger_apply(ledger, &call); /* in a heap that is not known yet */
    assert_int_equal(*frees, 1);
    call.kind = CALL_REALLOCATE;
    call.address = call.old_address = 32;
    ledger_apply(ledger, &call);
    assert_int_equal(*frees, 2);
    for (uint64_t i = 1; i <= 100; i++) { /* an older block moves, and then moves again */
        for (uint64_t step = 0; step < 2; step++) {
            call.time_ns++;
            call.old_address = 1024 * i + 16 * step;
            call.address = call.old_address + 16;
            post_move(ledger, call, &seed);
        }
    }
    ledger_settle(ledger, INT64_MAX);
    assert_int_equal(*frees, 102);
    close_bench(&bench);
}

TEST(probes_count_the_frees_of_older_blocks_and_mappings)
{
    struct bench bench;
    open_probes(&bench);
    const uint64_t *frees = bench.probes.ledger.profile->older_frees;
    *ARRAY_PUSH(&bench.probes.allocator_code) = (struct code_range){2, 3};
    enter(&bench, ROLE_REALLOC, 1, 0x1000, 40);
    leave(&bench, 1, 0x1000);
    enter(&bench, ROLE_FREE, 0, 0x1000, 0); /* a delete, which jumps to free */
    enter(&bench, ROLE_FREE, 0, 0x1000, 0);
    enter(&bench, ROLE_FREE, 0, 0x2000, 0);
    enter(&bench, ROLE_FREE, 0, 0, 0);
    enter(&bench, ROLE_FREE, 2, 0x3000, 0); /* by the allocator */
    enter(&bench, ROLE_MALLOC, 1, 8, 0);
    leave(&bench, 1, 0x4000);
    enter(&bench, ROLE_FREE, 2, 0x4000, 0);
    assert_bytes(&bench, BYTES(0));
    assert_int_equal(frees[STACK_KIND_BLOCK], 2);

    enter(&bench, ROLE_MMAP, 1, 0, PAGE);
    leave(&bench, 1, 0x10000);
    hit(&bench, ROLE_MMAP, 1, REGISTERS([PROBE_SP] = TOP, [PROBE_SI] = PAGE)); /* of a file */
    leave(&bench, 1, 0x20000);
    enter(&bench, ROLE_MUNMAP, 1, 0x10000, PAGE);
    enter(&bench, ROLE_MUNMAP, 1, 0x20000, PAGE);
    enter(&bench, ROLE_MUNMAP, 2, 0x30000, PAGE); /* by the allocator */
    assert_int_equal(frees[STACK_KIND_MAPPING], 0);
    enter(&bench, ROLE_MUNMAP, 1, 0x40000, PAGE);
    assert_int_equal(frees[STACK_KIND_MAPPING], 1);
    close_bench(&bench);
}

TEST(a_cut_record_makes_probes_approximate)
{
    for (size_t size = 0; size < (size_t)8 * HIT_WORD_COUNT; size++) {
        struct bench bench;
        open_probes(&bench);
        enter(&bench, ROLE_MALLOC, 0, 10, 0);
        put_hit(&bench, ROLE_EXIT, 0, REGISTERS([PROBE_SP] = TOP, [PROBE_AX] = 0x1000));
        probes_decode(&bench.probes, reader_of(bench.record.items, size));
        assert_bytes(&bench, BYTES(0));
        assert_contains(bench.probes.ledger.profile->warning, "approximate");
        close_bench(&bench);
    }
}

/* The verdict on a process whose every second is like this. */
static enum overhead_verdict verdict_on(int64_t probes_ms, int64_t running_ms, int64_t waiting_ms,
                                        bool has_lost_calls)
{
    struct overhead overhead = {0};
    struct overhead_period period = {NS_PER_S, probes_ms * NS_PER_MS, running_ms * NS_PER_MS,
                                     waiting_ms * NS_PER_MS, has_lost_calls};
    for (int i = 1; i < OVERHEAD_PERIOD_COUNT; i++)
        assert_int_equal(overhead_add(&overhead, period), OVERHEAD_BEARABLE);
    assert_in_range(overhead.cost_permille, MAX(probes_ms, 1) - 1, probes_ms);
    return overhead_add(&overhead, period);
}

TEST(probes_are_judged_by_how_much_they_slow_the_process)
{
    assert_int_equal(verdict_on(300, 1000, 0, false), OVERHEAD_TAKES_CPU);
    assert_int_equal(verdict_on(200, 1000, 0, false), OVERHEAD_BEARABLE);
    assert_int_equal(verdict_on(14, 15, 985, false), OVERHEAD_STARVES);
    assert_int_equal(verdict_on(3, 15, 985, false), OVERHEAD_BEARABLE);
    assert_int_equal(verdict_on(14, 15, 300, false), OVERHEAD_BEARABLE); /* it mostly sleeps */
    assert_int_equal(verdict_on(14, 15, 0, true), OVERHEAD_LOSES_CALLS);
}

TEST(bursts_are_borne_and_waits_may_be_told_in_lumps)
{
    const struct overhead_period idle = {.length_ns = 400}, burst = {400, 390, 400, 0, true};
    const struct overhead_period brief_turn = {400, 3, 4, 796, false};
    struct overhead bursty = {0}, starved = {0};
    for (int i = 0; i < 20; i++) {
        assert_int_equal(overhead_add(&bursty, i % OVERHEAD_PERIOD_COUNT ? burst : idle),
                         OVERHEAD_BEARABLE);
        assert_int_equal(overhead_add(&starved, i % 2 ? brief_turn : idle),
                         i + 1 < OVERHEAD_PERIOD_COUNT ? OVERHEAD_BEARABLE : OVERHEAD_STARVES);
    }
}

RUN_TESTS(T(it_agrees_with_a_naive_model_as_tables_grow_and_shrink),
          T(blocks_that_all_want_one_group_are_found),
          T(a_full_table_of_stacks_says_so_and_loses_no_bytes),
          T(probes_count_each_outermost_call_once),
          T(a_new_that_threw_hides_nothing_but_another_unfinished_call_is_told),
          T(only_the_program_s_own_mappings_are_kept_and_no_more_than_fit),
          T(each_free_of_an_older_block_counts_once),
          T(probes_count_the_frees_of_older_blocks_and_mappings),
          T(a_cut_record_makes_probes_approximate),
          T(probes_are_judged_by_how_much_they_slow_the_process),
          T(bursts_are_borne_and_waits_may_be_told_in_lumps))
