/* The frame, with screens that it has never heard of. */
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/crash.h"
#include "tests/support/heap_scenario.h"
#include "tests/support/traced_program.h"
#include "views/screens/overview/screen.h"

struct counter {
    int count;
    bool wants_job;
    struct view_job job;
};

static int freed_count;

static void draw_counter(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct counter *self = context;
    panel_title(panel, "Counted to %d on CPU %u", self->count, frame->view->lane);
}

static void lay_out_counter(struct view *view, struct frame *frame, void *state, struct area area)
{
    (void)frame;
    view_place(view, area, draw_counter, state);
}

static void free_counter(void *state)
{
    freed_count += ((struct counter *)state)->count;
}

static void act_count(struct action *action)
{
    ((struct counter *)action->state)->count += action->direction;
}

static void act_open(struct action *action)
{
    action->view->tab = action->slot->tab;
    ((struct counter *)action->state)->wants_job = true;
}

static bool accept_cpu(struct action *action, struct subject subject)
{
    ((struct counter *)action->state)->count = 100;
    return subject.kind == SUBJECT_CPU;
}

static void poll_counter(struct action *action)
{
    struct counter *self = action->state;
    if (self->wants_job)
        action->request = (struct view_request){VIEW_JOB, .job = &self->job};
    self->wants_job = false;
}

static const struct screen counter_screen = {
    .name = "Count",
    .state_bytes = sizeof(struct counter),
    .lay_out = lay_out_counter,
    .keys = "+- count",
    .free = free_counter,
    .bindings =
        (const struct binding[]){{"Count", "+ -", "Count up or down.", {'-'}, {'+'}, act_count},
                                 {0}},
    .global_bindings =
        (const struct binding[]){{"Counting", "#", "Go and count.", {0}, {'#'}, act_open}, {0}},
    .accept = accept_cpu,
    .poll = poll_counter,
};

static void open_table(struct rig *rig, const struct screen *const *table)
{
    rig_open_scenario(rig, "noisy", 200, 60);
    view_free(&rig->view);
    view_init(&rig->view, table, false);
    rig_screen(rig);
}

TEST(a_new_screen_needs_only_a_row)
{
    struct rig rig;
    open_table(&rig, (const struct screen *[]){&overview_screen, &counter_screen, NULL});
    int64_t cell_ns = rig.view.layout.cell_ns;
    const char *screen = rig_keys(&rig, "Down 2 + + + -");
    assert_contains(screen, " 1 Overview [2 Count]\n");
    assert_contains(screen, "Counted to 2 on CPU 1");
    assert_contains(screen, "+- count");
    assert_contains(rig_keys(&rig, "?"), "Count up or down.");
    assert_contains(rig_keys(&rig, "Esc Esc"), "[1 Overview]");
    assert_int_equal(rig.view.layout.cell_ns, cell_ns);
    assert_contains(rig_keys(&rig, "+ ?"), "Go and count.");
    assert_true(rig.view.layout.cell_ns < cell_ns);

    assert_int_equal(view_poll(&rig.view, rig.model, &rig.status).kind, VIEW_NONE);
    assert_contains(rig_keys(&rig, "Esc #"), "Counted to 2 ");
    assert_int_equal(view_poll(&rig.view, rig.model, &rig.status).kind, VIEW_JOB);
    assert_int_equal(view_poll(&rig.view, rig.model, &rig.status).kind, VIEW_NONE);
    assert_contains(rig_keys(&rig, "Tab Down Enter"), "Counted to 100 on CPU 2");
    freed_count = 0;
    rig_close(&rig);
    assert_int_equal(freed_count, 100);
}

static void follow_foreign_list(struct action *action, struct list *list, enum list_event event)
{
    (void)list;
    (void)event;
    ((struct counter *)action->state)->count = -1;
}

TEST(a_screen_never_hears_of_the_lists_of_another)
{
    struct rig rig;
    struct screen listener = counter_screen;
    listener.follow_list = follow_foreign_list;
    open_table(&rig, (const struct screen *[]){&overview_screen, &listener, NULL});
    rig_keys(&rig, "/");
    assert_non_null(rig.view.layout.active_list);
    rig.view.tab = 1;
    assert_contains(rig_input(&rig, (struct input){.key = 'a'}), "Counted to 0 ");
    rig_close(&rig);
}

