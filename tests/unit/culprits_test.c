/* Who is named for a busy stretch, and in the headline. */
#include "tests/support/check.h"

#include "decode/support/text.h"
#include "tests/support/capture.h"
#include "tests/support/load_story.h"
#include "tests/support/scenario.h"
#include "tests/support/watching.h"
#include "views/text/stretch_words.h"

#define MS NS_PER_MS
#define THREADS                                                                                    \
    "process 41 build.exe\nprocess 51 build.exe\nprocess 61 tray.exe\n"                            \
    "thread 42 41 cc\nthread 52 51 link\nthread 62 61 paint\n"

static void open_story(struct rig *rig, struct load_story story, int width, int height)
{
    rig_open(rig, NULL, width, height);
    play_load_story(&story, (struct chunk_sink){model_take, rig->model});
}

static void open_scenario(struct rig *rig, const char *scenario, int width, int height)
{
    struct bytes file = synthesize(scenario);
    rig_open(rig, &file, width, height);
    ARRAY_FREE(&file);
}

static const char *runners(struct rig *rig, unsigned cpu, int64_t from_ns, int64_t to_ns)
{
    static char text[256];
    struct stretch stretch = stretch_of(rig->model, cpu, (struct span){from_ns, to_ns});
    text[0] = '\0';
    stretch_words_runners(&stretch, text, sizeof text);
    ARRAY_FREE(&stretch.runners);
    return text;
}

static const char *headline_of(struct load_story story)
{
    static char text[256];
    struct rig rig;
    open_story(&rig, story, 100, 30);
    rig_screen(&rig);
    text_copy(text, sizeof text, rig.frame.headline);
    rig_close(&rig);
    return text;
}

/* CPU 0 is busy from 0.5 s to 200.5 s. */
static const char long_stretch[] =
    "cpus 2\nlength 201s\n" THREADS "cpu all at 1ms switch 62 0\ncpu 0 at 500ms switch 0 42\n"
    "cpu 0 at 100500ms switch 42 62\ncpu 0 at 150500ms switch 62 52\n"
    "cpu 0 at 200500ms switch 52 0\n"
    "cpu 1 at 100ms every 1s until 201s switch 0 62\n"
    "cpu 1 at 101ms every 1s until 201s switch 62 0\n";

TEST(switches_give_exact_shares_from_few_chunks)
{
    struct rig rig;
    open_scenario(&rig, long_stretch, 100, 30);
    uint64_t uses = rig.model->use_count;
    struct stretch stretch = stretch_of(rig.model, 0, (struct span){500 * MS, 200500 * MS});
    assert_in_range(rig.model->use_count - uses, 1, 2);
    assert_int_equal(stretch.runners.count, 2);
    assert_int_equal(stretch.runners.items[0].cpu_ns, 150 * NS_PER_S);
    assert_int_equal(stretch.runners.items[0].who.pid, 0);
    assert_int_equal(stretch.runners.items[1].cpu_ns, 50 * NS_PER_S);
    assert_int_equal(stretch.runners.items[1].who.tid, 62);
    assert_string_equal(runners(&rig, 0, 100499 * MS, 100503 * MS),
                        ", running tray.exe/paint 75%, build.exe/cc 25%");
    assert_string_equal(runners(&rig, 0, 100 * MS, 400 * MS), "");
    ARRAY_FREE(&stretch.runners);
    rig_close(&rig);
}

TEST(the_busy_stretch_under_the_cursor_names_who_ran)
{
    struct rig rig;
    open_scenario(&rig, long_stretch, 80, 24);
    rig_keys(&rig, "2");
    rig.view.cursor_ns = 120 * NS_PER_S;
    assert_matches_file(rig_screen(&rig), "idle-busy-80x24.txt");
    rig_close(&rig);
}

#define SHARING                                                                                    \
    .cpu_count = 2, .seconds = 20, .has_transitions = true,                                        \
    .programs = {{"make", 10, 0, 100}, {"cc1", 11, 0, 300}, {"hash", 12, 1, 1000}}

