/* Traced growth against the process's own, and what is called steady, for known courses. */
#include "decode/heap/meter.h"
#include "decode/support/text.h"
#include "sources/pipeline.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "views/model/triggers.h"
#include "views/screens/heap.h"
#include "views/widgets/growth.h"

enum { PID = 20, TARGET = 1, STACK_COUNT = 4, MAPPING = 3, OTHERS_PID = 100 };

/* What one process holds at a reading. Zero private bytes say that it is not there. */
struct moment {
    uint64_t private_bytes, shared_bytes, data_bytes, tracer_bytes, stack_bytes[STACK_COUNT];
    uint64_t older_frees[STACK_KIND_COUNT];
    uint64_t blocks[STACK_COUNT]; /* where they are not of the story's size */
};

struct story {
    struct moment (*at)(uint64_t s);
    uint64_t seconds, block_bytes;
    enum heap_method method; /* HEAP_POLLED when it is not traced */
    uint32_t sample_bytes;
    int64_t lag_ns; /* by which the heap's readings are older than the process's */
    bool is_approximate;
    bool has_crowd; /* one more process grows fast and ends every few seconds */
};

static void put_level(struct event_list *levels, uint32_t id, uint64_t bytes, uint64_t blocks,
                      uint64_t allocations)
{
    struct event *level = event_add(levels, EVENT_LEVEL, LANE_MEMORY, 0);
    level->level.id = id;
    level->level.bytes = bytes;
    level->level.blocks = (uint32_t)blocks;
    level->level.allocations = allocations;
}

static void put_name(struct bytes *facts, uint32_t pid, const char *name)
{
    struct event fact = event_make(FACT_PROCESS, 0, 0);
    fact.process.pid = pid;
    fact_put(facts, &fact, name);
}

static void put_heap_facts(struct bytes *facts, const struct story *story)
{
    static const char *const stacks[STACK_COUNT] = {"11 41", "11 51", "21 41", "61 71 31 41"};
    static const char *const names[] = {
        "keep_row\napp\n", "keep_name\napp\n",    "grow_pool\napp\n",    "serve\napp\n",
        "replay\napp\n",   "mmap64\nlibc.so.6\n", "\nlibjemalloc.so.2\n"};
    struct event fact = event_make(FACT_HEAP_TARGET, 0, 0);
    fact.heap_target.id = TARGET;
    fact.heap_target.pid = PID;
    fact.heap_target.method = (uint8_t)story->method;
    fact.heap_target.sample_bytes = story->sample_bytes;
    fact.heap_target.approximate = story->is_approximate;
    fact_put(facts, &fact, "app\n");
    for (uint32_t i = 0; i < STACK_COUNT; i++) {
        fact = event_make(FACT_HEAP_STACK, 0, 0);
        fact.heap_stack.target = TARGET;
        fact.heap_stack.id = STACK_FIRST + i;
        fact.heap_stack.symbol_pid = PID;
        fact.heap_stack.kind = i == MAPPING ? STACK_KIND_MAPPING : STACK_KIND_BLOCK;
        fact_put(facts, &fact, stacks[i]);
    }
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        fact = event_make(FACT_SYMBOL, 0, 0);
        fact.symbol.pid = PID;
        fact.symbol.address = 0x10 * (i + 1);
        fact_put(facts, &fact, names[i]);
    }
}

static void tell(struct meter *meter, uint32_t target, uint64_t s, int64_t lag_ns,
                 struct event_list *levels, struct batch *out)
{
    struct event reading =
        event_make(EVENT_READING, LANE_MEMORY, (int64_t)s * NS_PER_S + (900 + target) * NS_PER_MS);
    reading.reading.target = target;
    reading.reading.taken_ns = reading.time_ns - lag_ns;
    reading.reading.allocated_bytes = target ? levels->items[0].level.bytes : 0;
    reading.reading.tells_shared = target == TARGET_PRIVATE_MEMORY;
    meter_tell(meter, reading, levels, &out->events);
}

