/* Power on the screens, for the laptop of tests/support/power_story.h. */
#include "decode/support/text.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/power_story.h"

static struct rig rig;

static const char *open_story(struct power_story story, int width, int height)
{
    struct bytes file = power_story_record(story);
    if (rig.model)
        rig_close(&rig);
    rig_open(&rig, &file, width, height);
    ARRAY_FREE(&file);
    return rig_screen(&rig);
}

static const char *resize(int width, int height)
{
    rig.grid.width = width;
    rig.grid.height = height;
    return rig_screen(&rig);
}

/* The first line with that text. It lasts until the next call. */
static const char *line_with(const char *part)
{
    static char line[2048];
    const char *screen = rig_screen(&rig), *at = strstr(screen, part);
    assert_contains(screen, part);
    while (at > screen && at[-1] != '\n')
        at--;
    text_copy(line, MIN(strcspn(at, "\n") + 1, sizeof line), at);
    return line;
}

TEST(grids)
{
    assert_matches_file(open_story((struct power_story){0}, 100, 30), "power-overview-100x30.txt");
    assert_matches_file(rig_keys(&rig, "2"), "power-idle-100x30.txt");
    assert_matches_file(rig_keys(&rig, "8"), "power-100x30.txt");
    open_story((struct power_story){.held_packages = 1}, 80, 24);
    rig.grid.ascii = true;
    assert_matches_file(rig_screen(&rig), "power-held-80x24-ascii.txt");
    open_story((struct power_story){.package_count = 2, .held_packages = 2}, 160, 50);
    assert_matches_file(rig_screen(&rig), "power-packages-160x50.txt");
    open_story((struct power_story){.is_throttled = true}, 100, 30);
    assert_matches_file(rig_keys(&rig, "4"), "power-throttled-100x30.txt");
}

TEST(the_header_has_the_watts_of_the_figures_on_every_screen)
{
    open_story((struct power_story){0}, 100, 30);
    for (const char *tab = "1234568?"; *tab; tab++) {
        rig_input(&rig, (struct input){.key = (uint32_t)*tab});
        assert_contains(line_with("waketop"), "  4.70 W  battery 7.90 W  ");
    }
    rig_keys(&rig, "Esc 1 Home v Right Right v");
    assert_contains(line_with("waketop"), "  4.20 W  ");
    rig_keys(&rig, "Esc End v Left Left v");
    assert_contains(line_with("waketop"), "  5.20 W  ");

    resize(60, 30);
    assert_contains(line_with("waketop"), "5.20 W  test  lost 0");
    resize(44, 30);
    assert_contains(line_with("waketop"), "00:20  test  lost 0");
}

TEST(the_header_holds_still_while_its_figures_change)
{
    static const double watts[] = {0.05, 9.996, 42, 99.96, 420};
    size_t first_x = 0;
    for (size_t i = 0; i < COUNT_OF(watts); i++) {
        open_story((struct power_story){.saved_watts = 4.2 - watts[i]}, 100, 30);
        rig_keys(&rig, "Home v Right v");
        const char *line = line_with("waketop");
        size_t x = (size_t)(strstr(line, "lost") - line);
        first_x = i == 0 ? x : first_x;
        assert_int_equal(x, first_x);
    }
    rig.status = (struct monitor_status){.is_live = true, .knows_own_cost = true};
    for (int width = 80; width < 120; width++) {
        rig.status.own_wakes_per_s = 2.5;
        resize(width, 30);
        bool has_battery = strstr(line_with("waketop"), "battery");
        rig.status.own_wakes_per_s = 12;
        assert_int_equal(strstr(line_with("waketop"), "battery") != NULL, has_battery);
    }
}

TEST(a_battery_never_passes_for_the_package)
{
    const char *screen = open_story((struct power_story){.has_only_battery = true}, 100, 30);
    assert_lacks(screen, "package");
    assert_contains(line_with("waketop"), "00:20  battery 7.90 W  test");
    assert_contains(line_with(" battery  "), "7.90 W, 6 h 20 min left");
    screen = rig_keys(&rig, "8");
    assert_contains(screen, "no energy counters. This machine has no residency counters.");
    assert_lacks(screen, "zones");

    open_story((struct power_story){.is_plugged_in = true}, 100, 30);
    assert_contains(line_with(" battery  "), "charging, 81%");
    rig_keys(&rig, "End v Left v");
    assert_lacks(line_with("waketop"), "battery");
    rig_keys(&rig, "Esc Home v Right v");
    assert_contains(line_with(" battery  "), "7.90 W, 6 h 20 min left");
}

