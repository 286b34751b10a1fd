/* Traced growth against the process's own, and what is called steady, for known courses. */
#include "decode/support/text.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/memory_story.h"
#include "views/screens/heap/process.h"
#include "views/text/heap_words.h"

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
    play_story(&story, (struct chunk_sink){model_take, rig.model});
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
/* clang-format on */

TEST(what_the_stacks_leave_over_is_untraced)
{
    assert_int_equal(untraced_per_s((struct story){mostly_hidden, .method = HEAP_PRELOAD}),
                     2 * MIB);
    assert_contains(rig_screen(&rig), "mostly untraced");
    assert_matches_file(rig_keys(&rig, "5 Enter"), "heap-untraced-80x24.txt");
    assert_contains(rig_keys(&rig, "c"), "+2 MiB/s         -    (untraced) likely thread stacks");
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

TEST(a_heap_of_mappings_alone_tells_of_no_blocks)
{
    watch((struct story){mapped_and_more, .method = HEAP_PRELOAD});
    assert_contains(text_report(), ": 290 MiB resident in 290 mappings; 10 allocations a second.");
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
    return process_is_suspicious(watch((struct story){course, seconds, .method = HEAP_POLLED}));
}

TEST(a_tooth_a_creep_and_a_full_cache_are_not_suspects)
{
    for (uint64_t seconds = 120; seconds < 2000; seconds += seconds < 400 ? 7 : 211)
        assert_false(is_suspect_at(teeth, seconds));
    assert_int_equal(watch((struct story){teeth, .seconds = 190})->memory.shape, SHAPE_SAWTOOTH);
    struct span window = {160 * NS_PER_S, 190 * NS_PER_S};
    struct model *running = model_create(&(struct model_settings){.window = window});
    play_story(&(struct story){teeth, .seconds = 300}, (struct chunk_sink){model_take, running});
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
    assert_contains(rig_keys(&rig, "5"), "shape\n>app ");
    assert_null(strstr(rig_screen(&rig), "  ended"));
    const char *text = text_report();
    size_t ended_count = 0;
    for (const char *at = text; (at = strstr(at, ", ended\n")); at++)
        ended_count++;
    assert_int_equal(ended_count, 3);
    assert_contains(text, "\n  app ");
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
          T(a_heap_of_mappings_alone_tells_of_no_blocks), T(turnover_is_no_leak),
          T(turnover_does_not_explain_a_process_s_growth), T(a_leak_beside_turnover_is_blamed),
          T(a_tooth_a_creep_and_a_full_cache_are_not_suspects),
          T(slow_late_and_halting_leaks_are_suspects),
          T(the_traced_process_stays_in_sight_of_a_crowd),
          T(figures_from_a_hostile_file_stay_in_range))