static void put_processes(struct event_list *levels, struct bytes *facts, const struct story *story,
                          uint64_t s)
{
    struct moment now = story->at(s);
    put_level(levels, 1, MIB, 0, 0);
    put_level(levels, PID, now.private_bytes, 0, now.data_bytes);
    for (uint64_t born_s = s - MIN(s, 5); story->has_crowd && born_s <= s; born_s++) {
        put_name(facts, OTHERS_PID + (uint32_t)born_s, "cc1");
        put_level(levels, OTHERS_PID + (uint32_t)born_s, (s - born_s + 1) * 9 * MIB, born_s, 0);
    }
    put_level(levels, PID | LEVEL_SHARED_BIT, now.shared_bytes, 0, 0);
}

static void put_heap(struct event_list *levels, const struct story *story, uint64_t s)
{
    struct moment now = story->at(s);
    uint64_t block_bytes = story->block_bytes ? story->block_bytes : 4 * KIB;
    put_level(levels, LEVEL_TOTAL, 0, 0, 1);
    for (uint32_t i = 0; i < STACK_COUNT; i++) {
        uint64_t blocks = now.stack_bytes[i] / (i == MAPPING ? MIB : block_bytes);
        blocks = now.blocks[i] ? now.blocks[i] : blocks;
        put_level(levels, STACK_FIRST + i, now.stack_bytes[i], blocks, blocks);
        levels->items[0].level.bytes += now.stack_bytes[i];
        levels->items[0].level.blocks += (uint32_t)blocks;
        levels->items[0].level.allocations += blocks;
    }
    for (uint32_t kind = 0; kind < STACK_KIND_COUNT; kind++)
        put_level(levels, LEVEL_OLDER + kind, 0, 0, now.older_frees[kind]);
    put_level(levels, LEVEL_TRACER, now.tracer_bytes, 0, 0);
}

static void play(const struct story *story, struct chunk_sink sink)
{
    static struct pipeline pipeline;
    struct meter processes = {0}, heap = {0};
    struct batch batch = {0};
    struct event_list levels = {0};
    struct event capture = event_make(FACT_CAPTURE, 0, 0);
    capture.capture.system = story->method == HEAP_ETW ? SYSTEM_WINDOWS : SYSTEM_LINUX;
    pipeline_init(&pipeline, sink);
    pipeline_declare_cpu(&pipeline, 0);
    pipeline_set_basis(&pipeline, BASIS_TRANSITIONS, "synthetic");
    chain_assert(&pipeline.chains, 0, ACTIVITY_IDLE, 0);
    fact_put(&batch.facts, &capture, "lab");
    fact_put(&batch.facts, &(struct event){.kind = FACT_HEAP_TARGET}, NULL);
    put_name(&batch.facts, 1, "init");
    put_name(&batch.facts, PID, "app");
    if (story->method != HEAP_POLLED)
        put_heap_facts(&batch.facts, story);
    for (uint64_t s = 0; s < story->seconds; s++) {
        meter_carry(&heap, (int64_t)s * NS_PER_S + 1, &batch.events);
        put_processes(&levels, &batch.facts, story, s);
        tell(&processes, TARGET_PRIVATE_MEMORY, s, 0, &levels, &batch);
        if (story->method != HEAP_POLLED) {
            put_heap(&levels, story, s);
            tell(&heap, TARGET, s, story->lag_ns, &levels, &batch);
        }
        pipeline_add(&pipeline, &batch);
        pipeline_seal(&pipeline, (int64_t)(s + 1) * NS_PER_S);
    }
    pipeline_free(&pipeline);
    meter_free(&processes);
    meter_free(&heap);
    batch_free(&batch);
    ARRAY_FREE(&levels);
}

static struct rig rig;

static const struct process_growth *app_in(const struct growth *growth)
{
    ARRAY_EACH (process, &growth->processes)
        if (process->pid == PID)
            return process;
    abort();
}

/* Closes the story before, and gives the process as it is over the last half minute. */
static const struct process_growth *watch(struct story story)
{
    story.seconds = story.seconds ? story.seconds : 30;
    if (rig.model)
        rig_close(&rig);
    rig_open(&rig, NULL, 80, 24);
    play(&story, (struct chunk_sink){model_take, rig.model});
    int64_t now_ns = rig.model->span.to_ns;
    return app_in(model_growth(rig.model, (struct span){MAX(now_ns - 30 * NS_PER_S, 0), now_ns}));
}

static double untraced_per_s(struct story story)
{
    return watch(story)->heap.untraced.outstanding.bytes_per_s;
}

