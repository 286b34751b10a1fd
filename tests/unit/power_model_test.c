/* The questions that screens and reports ask about power, on a synthetic laptop. */
#include "decode/fact.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/power_story.h"
#include "views/text/gauge_words.h"
#include "views/text/hwp_words.h"
#include "views/text/power_words.h"

#include <math.h>

#define SECONDS(from, to) ((struct span){(from)*NS_PER_S, (to)*NS_PER_S})

/* It lasts until the next call. */
static struct model *model_of(struct power_story story)
{
    static struct model *model;
    struct bytes file = power_story_record(story);
    if (model)
        model_destroy(model);
    model = model_create(&(struct model_settings){.history_bytes = 64 * MIB});
    read_capture(&file, (struct chunk_sink){model_take, model});
    ARRAY_FREE(&file);
    return model;
}

static const struct figures *whole(struct model *model)
{
    return model_figures(model, model->span);
}

TEST(the_machine_and_its_zones_have_watts_and_joules)
{
    struct model *model = model_of((struct power_story){.package_count = 2});
    struct power_draw draw = power_draw_of(whole(model), GAUGE_WATTS, 0);
    struct power_zones zones = power_zones_of(model, whole(model));
    assert_null(power_unavailable(model));
    assert_float_equal(draw.watts, 9.4, 1e-6);
    assert_float_equal(draw.joules, 188, 1e-4);
    assert_string_equal(power_words_basis(model).text, "the 2 processor packages");
    assert_int_equal(zones.count, 8);
    assert_int_equal(zones.items[7].kind, ZONE_MEMORY);
    assert_int_equal(zones.items[7].package, 1);
    assert_float_equal(power_draw_of(whole(model), GAUGE_ZONE_WATTS, 7).joules, 16, 1e-5);
    assert_string_equal(gauge_words_owner(&model->facts, SCOPE_ZONE, 4).text, "package-1");
    assert_string_equal(gauge_words_owner(&model->facts, SCOPE_ZONE, 7).text, "dram (package 1)");
    assert_string_equal(gauge_words_owner(&model->facts, SCOPE_ZONE, 9).text, "zone 9");
    ARRAY_FREE(&zones);
}

TEST(a_suspension_draws_nothing_and_has_the_hardwares_own_time)
{
    struct model *model = model_of((struct power_story){.sleeps = true});
    struct power_draw draw = power_draw_of(whole(model), GAUGE_WATTS, 0);
    assert_int_equal(draw.known_ns, 10 * NS_PER_S);
    assert_float_equal(draw.joules, 47, 1e-5);
    assert_int_equal(power_hardware_sleep_ns(model, model->span), 9800 * NS_PER_MS);
    assert_string_equal(power_words_suspended(model, model->span).text,
                        "10 s (98% in hardware sleep)");
    assert_string_equal(power_words_suspended(model, SECONDS(0, 8)).text, "3 s");
    assert_int_equal(power_hardware_sleep_ns(model, SECONDS(0, 4)), TIME_LIMIT_NS);
}

TEST(the_battery_is_as_it_was_at_the_windows_end)
{
    struct model *model = model_of((struct power_story){.is_plugged_in = true});
    struct power_battery battery = power_battery_of(model, model_figures(model, SECONDS(2, 12)));
    assert_string_equal(power_words_battery(&battery).text, "discharging, 81%, 6 h 20 min left");
    battery = power_battery_of(model, whole(model));
    assert_string_equal(power_words_battery(&battery).text, "charging, 81%");
    assert_float_equal(battery.draw.joules, 15 * 7.9, 1e-4);
    battery = power_battery_of(model, model_figures(model, SECONDS(16, 20)));
    assert_true(battery.exists && isnan(battery.draw.watts) && isnan(battery.draw.joules));
    model = model_of((struct power_story){.has_no_battery = true});
    assert_false(power_battery_of(model, whole(model)).exists);
}