TEST(busy_parts_go_before_counters)
{
    struct rig rig;
    open_story(&rig, (struct load_story){SHARING, .basis = BASIS_COUNTERS, .has_busy_parts = true},
               100, 30);
    assert_string_equal(runners(&rig, 0, 3000 * MS, 3400 * MS), ", running cc1 75%, make 25%");
    assert_string_equal(runners(&rig, 0, 3000 * MS, 3050 * MS), ", running make 100%");
    assert_string_equal(runners(&rig, 1, 2500 * MS, 6200 * MS), ", running hash 100%");
    uint64_t uses = rig.model->use_count;
    assert_string_equal(runners(&rig, 1, 500 * MS, 19500 * MS),
                        "; counted in the 19 s around it: hash 100%");
    assert_in_range(rig.model->use_count - uses, 1, 2);
    rig_close(&rig);
}

TEST(totals_are_said_to_be_of_the_time_around_a_stretch)
{
    struct rig rig;
    open_story(&rig, (struct load_story){SHARING, .basis = BASIS_COUNTERS}, 100, 30);
    assert_string_equal(runners(&rig, 0, 3000 * MS, 3050 * MS),
                        "; counted in the 1 s around it: cc1 30%, make 10%");
    assert_string_equal(runners(&rig, 1, 2500 * MS, 4200 * MS),
                        "; counted in the 3 s around it: hash 100%");
    rig_close(&rig);
    open_story(&rig, (struct load_story){SHARING, .basis = BASIS_SAMPLES}, 100, 30);
    assert_string_equal(runners(&rig, 0, 3000 * MS, 3400 * MS),
                        "; sampled in the 1 s around it: cc1 30%, make 10%");
    rig_close(&rig);
}

TEST(a_busy_trigger_names_who_ran_until_its_limit)
{
    struct watching watching;
    struct trigger trigger = {TRIGGER_BUSY, 125 * NS_PER_S, "busy>125s", NULL};
    struct bytes file = synthesize(long_stretch);
    read_capture(&file, watching_open(&watching, &trigger));
    assert_int_equal(watching.firings.count, 1);
    assert_string_equal(watching.firings.items[0].cause,
                        "CPU 0 stayed busy, running build.exe/cc 80%, tray.exe/paint 20%");
    watching_close(&watching);
    ARRAY_FREE(&file);
}

#define COUNTED(cpus, ...)                                                                         \
    (struct load_story)                                                                            \
    {                                                                                              \
        .cpu_count = (cpus), .seconds = 5, .basis = BASIS_COUNTERS, .programs = { __VA_ARGS__ }    \
    }

TEST(the_headline_names_who_keeps_the_machine_busy)
{
    assert_string_equal(
        headline_of(COUNTED(2, {"sha256sum", 10, 0, 990}, {"sha256sum", 11, 1, 990})),
        "! sha256sum (2) uses 2.0 of 2 CPUs.");
    assert_string_equal(headline_of(COUNTED(64, {"spin", 10, 37, 990})),
                        "! spin uses 99% of a CPU.");
    assert_string_equal(
        headline_of(COUNTED(2, {"cc1", 10, 0, 300}, {"cc1", 11, 1, 300}, {"ld", 12, 0, 400})),
        "! cc1 (2) uses 60% of a CPU.");
    assert_string_equal(headline_of(COUNTED(2, {"cc1", 10, 0, 300, 99}, {"ld", 12, 0, 400, 99})),
                        "Idle 65.0% of the time.");
    assert_string_equal(headline_of(COUNTED(1, {"cc1", 10, 0, 300}, {"ld", 12, 0, 400})),
                        "! ld leads the load with 40% of a CPU.");
    struct load_story sampled = COUNTED(2, {"spin", 10, 0, 900, 500});
    sampled.basis = BASIS_SAMPLES;
    assert_string_equal(headline_of(sampled), "! spin uses about 90% of a CPU.");
}