static const char *text_report(void)
{
    return report_figures(rig.model, model_figures(rig.model, rig.model->span), REPORT_TEXT);
}

#define COURSE(name, ...)                                                                          \
    static struct moment name(uint64_t s)                                                          \
    {                                                                                              \
        return (struct moment){.private_bytes = __VA_ARGS__};                                      \
    }
#define BASE (50 * MIB)

/* clang-format off */
COURSE(two_paths, BASE + s * 1000 * KIB, .stack_bytes = {s * 400 * KIB, s * 300 * KIB, s * 300 * KIB})
COURSE(thirds, BASE + s * 3 * MIB, .stack_bytes = {s * MIB, 0, s * MIB, s * MIB})
COURSE(arenas, BASE + s * 3 * MIB, .stack_bytes = {s * MIB, 0, 0, s * 2 * MIB})
COURSE(mostly_hidden, BASE + s * 3 * MIB, .data_bytes = BASE + s * 3 * MIB, .stack_bytes = {s * MIB})
COURSE(filled, BASE + s * MIB, .data_bytes = 4 * BASE, .stack_bytes = {2 * BASE})
COURSE(shared, BASE, s * MIB)
COURSE(freed, BASE + s * MIB, .stack_bytes = {s % 10 == 4 ? BASE : MIB})
COURSE(shrinking, BASE + s % 2, .stack_bytes = {BASE - s * MIB})
COURSE(doubled, BASE + s * 2 * MIB, .stack_bytes = {s * MIB})
COURSE(in_padded_classes, BASE + s * 100 * 24576, .stack_bytes = {s * 100 * 16400})
COURSE(in_small_classes, BASE + s * 1000 * 5120, .stack_bytes = {s * 1000 * 4100})
COURSE(mapped_and_more, BASE + s * 12 * MIB, .stack_bytes = {[MAPPING] = s * 10 * MIB})
COURSE(nearly_all, BASE + s * 2100 * KIB, .stack_bytes = {(s + 1) * 2000 * KIB})
COURSE(tracer_only, BASE + s * MIB, s * MIB, .tracer_bytes = s * 2 * MIB)
COURSE(trickle, BASE + s * 10 * KIB, .stack_bytes = {s * 6 * KIB})
COURSE(released, BASE + s * MIB, .stack_bytes = {s < 29 ? s * MIB : 0})
COURSE(enormous, s % 2 ? UINT64_MAX : 1, UINT64_MAX - s, UINT64_MAX, s << 60,
       {s << 59, UINT64_MAX, s % 3 * INT64_MAX, s << 58}, {s << 57, UINT64_MAX - s})

/* A stack that gains 1 MiB has 256 more blocks. */
COURSE(full_cache, BASE, .stack_bytes = {s * MIB}, .older_frees = {s * 256})
COURSE(cache_of_parts, BASE + s * 512, .stack_bytes = {s * MIB, s * 8 * KIB, s * 4 * KIB},
       .blocks = {s * 50, s * 50, s * 50}, .older_frees = {s * 149})
COURSE(cache_of_mappings, BASE, .stack_bytes = {[MAPPING] = s * MIB}, .older_frees = {0, s})
COURSE(cache_of_pieces, BASE, .stack_bytes = {s * MIB}, .older_frees = {s})
COURSE(refilled_cache, BASE, .stack_bytes = {(s - MIN(s, 20)) * MIB}, .older_frees = {s ? 20000 : 0})
COURSE(resized, 5 * BASE, .stack_bytes = {s < 15 ? 0 : 4 * BASE}, .blocks = {s >= 15},
       .older_frees = {s >= 15})
COURSE(unread_cache, 0, .stack_bytes = {s * MIB}, .older_frees = {s * 256})
COURSE(cache_and_hidden, BASE + s * MIB, .stack_bytes = {s * MIB}, .older_frees = {s * 256})
COURSE(cache_and_twin, BASE + s * MIB, .stack_bytes = {s * MIB, 0, s * MIB}, .older_frees = {s * 256})
COURSE(leak_and_few_frees, BASE + s * MIB, .stack_bytes = {0, 0, s * MIB}, .older_frees = {s * 20})
COURSE(leak_and_many_frees, BASE + s * MIB, .stack_bytes = {0, 0, s * MIB}, .older_frees = {s * 999})
COURSE(untouched_leak, BASE, .data_bytes = BASE + s * MIB, .stack_bytes = {0, 0, s * MIB},
       .older_frees = {s * 20})
