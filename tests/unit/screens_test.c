/* The Overview and Idle screens as grids, and the keys that move through them. */
#include "decode/pipeline/pipeline.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/scenario.h"
#include "views/screens/frame/keys.h"
#include "views/screens/frame/window.h"

#include <string.h>

static void assert_screen(const char *scenario, int width, int height, const char *keys,
                          const char *expected)
{
    struct rig rig;
    rig_open_scenario(&rig, scenario, width, height);
    rig.grid.ascii = strstr(expected, "ascii") != NULL;
    /* The history's size is on one screen, and depends on the compressor's version. */
    rig.model->history.chunk_bytes = 0;
    assert_matches_file(rig_keys(&rig, keys), expected);
    rig_close(&rig);
}

TEST(grids)
{
    assert_screen("laptop", 80, 24, "Down Down", "overview-80x24.txt");
    assert_screen("laptop", 80, 24, "Down Down", "overview-80x24-ascii.txt");
    assert_screen("laptop", 200, 60, "Down Down", "overview-200x60.txt");
    assert_screen("laptop", 120, 40, "Down Down 2 End p p", "idle-period-120x40.txt");
    assert_screen("server", 100, 30, "", "folded-100x30.txt");
}

TEST(every_size_and_key_is_safe_and_ascii_stays_ascii)
{
    static const char *const keys[] = {
        "Space", "Left", "Right", "Up", "Down", "Enter", "Esc", "Tab", "Home", "End", "PgDn",
        "+",     "+",    "-",     "<",  ">",    "0",     "z",   "n",   "p",    "v",   "g",
        "c",     "d",    "?",     "[",  "b",    "x",     "l",   "o",   "O",    "/",   "w"};
    static const char *const scenarios[] = {"laptop", "server", "noisy", "hybrid"};
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
        struct rig rig;
        rig_open_scenario(&rig, scenarios[i], 80, 24);
        rig.grid.ascii = true;
        for (int round = 0; round < 1200; round++) {
            rig.grid.width = (int)random_below(&seed, round % 4 ? 90 : 260);
            rig.grid.height = (int)random_below(&seed, round % 4 ? 26 : 70);
            rig_input(&rig,
                      (struct input){KEY_CODE_MOUSE_DOWN + (uint32_t)random_below(&seed, 4),
                                     (int)random_below(&seed, 90), (int)random_below(&seed, 30)});
            window_advance(&rig.view, rig.model, NS_PER_S);
            for (const char *at = rig_keys(&rig, keys[random_below(&seed, COUNT_OF(keys))]); *at;
                 at++)
                assert_true(*at == '\n' || (*at >= ' ' && *at <= '~'));
        }
        rig_close(&rig);
    }
}

TEST(zooming_reaches_one_period_and_comes_back)
{
    struct rig rig;
    rig_open_scenario(&rig, "laptop", 160, 45);
    const char *screen = rig_keys(&rig, "Down Down 2 End p z");
    assert_contains(screen, "C6 for 970 µs");
    assert_contains(screen, "veto       idle too short");
    assert_contains(rig_keys(&rig, "0"), "figures: all 10 s");
    rig_close(&rig);
}

TEST(a_cell_with_many_periods_is_summed_up_until_one_is_chosen)
{
    struct rig rig;
    struct bytes file = synthesize("cpus 1\nlength 10s\nstate C1 1 1us 1us 9\n"
                                   "cpu 0 at 100us every 1ms until 10s sleep 750us 0\n");
    rig_open(&rig, &file, 112, 30);
    const char *screen = rig_keys(&rig, "2 Home Right Right");
    assert_contains(screen, "About 100 idle periods in 100 ms");
    assert_contains(screen, "C1         75%");
    assert_contains(rig_keys(&rig, "n"), "C1 for 750 µs");
    rig_close(&rig);
    ARRAY_FREE(&file);
}

TEST(a_prompt_offers_only_its_own_keys)
{
    struct rig rig;
    rig_open_scenario(&rig, "noisy", 100, 30);
    assert_contains(rig_keys(&rig, "3"), "q quit");
    const char *screen = rig_keys(&rig, "/");
    assert_contains(screen, "Esc cancel");
    assert_lacks(screen, "q quit");
    assert_contains(rig_keys(&rig, "Esc"), "q quit");
    rig_close(&rig);
}