TEST(a_residency_has_its_known_states_and_the_rest)
{
    struct model *model = model_of((struct power_story){0});
    struct power_residency residency = power_package_residency(whole(model), 0);
    assert_int_equal(residency.count, 5);
    assert_string_equal(residency.items[4].row->state, "C10");
    assert_float_equal(residency.items[4].percent, 61, 1e-6);
    assert_float_equal(residency.rest_percent, 10, 1e-6);
    residency = power_core_residency(whole(model), machine_cpu(model_machine(model), 3));
    assert_float_equal(residency.items[2].percent, 92.5, 1e-6);
    assert_float_equal(residency.rest_percent, 6, 1e-6);
    residency = power_package_residency(whole(model), 1);
    assert_true(residency.count == 0 && isnan(residency.rest_percent));
}

TEST(what_is_missing_has_its_reason)
{
    char text[TEXT_LIMIT_BYTES] = "";
    assert_false(power_describe_missing(model_of((struct power_story){0}), text, sizeof text));
    struct model *model = model_of((struct power_story){.has_nothing = true});
    assert_string_equal(power_unavailable(model), "This machine has no energy counters.");
    assert_false(power_describe_missing(model, text, sizeof text));
    model = model_of((struct power_story){.has_only_battery = true});
    assert_null(power_unavailable(model));
    assert_true(power_describe_missing(model, text, sizeof text));
    assert_string_equal(
        text, "This machine has no energy counters. This machine has no residency counters.");
}

static const char *finding_in(struct model *model, struct span span)
{
    static char text[TEXT_LIMIT_BYTES];
    text[0] = '\0';
    bool has_any = power_words_finding(model, model_figures(model, span), text, sizeof text);
    assert_int_equal(has_any, text[0] != '\0');
    return text;
}

static const char *finding_of(struct power_story story)
{
    return finding_in(model_of(story), SECONDS(0, 20));
}

TEST(a_package_that_stays_awake_under_idle_cpus_is_a_finding)
{
    assert_string_equal(finding_of((struct power_story){.held_packages = 1}),
                        "All CPUs idle together 96% of the time, but the package never gets past "
                        "C2. That points to a device or firmware, not to a program.");
    assert_contains(finding_of((struct power_story){.held_packages = 1, .sleeps = true}), " 96% ");
    assert_contains(finding_of((struct power_story){.package_count = 2, .held_packages = 2}),
                    "but package 1 never gets past C2.");
    assert_contains(finding_of((struct power_story){.package_count = 2, .held_packages = 3}),
                    "but 2 packages never get past C2.");
}

TEST(a_package_with_another_reason_to_stay_awake_is_none)
{
    static const struct power_story stories[] = {
        {0},
        {.has_only_battery = true},
        {.held_packages = 1, .asks_for_c1 = true},
        {.held_packages = 1, .has_shallow_cores = true},
        {.held_packages = 1, .cycle_ns = 2 * NS_PER_MS},
    };
    for (size_t i = 0; i < COUNT_OF(stories); i++)
        assert_string_equal(finding_of(stories[i]), "");
    assert_string_equal(
        finding_in(model_of((struct power_story){.held_packages = 1}), SECONDS(4, 6)), "");
}

/* A package with only the counters C2 and `deep`, as a server has. */
struct server {
    const char *states[3]; /* from C6 on; the CPUs ask for the second */
    double c2_percent, deep_percent;
    enum gauge deep;
    int known_s;
    bool has_core_counters, has_lost_a_cpu;
    enum basis basis;
};

static struct server server;

