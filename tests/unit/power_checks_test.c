/* Each of doctor's checks passes on a sound laptop, and fails when its figure is wrong. */
#include "decode/fact.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/power_story.h"
#include "views/text/power_checks.h"

enum { CORES_ZONE = 1, PLATFORM_ZONE = 4 };

static struct wrong_figure {
    enum gauge gauge;
    unsigned id;
    double value;
    const char *line;
} wrong;

/* With such a weight, the story's own values have no say. */
static void put_wrong_figure(struct batch *batch)
{
    struct event fact = event_make(FACT_ZONE, 0, 0);
    fact.zone.id = PLATFORM_ZONE;
    fact.zone.kind = ZONE_PLATFORM;
    fact_put(&batch->facts, &fact, "psys");
    gauge_add_mean(&batch->events, wrong.gauge, wrong.id,
                   (struct span){19 * NS_PER_S, 20 * NS_PER_S}, wrong.value, 100000 * NS_PER_S);
}

/* The caller frees the lines. */
static bool check(struct power_story story, struct bytes *lines)
{
    struct bytes file = power_story_record(story);
    struct model *model = model_create(&(struct model_settings){0});
    read_capture(&file, (struct chunk_sink){model_take, model});
    *lines = (struct bytes){0};
    bytes_printf(lines, "%s", "");
    bool agrees = power_checks_explain(model, model_totals(model), lines);
    model_destroy(model);
    ARRAY_FREE(&file);
    return agrees;
}

TEST(a_sound_laptop_passes_every_check)
{
    struct bytes lines;
    assert_true(check((struct power_story){0}, &lines));
    assert_string_equal(
        (const char *)lines.items,
        "package 0: its parts draw 2.30 W, the whole 4.70 W: they agree\n"
        "machine: the packages draw 4.70 W, the battery gives 7.90 W: they agree\n"
        "CPU 0: measured states add up to 95.0%, of at most 100.0%: they agree\n"
        "CPU 0: its core measured asleep 95.0%, idle by the OS 96.0%: they agree\n"
        "CPU 0: its package measured asleep 90.0%, idle by the OS 96.0%: they agree\n"
        "CPU 2: busy by the OS 4.0%, by MPERF 3.6%: they nearly agree\n"
        "the CPUs delivered 2000 to 2700 MHz\n");
    ARRAY_FREE(&lines);
}

TEST(nothing_is_said_to_agree_where_nothing_was_measured)
{
    struct bytes lines;
    assert_true(check((struct power_story){.has_only_battery = true}, &lines));
    assert_int_equal(lines.count, 0);
    ARRAY_FREE(&lines);
}

TEST(each_wrong_figure_is_named)
{
    static const struct wrong_figure cases[] = {
        {GAUGE_ZONE_WATTS, CORES_ZONE, 9, "parts draw 9.30 W, the whole 4.70 W: they DISAGREE"},
        {GAUGE_ZONE_WATTS, PLATFORM_ZONE, 2, "4.70 W, the platform 2.00 W: they DISAGREE"},
        {GAUGE_BATTERY_WATTS, 0, 1, "4.70 W, the battery gives 1.00 W: they DISAGREE"},
        {GAUGE_PACKAGE_C2, 0, 23, "add up to 104.0%, of at most 100.0%: they DISAGREE"},
        {GAUGE_CORE_C1, 2, 30,
         "CPU 2: its core measured asleep 123.5%, idle by the OS 96.0%: they DIS"},
        {GAUGE_PACKAGE_C2, 0, 40, "package measured asleep 121.0%, idle by the OS 96.0%: they DIS"},
        {GAUGE_DELIVERED_MHZ, 3, 20000, "MHz, which CANNOT BE"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bytes lines;
        wrong = cases[i];
        assert_false(check((struct power_story){.put_more = put_wrong_figure}, &lines));
        assert_contains((const char *)lines.items, wrong.line);
        ARRAY_FREE(&lines);
    }
}

/* It works throughout, though its counters show 4%. */
static void put_spinning_cpu(struct batch *batch)
{
    size_t kept = 0;
    ARRAY_EACH (event, &batch->events)
        if (event->cpu != 5 || (event->kind != EVENT_IDLE_ENTER && event->kind != EVENT_IDLE_EXIT))
            batch->events.items[kept++] = *event;
    batch->events.count = kept;
}

TEST(a_cpu_that_works_cannot_have_slept)
{
    struct bytes lines;
    assert_false(check((struct power_story){.put_more = put_spinning_cpu}, &lines));
    assert_contains((const char *)lines.items,
                    "CPU 5: busy by the OS 100.0%, by MPERF 4.0%: they DISAGREE");
    assert_contains((const char *)lines.items,
                    "CPU 5: its package measured asleep 90.0%, idle by the OS 0.0%: they DISAGREE");
    ARRAY_FREE(&lines);
}

RUN_TESTS(T(a_sound_laptop_passes_every_check),
          T(nothing_is_said_to_agree_where_nothing_was_measured), T(each_wrong_figure_is_named),
          T(a_cpu_that_works_cannot_have_slept))