TEST(a_passing_message_goes_after_five_seconds_and_any_other_stays)
{
    struct rig rig;
    rig_open_scenario(&rig, "laptop", 100, 30);
    view_say(&rig.view, "Recording to run.wtr");
    view_let_message_pass(&rig.view, rig.model);
    rig.model->span.to_ns += 4 * NS_PER_S;
    assert_contains(rig_screen(&rig), "Recording to run.wtr");
    rig.model->span.to_ns += NS_PER_S;
    assert_lacks(rig_screen(&rig), "Recording to run.wtr");
    view_say(&rig.view, "The disk is full");
    rig.model->span.to_ns += 60 * NS_PER_S;
    assert_contains(rig_screen(&rig), "The disk is full");
    rig_close(&rig);
}

TEST(each_decoded_detail_has_a_panel)
{
    static const char *const details[] = {
        "owner at 500 of 1500 entries", "since boot, by the kernel", "mean 450 µs", "intelppm.sys"};
    struct rig rig;
    rig_open_scenario(&rig, "laptop", 100, 30);
    rig_keys(&rig, "2");
    for (size_t i = 0; i < COUNT_OF(details); i++) {
        for (int turn = 0; turn < 8 && !strstr(rig_screen(&rig), details[i]); turn++)
            rig_keys(&rig, "d");
        assert_contains(rig_screen(&rig), details[i]);
    }
    rig_close(&rig);
}

TEST(a_selection_sets_the_figures_and_what_is_saved)
{
    struct rig rig;
    rig_open_scenario(&rig, "laptop", 112, 30);
    const char *screen = rig_keys(&rig, "2 Home v Right Right Right Right v s");
    assert_contains(screen, "figures: the 500 ms selected");
    assert_int_equal(rig.request.kind, VIEW_SAVE);
    assert_int_equal(rig.request.span.to_ns, 500 * NS_PER_MS);
    assert_contains(rig_keys(&rig, "Esc"), "figures: all 10 s");

    int x = rig.view.layout.timeline.x, y = rig.view.layout.lanes.y;
    rig_input(&rig, (struct input){KEY_CODE_MOUSE_DOWN, x + 20, y + 3});
    screen = rig_input(&rig, (struct input){KEY_CODE_MOUSE_UP, x + 29, y + 3});
    assert_contains(screen, "figures: the 1 s selected");
    assert_contains(screen, "CPU 3: idle lengths");
    rig_close(&rig);
}

TEST(playing_moves_the_cursor_at_the_chosen_speed)
{
    struct rig rig;
    rig_open_scenario(&rig, "laptop", 100, 30);
    rig_keys(&rig, "Space f f");
    window_advance(&rig.view, rig.model, NS_PER_S);
    assert_contains(rig_screen(&rig), "PLAYING 4× 00:04/00:10");
    window_advance(&rig.view, rig.model, 2 * NS_PER_S);
    assert_contains(rig_screen(&rig), "PAUSED");
    rig_close(&rig);
}

TEST(the_help_explains_every_key)
{
    struct rig rig;
    rig_open_scenario(&rig, "laptop", 200, 90);
    for (unsigned tab = 0; view_slot_of(&rig.view, rig.model, tab); tab++) {
        rig.view.tab = tab;
        const char *help = rig_keys(&rig, "?");
        for (const struct binding *const *table = shared_bindings; *table; table++)
            for (const struct binding *key = *table; key->label; key++)
                assert_contains(help, key->help);
        for (const struct binding *key = rig.frame.screen->bindings; key && key->label; key++)
            assert_contains(help, key->label);
        ARRAY_EACH (slot, &rig.view.slots)
            for (const struct binding *key = slot->screen->global_bindings; key && key->label;
                 key++)
                assert_contains(help, key->help);
        assert_contains(help, "wake/s");
        rig_keys(&rig, "Esc");
    }
    rig_close(&rig);
}