COURSE(older_array_grows, BASE + s * MIB, .stack_bytes = {0, 0, s ? BASE / 9 + s * MIB : 0},
       .blocks = {0, 0, s > 0}, .older_frees = {s > 0})
COURSE(cache_and_large_leak, BASE + s * MIB, .stack_bytes = {s * 2 * MIB, 0, s * MIB},
       .blocks = {0, 0, s}, .older_frees = {s * 512})
COURSE(cache_and_small_leak, BASE + s * MIB, .stack_bytes = {s * 2 * MIB, 0, s * MIB},
       .blocks = {0, 0, s * 4000}, .older_frees = {s * 512})

COURSE(teeth, BASE + (s + 70) % 90 * 40 * KIB)
COURSE(teeth_then_leak, BASE + (s < 270 ? s % 90 : s - 270) * 40 * KIB)
COURSE(teeth_on_a_leak, BASE + s % 20 * 400 * KIB + s * 200 * KIB)
COURSE(creep, BASE + s * 1024)
COURSE(slow_leak, 40 * BASE + s * 10 * KIB)
COURSE(late_leak, s == 3 ? 9 * BASE : BASE + (s - MIN(s, 3000)) * 10 * KIB)
COURSE(stairs, BASE + s / 28 * 12 * MIB)
COURSE(cache, BASE + MIN(s, 200) * MIB)
COURSE(warm_up, BASE + MIN(s, 4) * 3 * MIB)
COURSE(late_warm_up, BASE + (CLAMP(s, 20, 28) - 20) * 3 * MIB)
COURSE(late_start, s < 20 ? 0 : (s - 19) * 3 * MIB)
COURSE(late_growth, BASE + (MAX(s, 20) - 20) * 3 * MIB)
COURSE(long_warm_up, BASE + MIN(s, 7) * 3 * MIB)
COURSE(warm_up_and_creep, BASE + MIN(s, 8) * 3 * MIB + s * 4 * KIB)
COURSE(jump_and_warm_up, BASE + (s > 0) * 8 * MIB + (CLAMP(s, 5, 13) - 5) * 3 * MIB)
COURSE(two_jumps, BASE + (s >= 10) * BASE + (s >= 22) * BASE)
COURSE(short_steps, BASE + s / 5 * 10 * MIB)
COURSE(long_steps, BASE + s / 17 * 34 * MIB)
COURSE(late_steps, BASE + (s - MIN(s, 200)) / 8 * 16 * MIB)
COURSE(started_steps, s ? 16 * MIB + (s - 1) / 8 * 16 * MIB : 4 * KIB)
COURSE(collected_steps, MIN(s, 3) * 18 * MIB + (s - MIN(s, 3)) * 2 / 13 * 12 * MIB + 4 * KIB)
COURSE(slow_steps, BASE + s / 17 * 6 * MIB)
COURSE(two_leaks, BASE + (MIN(s, 30) + s - MIN(s, 100)) * MIB)
COURSE(leak_then_jump, BASE + MIN(s, 60) * MIB + (s >= 75) * 20 * MIB)
COURSE(fast_teeth, BASE + s % 8 * 4 * MIB)
/* clang-format on */

TEST(what_the_stacks_leave_over_is_untraced)
{
    assert_int_equal(untraced_per_s((struct story){mostly_hidden, .method = HEAP_PRELOAD}),
                     2 * MIB);
    assert_contains(rig_screen(&rig), "mostly untraced");
    assert_matches_file(rig_keys(&rig, "5 Enter"), "heap-untraced-80x24.txt");
    assert_contains(rig_keys(&rig, "c"), "+2 MiB/s         -  (untraced) likely thread stacks");
    assert_contains(text_report(),
                    "-  (untraced) likely thread stacks or direct system calls\n  1 ");
    assert_null(strstr(text_report(), "Exact"));
}