TEST(there_may_be_more_tabs_than_digits)
{
    const struct screen *table[14] = {0};
    struct rig rig;
    for (size_t i = 0; i + 1 < COUNT_OF(table); i++)
        table[i] = &counter_screen;
    open_table(&rig, table);
    assert_contains(rig_keys(&rig, "9 Tab + +"), "[10 Count]");
    assert_contains(rig_mouse(&rig, KEY_CODE_MOUSE_DOWN, "13 Count"), "Counted to 0 ");
    assert_contains(rig_keys(&rig, "Tab"), "[1 Count]");
    assert_contains(rig_mouse(&rig, KEY_CODE_MOUSE_DOWN, "10 Count"), "Counted to 2 ");
    rig_close(&rig);
}

static bool is_never_offered(const struct model *model)
{
    (void)model;
    return false;
}

TEST(a_tab_that_is_not_offered_gives_way)
{
    struct screen hidden = counter_screen;
    struct rig rig;
    hidden.is_offered = is_never_offered;
    open_table(&rig, (const struct screen *[]){&overview_screen, &hidden, &counter_screen, NULL});
    assert_contains(rig_keys(&rig, "2"), "[1 Overview] 3 Count ");
    assert_contains(rig_keys(&rig, "Tab"), "[3 Count]");
    rig.view.tab = 1;
    assert_contains(rig_screen(&rig), "[1 Overview]");
    rig_close(&rig);
}

static struct bytes copy_state(const struct view *view)
{
    struct bytes copy = {0};
    bytes_put(&copy, view, sizeof *view);
    ARRAY_EACH (slot, &view->slots) {
        bytes_put(&copy, slot, sizeof *slot);
        bytes_put(&copy, slot->state, slot->screen->state_bytes);
    }
    return copy;
}

static void assert_same_cells(const struct grid *one, const struct grid *other)
{
    for (size_t i = 0; i < one->cells.count; i++) {
        assert_int_equal(one->cells.items[i].code, other->cells.items[i].code);
        assert_int_equal(one->cells.items[i].style, other->cells.items[i].style);
    }
}

static void check_drawing_again(struct rig *rig)
{
    struct bytes before = copy_state(&rig->view);
    struct grid again = {0};
    grid_reset(&again, rig->grid.width, rig->grid.height);
    frame_draw(&rig->frame, &again);
    struct bytes after = copy_state(&rig->view);
    assert_memory_equal(before.items, after.items, before.count);
    assert_same_cells(&rig->grid, &again);
    rig_screen(rig); /* nor does a second update find anything left to settle */
    assert_same_cells(&rig->grid, &again);
    grid_free(&again);
    ARRAY_FREE(&before);
    ARRAY_FREE(&after);
}

static void wander(struct rig *rig, uint64_t seed)
{
    static const char *const keys[] = {"Down", "Up", "End", "PgDn",   "Enter",     "Esc",
                                       "Left", "+",  "l",   "l",      "o",         "O",
                                       "|",    "b",  "c",   "d",      "g",         "x",
                                       "h",    "t",  "Tab", "? Down", "/ e Enter", "\\ a Enter"};
    for (int step = 0; step < 300; step++) {
        rig->grid.width = 1 + (int)random_below(&seed, 180);
        rig->grid.height = 1 + (int)random_below(&seed, 50);
        rig_input(rig, (struct input){KEY_CODE_MOUSE_DOWN + (uint32_t)random_below(&seed, 4),
                                      (int)random_below(&seed, 90), (int)random_below(&seed, 30)});
        rig_keys(rig, keys[random_below(&seed, COUNT_OF(keys))]);
        check_drawing_again(rig);
    }
    rig_close(rig);
}

TEST(drawing_twice_changes_nothing)
{
    static const char *const scenarios[] = {"noisy", "hybrid", "laptop"};
    struct bytes files[] = {synthesize_leak(8, 10, ""), crash_file(deep_idle_crash(), DUMP_BITMAP)};
    struct rig rig;
    for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
        rig_open_scenario(&rig, scenarios[i], 80, 24);
        wander(&rig, i);
    }
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        rig_open(&rig, &files[i], 80, 24);
        wander(&rig, 10 + i);
        ARRAY_FREE(&files[i]);
    }
    rig_open(&rig, NULL, 80, 24);
    blob_send(program_traced(20), 1, (struct chunk_sink){model_take, rig.model});
    rig_keys(&rig, "t ]");
    wander(&rig, 20);
}

RUN_TESTS(T(a_new_screen_needs_only_a_row), T(a_screen_never_hears_of_the_lists_of_another),
          T(there_may_be_more_tabs_than_digits), T(a_tab_that_is_not_offered_gives_way),
          T(drawing_twice_changes_nothing))