static void put_no_delivery(struct batch *batch)
{
    fact_put_note(&batch->facts, NOTE_NO_DELIVERED, "This machine has no APERF.");
}

TEST(without_counters_it_takes_no_room_and_says_why)
{
    const char *screen =
        open_story((struct power_story){.has_nothing = true, .put_more = put_no_delivery}, 160, 50);
    assert_lacks(screen, "Power");
    assert_lacks(screen, " W ");
    assert_int_equal(rig.frame.timeline->gauges, GAUGES_NONE);
    screen = rig_keys(&rig, "8");
    assert_contains(screen, "[1 Overview]");
    assert_contains(screen, "No watts: This machine has no energy counters.");
    assert_contains(rig_keys(&rig, "4"), "No delivered speed: This machine has no APERF");
    screen = rig_keys(&rig, "2");
    assert_lacks(screen, "easured");
    assert_contains(screen, "This machine has no residency counters.");
    assert_lacks(screen, "energy");
    assert_contains(rig_keys(&rig, "?"), "This machine has no energy counters.");
}

TEST(the_headline_tells_of_a_held_package_of_heat_and_of_hardware_sleep)
{
    open_story((struct power_story){.held_packages = 1, .is_throttled = true}, 200, 30);
    assert_contains(line_with("! "), "never gets past C2. That points to a device or firmware, not "
                                     "to a program. Heat throttled 2 of 8 CPUs.");
    assert_contains(resize(100, 30), "past C2.\n   That points to a device");
    resize(80, 24);
    assert_contains(line_with("Power: measured"), "0 to 8 W  █ other  ▓ C2, C3");
    assert_contains(line_with("pkg state"), "C2 90%  C10 0%");
    assert_contains(rig_keys(&rig, "8"), "past C2.\n   That points to a device");
    assert_contains(open_story((struct power_story){.is_throttled = true}, 100, 30),
                    "! Heat throttled 2 of 8 CPUs. Idle 96.0% of the time");
    assert_lacks(rig_keys(&rig, "Home v Right v"), "Heat");
    open_story((struct power_story){.is_throttled = true, .asks_for_c1 = true}, 80, 24);
    assert_contains(line_with("! "), "! 8 of 8 CPUs stay mostly out of C10, though under 5% busy");
    assert_contains(rig_screen(&rig), "\n   Heat throttled 2 of 8 CPUs.\n");
    assert_contains(open_story((struct power_story){.sleeps = true}, 100, 30),
                    "Suspended for 10 s (98% in hardware sleep).");
    rig_close(&rig);
    rig_open_scenario(&rig, "hybrid", 100, 30);
    assert_contains(rig_screen(&rig), "! Firmware or heat capped 1 of 8 CPUs.");
}

static int y_of(const char *part)
{
    const char *screen = rig_screen(&rig), *at = strstr(screen, part);
    int y = 0;
    assert_contains(screen, part);
    for (; screen < at; screen++)
        y += *screen == '\n';
    return y;
}

TEST(the_lanes_share_the_cpus_cursor_selection_and_suspensions)
{
    static const char *const lanes[] = {" package-0  ", " battery  ", " package state  "};
    open_story((struct power_story){.sleeps = true}, 100, 30);
    rig_keys(&rig, "Home Right v Right Right Right");
    int cpu_y = y_of(">   0");
    for (size_t i = 0; i < COUNT_OF(lanes); i++) {
        int y = y_of(lanes[i]), shaded = 0, suspended = 0;
        const struct area *timeline = &rig.view.layout.timeline;
        assert_true(y < timeline->y + timeline->height); /* so the mouse works there */
        for (int x = timeline->x; x < timeline->x + timeline->width; x++) {
            const struct cell *own = grid_cell(&rig.grid, x, y);
            const struct cell *cpus = grid_cell(&rig.grid, x, cpu_y);
            unsigned shades = SHADE_CURSOR | SHADE_SELECTION;
            assert_int_equal(own->style & shades, cpus->style & shades);
            assert_int_equal(own->code == 'z', cpus->code == 'z');
            shaded += (own->style & shades) != 0;
            suspended += own->code == 'z';
        }
        assert_int_equal(shaded, 4);
        assert_true(suspended > 10);
    }
}