TEST(its_cause_follows_the_evidence)
{
    static const struct {
        struct story story;
        enum untraced_cause cause;
    } cases[] = {
        {{shared, .method = HEAP_UPROBES}, UNTRACED_SHARED},
        {{mostly_hidden, .method = HEAP_UPROBES, .is_approximate = true}, UNTRACED_MISSED},
        {{freed, .method = HEAP_PRELOAD}, UNTRACED_KEPT},
        {{mostly_hidden, .method = HEAP_ETW}, UNTRACED_VIRTUAL},
        {{mostly_hidden, .method = HEAP_SNAPSHOTS}, UNTRACED_VIRTUAL},
        {{mostly_hidden, .method = HEAP_UPROBES}, UNTRACED_MAPPED},
        {{filled, .method = HEAP_UPROBES}, UNTRACED_OLDER},
        {{filled, .method = HEAP_PRELOAD}, UNTRACED_TOUCHED},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(watch(cases[i].story)->heap.untraced_cause, cases[i].cause);
}

TEST(overhead_error_and_the_tracer_are_not_untraced)
{
    struct story story = {doubled, .method = HEAP_PRELOAD, .block_bytes = 16};
    assert_true(untraced_per_s(story) == 0);
    assert_contains(text_report(), "Exact.");
    story.block_bytes = 1024;
    assert_int_equal(untraced_per_s(story), MIB);

    story = (struct story){trickle, 60, .method = HEAP_PRELOAD, .sample_bytes = 32 * KIB};
    assert_true(untraced_per_s(story) == 0);
    story.sample_bytes = 0;
    assert_int_equal(untraced_per_s(story), 4 * KIB);

    assert_true(untraced_per_s((struct story){shrinking, .method = HEAP_PRELOAD}) == 0);
    assert_true(untraced_per_s((struct story){tracer_only, .method = HEAP_PRELOAD}) == 0);
    assert_contains(rig_keys(&rig, "5"), "No running process grows steadily.");
}

TEST(the_widest_size_classes_are_not_untraced)
{
    struct story story = {in_padded_classes, .method = HEAP_PRELOAD, .block_bytes = 16400};
    assert_true(untraced_per_s(story) == 0);
    story.block_bytes = 4100;
    assert_int_equal(untraced_per_s(story), 100 * (24576 - 16400));
    story.at = in_small_classes;
    assert_true(untraced_per_s(story) == 0);
    story.at = mapped_and_more;
    assert_int_equal(untraced_per_s(story), 2 * MIB);
}

TEST(a_brief_trace_whose_readings_lag_keeps_its_allowance)
{
    struct story story = {nearly_all, 4, .method = HEAP_UPROBES, .lag_ns = 300 * NS_PER_MS};
    assert_true(untraced_per_s(story) == 0);
    story.at = doubled;
    story.seconds = 5;
    assert_in_range(untraced_per_s(story), MIB - KIB, MIB + KIB);
}

TEST(untraced_growth_is_unknown_without_a_trace_or_three_readings)
{
    assert_true(
        is_unknown(untraced_per_s((struct story){mostly_hidden, 30, .method = HEAP_POLLED})));
    assert_true(is_unknown(untraced_per_s((struct story){shared, 3, .method = HEAP_PRELOAD})));
    assert_null(strstr(text_report(), "Exact"));
}

TEST(a_headline_blames_only_what_explains_most)
{
    watch((struct story){two_paths, .method = HEAP_PRELOAD});
    assert_contains(rig_keys(&rig, "5"),
                    "keep_row grows steadily: +700 KiB/s of +1000 KiB/s, by 2 call paths.");
    watch((struct story){thirds, .method = HEAP_PRELOAD});
    assert_contains(rig_screen(&rig), "several stacks");
    assert_contains(rig_keys(&rig, "5"), "! app grows steadily: +3 MiB/s, spread over several");
    watch((struct story){arenas, .method = HEAP_PRELOAD});
    assert_contains(rig_screen(&rig), "maps: grow_pool <");
    assert_matches_file(rig_keys(&rig, "5 Enter"), "heap-mapping-80x24.txt");
    assert_contains(text_report(), "58  [mapping] grow_pool < serve\n");
    watch((struct story){.at = shared});
    assert_contains(rig_keys(&rig, "5"), "! app (20) grows steadily: +1 MiB/s, in shared memory.");
}

TEST(a_stack_that_holds_nothing_does_not_grow)
{
    const struct heap_growth *heap = &watch((struct story){released, .method = HEAP_PRELOAD})->heap;
    assert_true(heap->stacks.items[0].outstanding.bytes_per_s == 0);
    assert_int_not_equal(heap->stacks.items[0].outstanding.shape, SHAPE_STEADY);
    assert_null(strstr(rig_keys(&rig, "5"), "keep_row grows"));
}

TEST(turnover_is_no_leak)
{
    static struct moment (*const courses[])(uint64_t) = {
        full_cache,     cache_of_parts, cache_of_mappings, cache_of_pieces,
        refilled_cache, resized,        unread_cache};
    for (size_t i = 0; i < COUNT_OF(courses); i++) {
        const struct process_growth *process =
            watch((struct story){courses[i], courses[i] == refilled_cache ? 60 : 30,
                                 .method = i % 2 ? HEAP_ETW : HEAP_UPROBES});
        assert_int_equal(process->heap.stacks.items[0].outstanding.shape, SHAPE_TURNOVER);
        assert_int_equal(process->heap.untraced_cause, UNTRACED_NONE);
        assert_contains(rig_keys(&rig, "5"), "No running process grows steadily.");
        assert_contains(text_report(), "  [turnover] ");
        assert_null(strstr(text_report(), "Exact"));
    }
}

TEST(turnover_does_not_explain_a_process_s_growth)
{
    assert_int_equal(untraced_per_s((struct story){cache_and_twin, .method = HEAP_ETW}), MIB);
    assert_int_equal(untraced_per_s((struct story){cache_and_hidden, .method = HEAP_UPROBES}), MIB);
    assert_matches_file(rig_keys(&rig, "5 Enter"), "heap-turnover-80x24.txt");
}

TEST(a_leak_beside_turnover_is_blamed)
{
    static const struct {
        struct moment (*at)(uint64_t);
        const char *verdict;
    } cases[] = {{leak_and_few_frees, "Exact"},
                 {leak_and_many_frees, "Exact"},
                 {untouched_leak, "Exact"},
                 {older_array_grows, "Exact"},
                 {cache_and_large_leak, "[turnover] keep_row"},
                 {cache_and_small_leak, "[turnover] keep_row"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_true(untraced_per_s((struct story){cases[i].at, .method = HEAP_UPROBES}) == 0);
        assert_contains(rig_keys(&rig, "5"), "! In app, keep_name grows steadily: +1 MiB/s.");
        assert_contains(text_report(), cases[i].verdict);
    }
}

static bool is_suspect_at(struct moment (*course)(uint64_t), uint64_t seconds)
{
    return is_suspicious(watch((struct story){course, seconds, .method = HEAP_POLLED}));
}

TEST(a_tooth_a_creep_and_a_full_cache_are_not_suspects)
{
    for (uint64_t seconds = 120; seconds < 2000; seconds += seconds < 400 ? 7 : 211)
        assert_false(is_suspect_at(teeth, seconds));
    assert_int_equal(watch((struct story){teeth, .seconds = 190})->memory.shape, SHAPE_SAWTOOTH);
    struct span window = {160 * NS_PER_S, 190 * NS_PER_S};
    struct model *running = model_create(&(struct model_settings){.window = window});
    play(&(struct story){teeth, .seconds = 300}, (struct chunk_sink){model_take, running});
    assert_int_equal(app_in(model_growth(running, window))->memory.shape, SHAPE_SAWTOOTH);
    model_destroy(running);
    assert_false(is_suspect_at(creep, 1500));
    assert_false(is_suspect_at(cache, 225));
}

TEST(slow_late_and_halting_leaks_are_suspects)
{
    assert_true(is_suspect_at(slow_leak, 10));
    assert_true(is_suspect_at(creep, 5000));
    assert_false(is_suspect_at(late_leak, 3000));
    assert_true(is_suspect_at(late_leak, 3030));
    assert_true(is_suspect_at(teeth_then_leak, 430));
    assert_true(is_suspect_at(teeth_on_a_leak, 205));
    assert_true(is_suspect_at(stairs, 215));
    assert_contains(rig_keys(&rig, "5"), "KiB/s in the long run");
}

TEST(the_traced_process_stays_in_sight_of_a_crowd)
{
    watch((struct story){warm_up, 60, .method = HEAP_UPROBES, .has_crowd = true});
    assert_contains(rig_screen(&rig), "\n app  ");
    assert_contains(rig_screen(&rig), "\n cc1  ");
    assert_contains(rig_keys(&rig, "5"), "shape\n >app ");
    assert_null(strstr(rig_screen(&rig), "  ended"));
    const char *text = text_report();
    size_t ended_count = 0;
    for (const char *at = text; (at = strstr(at, ", ended\n")); at++)
        ended_count++;
    assert_int_equal(ended_count, 3);
    assert_contains(text, "\n  app ");
}

struct watching {
    struct model *model;
    struct trigger_watch watch;
    char log[64];
};

static void check_chunk(void *context, struct chunk chunk)
{
    struct watching *self = context;
    model_take(self->model, chunk);
    if (chunk_type(chunk) != CHUNK_EVENTS)
        return;
    triggers_check(&self->watch, self->model);
    ARRAY_EACH (firing, &self->watch.firings)
        text_append(self->log, sizeof self->log, "%d;", (int)(firing->time_ns / NS_PER_S));
}

/* The seconds in which it fires. */
static const char *firings(struct moment (*course)(uint64_t))
{
    static const struct trigger trigger = {TRIGGER_GROWTH, MIB / 2, ""};
    static struct watching self;
    self = (struct watching){.model = model_create(&(struct model_settings){.history_bytes = MIB}),
                             .watch = {.triggers = &trigger, .count = 1}};
    play(&(struct story){course, .seconds = 300}, (struct chunk_sink){check_chunk, &self});
    triggers_free(&self.watch);
    model_destroy(self.model);
    return self.log;
}

TEST(the_trigger_waits_for_ten_seconds_of_growth)
{
    assert_string_equal(firings(warm_up), "");
    assert_string_equal(firings(late_warm_up), "");
    assert_string_equal(firings(shared), "10;");
    assert_string_equal(firings(late_start), "30;");
    assert_string_equal(firings(late_growth), "30;");
    assert_string_equal(firings(long_warm_up), "");
    assert_string_equal(firings(warm_up_and_creep), "");
    assert_string_equal(firings(jump_and_warm_up), "");
    assert_string_equal(firings(two_jumps), "");
    assert_string_equal(firings(fast_teeth), "");
    assert_string_equal(firings(two_leaks), "10;110;");
    assert_string_equal(firings(leak_then_jump), "10;");
}

TEST(a_leak_in_steps_fires_once_at_its_third)
{
    assert_string_equal(firings(short_steps), "15;");
    assert_string_equal(firings(long_steps), "51;");
    assert_string_equal(firings(late_steps), "224;");
    assert_string_equal(firings(started_steps), "17;");
    assert_string_equal(firings(collected_steps), "16;");
    assert_string_equal(firings(slow_steps), "");
}

TEST(figures_from_a_hostile_file_stay_in_range)
{
    const struct process_growth *process =
        watch((struct story){enormous, 90, .method = HEAP_PRELOAD, .sample_bytes = UINT32_MAX});
    assert_in_range(process->memory.bytes, 0, 2 * BYTES_LIMIT);
    assert_contains(rig_keys(&rig, "5 Enter c o Down"), "call tree");
    assert_contains(text_report(), "Heap of app");
}

RUN_TESTS(T(what_the_stacks_leave_over_is_untraced), T(its_cause_follows_the_evidence),
          T(overhead_error_and_the_tracer_are_not_untraced),
          T(the_widest_size_classes_are_not_untraced),
          T(a_brief_trace_whose_readings_lag_keeps_its_allowance),
          T(untraced_growth_is_unknown_without_a_trace_or_three_readings),
          T(a_headline_blames_only_what_explains_most), T(a_stack_that_holds_nothing_does_not_grow),
          T(turnover_is_no_leak), T(turnover_does_not_explain_a_process_s_growth),
          T(a_leak_beside_turnover_is_blamed), T(a_tooth_a_creep_and_a_full_cache_are_not_suspects),
          T(slow_late_and_halting_leaks_are_suspects),
          T(the_traced_process_stays_in_sight_of_a_crowd),
          T(the_trigger_waits_for_ten_seconds_of_growth),
          T(a_leak_in_steps_fires_once_at_its_third), T(figures_from_a_hostile_file_stay_in_range))