static void put_server(struct batch *batch)
{
    struct event_list *events = &batch->events;
    struct event fact = event_make(FACT_BASIS, 0, 1);
    fact.basis.basis = (uint8_t)server.basis;
    if (server.basis != BASIS_NONE)
        fact_put(&batch->facts, &fact, "test");
    for (unsigned cpu = 0; cpu < 8; cpu++) {
        fact = event_make(FACT_IDLE_STATE, cpu, 0);
        for (size_t i = 0; i < COUNT_OF(server.states) && server.states[i]; i++) {
            fact.state.index = (uint8_t)(2 + i);
            fact_put(&batch->facts, &fact, server.states[i]);
        }
        if (server.has_core_counters)
            gauge_add(events, GAUGE_CORE_C7, cpu - cpu % 2, 0, 90);
    }
    if (server.has_lost_a_cpu) {
        fact = event_make(FACT_CPU, 8, 0);
        fact_put(&batch->facts, &fact, NULL);
        event_add(events, EVENT_CPU_STATE, 8, 0)->cpu_state.activity = ACTIVITY_UNKNOWN;
    }
    gauge_add(events, GAUGE_PACKAGE_C2, 0, 0, server.c2_percent);
    gauge_add(events, server.deep ? server.deep : GAUGE_PACKAGE_C6, 0, 0, server.deep_percent);
    if (server.known_s)
        gauge_add(events, GAUGE_PACKAGE_C6, 0, server.known_s * NS_PER_S, NAN);
}

static const char *finding_on(struct server machine)
{
    server = machine;
    return finding_of((struct power_story){.has_nothing = true, .put_more = put_server});
}

TEST(the_finding_claims_only_what_the_counters_show)
{
    assert_contains(finding_on((struct server){.c2_percent = 90}), "never gets past C2.");
    assert_contains(finding_on((struct server){.c2_percent = 90, .deep_percent = 0.3}),
                    "hardly gets past C2.");
    assert_contains(finding_on((struct server){0}), "the package never sleeps.");
    assert_string_equal(finding_on((struct server){.c2_percent = 80, .deep_percent = 5}), "");
    assert_string_equal(finding_on((struct server){.c2_percent = 90, .deep = GAUGE_PACKAGE_C3}),
                        "");
    assert_string_equal(finding_on((struct server){.c2_percent = 90, .known_s = 10}), "");
    assert_string_equal(finding_on((struct server){.has_lost_a_cpu = true}), "");
    assert_string_equal(finding_on((struct server){.basis = BASIS_COUNTERS}), "");
}

TEST(the_finding_needs_requests_that_are_known_to_be_deep)
{
    assert_contains(finding_on((struct server){.states = {"C6", "C6P"}}), "never");
    assert_contains(finding_on((struct server){.states = {"C6", "C8", "C10"}}), "never");
    assert_string_equal(finding_on((struct server){.states = {"C1E", "C6", "C6P"}}), "");
    assert_string_equal(finding_on((struct server){.states = {"C1E", "C3"}}), "");
    assert_string_equal(finding_on((struct server){.states = {"C2_ACPI", "C3_ACPI"}}), "");
    assert_contains(
        finding_on((struct server){.states = {"C2_ACPI", "C3_ACPI"}, .has_core_counters = true}),
        "never");
}

TEST(throttling_is_told_for_the_window_that_has_it)
{
    char text[TEXT_LIMIT_BYTES] = "";
    struct model *model = model_of((struct power_story){.is_throttled = true});
    assert_false(hwp_words_caps(model, model_figures(model, SECONDS(0, 12)), text, sizeof text));
    assert_true(hwp_words_caps(model, whole(model), text, sizeof text));
    assert_string_equal(text, "Heat throttled 2 of 8 CPUs.");
}

RUN_TESTS(T(the_machine_and_its_zones_have_watts_and_joules),
          T(a_suspension_draws_nothing_and_has_the_hardwares_own_time),
          T(the_battery_is_as_it_was_at_the_windows_end),
          T(a_residency_has_its_known_states_and_the_rest), T(what_is_missing_has_its_reason),
          T(a_package_that_stays_awake_under_idle_cpus_is_a_finding),
          T(a_package_with_another_reason_to_stay_awake_is_none),
          T(the_finding_claims_only_what_the_counters_show),
          T(the_finding_needs_requests_that_are_known_to_be_deep),
          T(throttling_is_told_for_the_window_that_has_it))