TEST(residency_follows_the_selected_cpu_on_any_size)
{
    open_story((struct power_story){.package_count = 2, .held_packages = 2}, 160, 50);
    rig_keys(&rig, "2");
    rig_mouse(&rig, KEY_CODE_MOUSE_DOWN, "  13  ");
    assert_contains(line_with("requested  CPU 13"), "busy 4%  C10 96%");
    assert_contains(line_with("measured   core 12"), "other 7%");
    assert_contains(line_with("measured   package 1"), "other 10%  C2 90%  C10 0%");

    open_story((struct power_story){0}, 80, 24);
    const char *screen = rig_keys(&rig, "2 d");
    assert_contains(screen, "CPU 0: requested states");
    assert_contains(screen, "Measured by the hardware");
    assert_contains(line_with("package 0"), "other 10%  C10 61%");
    assert_contains(line_with("8 Power"), "all 20 s");
}

TEST(throttling_is_marked_right_after_a_suspension)
{
    open_story((struct power_story){.sleeps = true, .is_throttled = true}, 100, 30);
    assert_contains(rig_keys(&rig, "4"), "zzt");
}

TEST(busy_cpus_are_counted_without_requests)
{
    open_story((struct power_story){.sleeps = true}, 100, 30);
    rig_keys(&rig, "4");
    assert_contains(line_with("  all  "), "0.32 busy on average"); /* 8 CPUs, at 4% */
}

static void put_hostile_zones(struct batch *batch)
{
    static const char *const names[] = {
        "\x1b[2J\x1b]0;x\a\n%s%n", "",
        "電源電源電源電源電源電源電源電源電源電源電源電源電源電源電源\xff\xe2\x80\xae"};
    for (uint16_t id = 0; id < COUNT_OF(names); id++) {
        struct event fact = event_make(FACT_ZONE, 0, 0);
        fact.zone.id = id;
        fact.zone.kind = id == 1 ? 200 : ZONE_PACKAGE;
        fact_put(&batch->facts, &fact, names[id]);
    }
}

/* The story's own 16 CPUs, and 240 more that only have cores with counters. */
static void put_many_cpus(struct batch *batch)
{
    for (unsigned cpu = 16; cpu < 256; cpu++) {
        struct event fact = event_make(FACT_CPU, cpu, 0);
        fact.place.core = 1 + cpu - cpu % 2;
        fact.place.package = 1 + (cpu >= 136);
        fact_put(&batch->facts, &fact, NULL);
        gauge_add(&batch->events, GAUGE_CORE_C7, cpu - cpu % 2, 0, 80);
    }
}

TEST(many_cpus_leave_room_for_it_and_cost_it_nothing)
{
    const char *screen =
        open_story((struct power_story){.package_count = 2, .put_more = put_many_cpus}, 160, 50);
    assert_contains(screen, "256 CPUs");
    assert_contains(line_with(" package-1 "), "4.70 W");
    assert_contains(line_with(" package 1 state "), "C10 61%");
    assert_true(rig.frame.timeline->gauge_lines.count < 32);
    resize(80, 24);
    assert_contains(line_with(" packages "), "9.40 W");
    resize(160, 50);
    assert_lacks(rig_keys(&rig, "8"), "core 0");
    assert_contains(line_with("2 processor packages  "), "9.40 W     188 J");
    assert_contains(line_with("uncore (package 1)"), "its graphics");
    assert_contains(rig_keys(&rig, "/ c o r e Space 2 5 4 Enter"), "80.0%");
}

TEST(every_size_and_key_is_safe_and_names_stay_text)
{
    static const char *const keys[] = {"1", "1",  "2",    "2",     "4",   "8", "8", "d", "+",
                                       "-", "Up", "Down", "Enter", "Esc", "v", "g", "<", "Right"};
    static const struct power_story stories[] = {
        {.package_count = 2, .held_packages = 1, .sleeps = true, .is_throttled = true},
        {.has_only_battery = true, .is_plugged_in = true},
        {.put_more = put_hostile_zones},
    };
    uint64_t seed = 1;
    for (size_t i = 0; i < COUNT_OF(stories); i++) {
        open_story(stories[i], 80, 24);
        for (int round = 0; round < 400; round++) {
            rig.grid.ascii = round % 2;
            resize((int)random_below(&seed, round % 3 ? 110 : 260),
                   (int)random_below(&seed, round % 3 ? 32 : 70));
            for (const char *at = rig_keys(&rig, keys[random_below(&seed, COUNT_OF(keys))]); *at;
                 at++)
                assert_true(*at == '\n' ||
                            ((uint8_t)*at >= ' ' && ((uint8_t)*at <= '~' || !rig.grid.ascii)));
        }
    }
    open_story(stories[2], 120, 30);
    assert_contains(line_with("?[2J"), "4.70 W");
    rig_keys(&rig, "8");
    assert_contains(line_with("?[2J?]0;x??%s%n"), "4.70 W");
    assert_contains(line_with("zone 1"), "2.00 W");
}