/* Two sockets of eight caches. A core's two threads are half the machine apart, as on Linux. */
static void describe_server(struct pipeline *pipeline, unsigned cpu_count, unsigned id_step)
{
    pipeline_set_basis(pipeline, BASIS_TRANSITIONS, "perf");
    for (unsigned i = 0; i < cpu_count; i++) {
        struct event fact = event_make(FACT_CPU, i * id_step, 0);
        unsigned core = i % (cpu_count / 2);
        fact.place = (struct cpu_place){.core = 1 + core,
                                        .cache = 1 + core * 32 / cpu_count,
                                        .package = 1 + core * 4 / cpu_count};
        fact_put(&pipeline->facts, &fact, NULL);
        pipeline_declare_cpu(pipeline, fact.cpu);
        chain_assert(&pipeline->chains, fact.cpu, i == 1 ? ACTIVITY_OFFLINE : ACTIVITY_IDLE, 0);
    }
}

TEST(a_thousand_cpus_group_by_topology_and_open_again)
{
    struct rig rig;
    struct pipeline *pipeline = array_allocate(1, sizeof *pipeline);
    rig_open(&rig, NULL, 140, 40);
    pipeline_init(pipeline, (struct chunk_sink){model_take, rig.model});
    describe_server(pipeline, 1024, 2);
    pipeline_seal(pipeline, 5 * NS_PER_S);
    const char *screen = rig_screen(&rig);
    assert_contains(screen, "2 sockets, 1024 CPUs");
    assert_contains(screen, "Processors by cache");
    assert_contains(screen, "S1 LLC 15");
    for (int depth = 0; depth < 4 && rig.view.rows.grouping != GROUPING_CPU; depth++)
        screen = rig_keys(&rig, "Enter");
    assert_contains(screen, ">   0   ┐");
    assert_contains(screen, " 1024   ┘");
    assert_contains(rig_keys(&rig, "Esc Esc Esc"), "Processors by cache");
    pipeline_free(pipeline);
    free(pipeline);
    rig_close(&rig);
}

TEST(a_frozen_screen_stays_while_collection_goes_on)
{
    struct rig rig;
    struct pipeline *pipeline = array_allocate(1, sizeof *pipeline);
    rig_open(&rig, NULL, 100, 30);
    pipeline_init(pipeline, (struct chunk_sink){model_take, rig.model});
    describe_server(pipeline, 4, 1);
    pipeline_seal(pipeline, 50 * NS_PER_S);
    assert_contains(rig_screen(&rig), "xxxxxxxx");
    rig_keys(&rig, "Space");
    char *frozen = array_duplicate(rig.text.items, rig.text.count + 1);
    assert_contains(frozen, "FROZEN");
    chain_assert(&pipeline->chains, 0, ACTIVITY_BUSY, 50 * NS_PER_S);
    pipeline_seal(pipeline, 70 * NS_PER_S);
    assert_string_equal(rig_screen(&rig), frozen);
    assert_contains(rig_keys(&rig, "Space"), "████████");
    free(frozen);
    pipeline_free(pipeline);
    free(pipeline);
    rig_close(&rig);
}

/* The sanitizers are the judge of this one too. */
TEST(rows_outlive_a_new_fact_on_a_screen_that_has_none)
{
    struct rig rig;
    struct bytes facts = {0}, chunk = {0};
    rig_open_scenario(&rig, "laptop", 100, 30);
    rig_keys(&rig, "Down 3");
    fact_put(&facts, &(struct event){.kind = FACT_MARK}, NULL);
    model_take(rig.model, chunk_encode_facts(&chunk, &facts));
    rig_screen(&rig);
    assert_ptr_equal(rig.view.rows.order.items[0], model_machine(rig.model)->cpus.items);
    assert_contains(rig_keys(&rig, "Down 1"), "CPU 2: idle lengths");
    rig_close(&rig);
    ARRAY_FREE(&facts);
    ARRAY_FREE(&chunk);
}

RUN_TESTS(T(grids), T(rows_outlive_a_new_fact_on_a_screen_that_has_none),
          T(every_size_and_key_is_safe_and_ascii_stays_ascii),
          T(zooming_reaches_one_period_and_comes_back), T(each_decoded_detail_has_a_panel),
          T(a_cell_with_many_periods_is_summed_up_until_one_is_chosen),
          T(a_passing_message_goes_after_five_seconds_and_any_other_stays),
          T(a_prompt_offers_only_its_own_keys), T(a_selection_sets_the_figures_and_what_is_saved),
          T(playing_moves_the_cursor_at_the_chosen_speed), T(the_help_explains_every_key),
          T(a_thousand_cpus_group_by_topology_and_open_again),
          T(a_frozen_screen_stays_while_collection_goes_on))