TEST(a_frequent_waker_is_seen_where_it_ends_no_sleep)
{
    struct load_story story =
        COUNTED(2, {"hash", 10, 0, 990}, {"hash", 11, 1, 1000}, {"redis-server", 12, 0, 10, 474});
    story.has_transitions = true;
    assert_string_equal(headline_of(story),
                        "! hash (2) uses 2.0 of 2 CPUs; redis-server wakes 474 times a second.");
    assert_string_equal(headline_of(COUNTED(2, {"redis-server", 12, 0, 10, 474})),
                        "! redis-server wakes 474 times a second.");
    assert_string_equal(headline_of(COUNTED(2, {"game", 12, 0, 800, 240})),
                        "! game uses 80% of a CPU, and wakes 240 times a second.");
}

#define WAITS(polls, syncs)                                                                        \
    COUNTED(2, {"app",                                                                             \
                12,                                                                                \
                0,                                                                                 \
                10,                                                                                \
                400,                                                                               \
                {{STORY_POLL, OCCASION_WAIT, polls}, {STORY_SYNC, OCCASION_WAIT, syncs}}})

TEST(it_names_a_function_only_if_that_has_most_of_the_stacks)
{
    assert_string_equal(headline_of(WAITS(201, 199)),
                        "! app wakes 400 times a second; it waits in serve (loop.c:496).");
    assert_string_equal(headline_of(WAITS(200, 200)), "! app wakes 400 times a second.");
    assert_string_equal(
        headline_of(COUNTED(2, {"app",
                                12,
                                0,
                                900,
                                0,
                                {{STORY_POLL, OCCASION_WAIT, 50}, {STORY_SYNC, OCCASION_RUN, 9}}})),
        "! app uses 90% of a CPU, mostly in flush (log.c:12).");
    assert_string_equal(
        headline_of(COUNTED(2, {"jit", 12, 0, 900, 0, {{STORY_GENERATED, OCCASION_RUN, 9}}})),
        "! jit uses 90% of a CPU.");
    assert_string_equal(
        headline_of(COUNTED(2, {"app", 12, 0, 900, 0, {{STORY_STRIPPED, OCCASION_RUN, 9}}})),
        "! app uses 90% of a CPU, mostly in flush (log.c:12).");
}

TEST(the_overview_lists_who_ran_where_there_are_no_periods_to_draw)
{
    struct rig rig;
    struct load_story story = COUNTED(2, {"sha256sum", 10, 0, 990}, {"sha256sum", 11, 1, 1000},
                                      {"redis-server", 12, 0, 10, 474});
    open_story(&rig, story, 80, 24);
    assert_matches_file(rig_screen(&rig), "overview-counted-80x24.txt");
    rig_close(&rig);

    story.has_transitions = true;
    story.programs[1].cpu_ms = 500;
    open_story(&rig, story, 100, 30);
    assert_contains(rig_screen(&rig), "All CPUs: who keeps them busy");
    assert_contains(rig_keys(&rig, "Down"), "CPU 1: idle lengths");
    assert_contains(rig_keys(&rig, "Up"), "CPU 0: who keeps it busy");
    assert_contains(report_figures(rig.model, rig.frame.figures, REPORT_TEXT),
                    "\nsha256sum (2) uses 1.5 of 2 CPUs; redis-server wakes 474 times");
    rig_close(&rig);
}

RUN_TESTS(T(switches_give_exact_shares_from_few_chunks),
          T(the_busy_stretch_under_the_cursor_names_who_ran), T(busy_parts_go_before_counters),
          T(totals_are_said_to_be_of_the_time_around_a_stretch),
          T(a_busy_trigger_names_who_ran_until_its_limit),
          T(the_headline_names_who_keeps_the_machine_busy),
          T(a_frequent_waker_is_seen_where_it_ends_no_sleep),
          T(it_names_a_function_only_if_that_has_most_of_the_stacks),
          T(the_overview_lists_who_ran_where_there_are_no_periods_to_draw))