struct scrolled_pair {
    struct model *scrolled, *fresh;
    int64_t cell_ns, behind_ns;
    uint64_t seed; /* of zooming and rewinding; zero for neither */
};

static void assert_same_gauges(const struct timeline *scrolled, const struct timeline *fresh)
{
    const struct timeline *both[] = {scrolled, fresh};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        ARRAY_EACH (line, &both[i]->gauge_lines) {
            const struct gauge_cell *own =
                timeline_gauge(scrolled, line->key >> 32, (uint32_t)line->key);
            const struct gauge_cell *right =
                timeline_gauge(fresh, line->key >> 32, (uint32_t)line->key);
            for (size_t x = 0; x < fresh->width; x++) {
                assert_float_equal(own[x].known, right[x].known, 0.001);
                assert_float_equal(own[x].integral, right[x].integral, 1);
                assert_float_equal(own[x].peak, right[x].peak, 0.001);
            }
        }
    }
}

static void take_and_compare(void *context, struct chunk chunk)
{
    enum { WIDTH = 12 };
    static const int64_t cells_ms[] = {130, 300, 1000, 2500};
    struct scrolled_pair *pair = context;
    model_take(pair->scrolled, chunk);
    model_take(pair->fresh, chunk);
    pair->fresh->history.evictions++; /* so it forgets its timeline */
    if (pair->seed && random_below(&pair->seed, 5) == 0)
        pair->cell_ns = cells_ms[random_below(&pair->seed, COUNT_OF(cells_ms))] * NS_PER_MS;
    if (pair->seed && random_below(&pair->seed, 4) == 0)
        pair->behind_ns = pair->behind_ns ? 0 : 3 * pair->cell_ns;
    int64_t end_ns = round_up(MAX(pair->fresh->span.to_ns - pair->behind_ns, 0), pair->cell_ns);
    int64_t start_ns = end_ns - WIDTH * pair->cell_ns;
    assert_same_gauges(model_timeline(pair->scrolled, start_ns, pair->cell_ns, WIDTH, GAUGES_ALL),
                       model_timeline(pair->fresh, start_ns, pair->cell_ns, WIDTH, GAUGES_ALL));
}

TEST(gauges_that_scroll_equal_fresh_ones_and_decode_less)
{
    struct model_settings settings = {.history_bytes = 64 * MIB};
    for (uint64_t seed = 0; seed < 12; seed++) {
        struct bytes file = power_story_record((struct power_story){.sleeps = seed % 2});
        struct scrolled_pair pair = {model_create(&settings), model_create(&settings),
                                     300 * NS_PER_MS, .seed = seed};
        read_capture(&file, (struct chunk_sink){take_and_compare, &pair});
        if (seed == 0) {
            const struct timeline *last = &pair.scrolled->timeline;
            const struct gauge_cell *mhz = timeline_gauge(last, 1, GAUGE_DELIVERED_MHZ);
            assert_float_equal(
                gauge_mean(timeline_gauge(last, CPU_PLATFORM, gauge_series(GAUGE_WATTS, 0))), 5200,
                1);
            assert_float_equal(gauge_mean(mhz), 2100, 1);
            assert_float_equal(mhz->known, 0.04, 0.001); /* it weighs by the busy time */
            assert_true(2 * pair.scrolled->use_count < pair.fresh->use_count);
        }
        model_destroy(pair.scrolled);
        model_destroy(pair.fresh);
        ARRAY_FREE(&file);
    }
}

RUN_TESTS(T(grids), T(the_header_has_the_watts_of_the_figures_on_every_screen),
          T(the_header_holds_still_while_its_figures_change),
          T(a_battery_never_passes_for_the_package),
          T(without_counters_it_takes_no_room_and_says_why),
          T(the_headline_tells_of_a_held_package_of_heat_and_of_hardware_sleep),
          T(the_lanes_share_the_cpus_cursor_selection_and_suspensions),
          T(residency_follows_the_selected_cpu_on_any_size),
          T(throttling_is_marked_right_after_a_suspension),
          T(busy_cpus_are_counted_without_requests),
          T(many_cpus_leave_room_for_it_and_cost_it_nothing),
          T(every_size_and_key_is_safe_and_names_stay_text),
          T(gauges_that_scroll_equal_fresh_ones_and_decode_less))
