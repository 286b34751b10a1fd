/* From readings of energy counters to watts. */
#include "decode/fact.h"
#include "decode/gauge.h"
#include "decode/power/zones.h"
#include "tests/support/check.h"

#include <math.h>

#define MS NS_PER_MS

static void assert_part(struct meter_part part, double growth, int64_t length_ns)
{
    assert_true(fabs(part.growth - growth) < 1e-9);
    assert_int_equal(part.length_ns, length_ns);
}

TEST(a_meter_grows_evenly_between_its_readings)
{
    struct meter meter = {0};
    assert_part(meter_take(&meter, 5), 0, 0);
    meter_add(&meter, 100, 999);
    meter_add(&meter, 200, 10);
    meter_add(&meter, 400, 60);
    assert_part(meter_take(&meter, 50), 0, 0);
    assert_part(meter_take(&meter, 130), 3, 30);
    assert_part(meter_take(&meter, 120), 0, 0);
    assert_part(meter_take(&meter, 300), 37, 170);
    assert_part(meter_take(&meter, 900), 30, 100);
    assert_part(meter_take(&meter, 900), 0, 0);
    meter_free(&meter);
}

TEST(unknown_growth_takes_its_time_with_it)
{
    struct meter meter = {0};
    meter_add(&meter, 0, 0);
    meter_add(&meter, 100, 10);
    meter_add(&meter, 200, NAN);
    meter_add(&meter, 300, 20);
    assert_part(meter_take(&meter, 150), 10, 100);
    assert_part(meter_take(&meter, 180), 0, 0);
    assert_part(meter_take(&meter, 300), 20, 100);
    meter_free(&meter);
}

TEST(growth_in_no_time_waits_for_the_next_part)
{
    struct meter meter = {0};
    meter_add(&meter, 100, 0);
    meter_add(&meter, 90, 5);
    assert_part(meter_take(&meter, 100), 0, 0);
    meter_add(&meter, 200, 10);
    assert_part(meter_take(&meter, 200), 15, 100);
    meter_free(&meter);
}

TEST(a_meter_s_parts_add_up_to_what_was_read)
{
    for (uint64_t round = 1; round <= 300; round++) {
        uint64_t seed = round;
        struct meter meter = {0};
        struct meter_part read = {0}, taken = {0};
        int64_t now_ns = 0;
        meter_add(&meter, now_ns, 0);
        for (int steps_left = 200; steps_left >= 0; steps_left--) {
            bool is_last = steps_left == 0;
            if (is_last || random_below(&seed, 2)) {
                int64_t step_ns = is_last ? 1 : (int64_t)random_below(&seed, 12) - 2;
                bool is_known = is_last || random_below(&seed, 8) > 0;
                double growth = (double)random_below(&seed, 100);
                meter_add(&meter, now_ns + step_ns, is_known ? growth : (double)NAN);
                now_ns += MAX(step_ns, 0);
                read.growth += is_known ? growth : 0;
                read.length_ns += is_known ? MAX(step_ns, 0) : 0;
            }
            int64_t until_ns = is_last ? now_ns : now_ns + 10 - (int64_t)random_below(&seed, 40);
            struct meter_part part = meter_take(&meter, until_ns);
            assert_true(part.growth >= 0 && (part.length_ns > 0 || part.growth == 0));
            taken.growth += part.growth;
            taken.length_ns += part.length_ns;
        }
        assert_part(taken, read.growth, read.length_ns);
        assert_int_equal(meter.readings.count, 1);
        meter_free(&meter);
    }
}

struct rig {
    struct zones zones;
    struct event_list events;
    int64_t concluded_ns;
};

#define SET_UP(rig, ...)                                                                           \
    set_up(rig, (enum zone_kind[]){__VA_ARGS__}, COUNT_OF(((enum zone_kind[]){__VA_ARGS__})))

/* Each is read at time zero. Returns the basis that the facts tell. */
static enum watts_basis set_up(struct rig *rig, const enum zone_kind *kinds, size_t count)
{
    struct bytes facts = {0};
    struct event fact;
    char text[TEXT_LIMIT_BYTES];
    enum watts_basis told = WATTS_NONE;
    *rig = (struct rig){0};
    for (size_t id = 0; id < count; id++)
        assert_true(zones_add(&rig->zones, "zone", kinds[id], -1, &facts));
    enum watts_basis basis = zones_settle(&rig->zones, &facts);
    for (size_t id = 0; id < count; id++)
        zones_add_reading(&rig->zones, id, 0, 1);
    for (struct reader all = reader_of(facts.items, facts.count); fact_next(&all, &fact, text);)
        told = fact.kind == FACT_WATTS_BASIS ? fact.watts_basis.basis : told;
    assert_int_equal(told, basis);
    ARRAY_FREE(&facts);
    return told;
}

static void conclude(struct rig *rig, int64_t to_ns)
{
    rig->events.count = 0;
    zones_conclude(&rig->zones, (struct span){rig->concluded_ns, to_ns}, &rig->events);
    rig->concluded_ns = to_ns;
}

/* Of the last span. NULL if it has none. */
static const struct event *mean_of(const struct rig *rig, enum gauge gauge, unsigned id)
{
    ARRAY_EACH (event, &rig->events)
        if (event->gauge.gauge == gauge && event->gauge.id == id)
            return event;
    return NULL;
}

static int64_t milliwatts(const struct rig *rig, enum gauge gauge, unsigned id)
{
    const struct event *mean = mean_of(rig, gauge, id);
    return mean ? (int64_t)mean->gauge.steps : -1;
}

static void tear_down(struct rig *rig)
{
    zones_free(&rig->zones);
    ARRAY_FREE(&rig->events);
}

/* Where zone N draws 2^N watts. */
static int64_t machine_milliwatts(struct rig *rig)
{
    for (size_t id = 0; id < rig->zones.all.count; id++)
        zones_add_reading(&rig->zones, id, NS_PER_S, 1 << id);
    conclude(rig, NS_PER_S);
    int64_t result = milliwatts(rig, GAUGE_WATTS, 0);
    tear_down(rig);
    return result;
}

TEST(only_packages_are_added_up)
{
    struct rig rig;
    assert_int_equal(SET_UP(&rig, ZONE_PACKAGE, ZONE_CORES, ZONE_PLATFORM, ZONE_PACKAGE),
                     WATTS_PACKAGES);
    assert_int_equal(machine_milliwatts(&rig), 9000);
    assert_int_equal(SET_UP(&rig, ZONE_MEMORY, ZONE_PLATFORM), WATTS_PLATFORM);
    assert_int_equal(machine_milliwatts(&rig), 2000);
    assert_int_equal(SET_UP(&rig, ZONE_OTHER), WATTS_ONLY_ZONE);
    assert_int_equal(machine_milliwatts(&rig), 1000);
    assert_int_equal(SET_UP(&rig, ZONE_PLATFORM, ZONE_PLATFORM), WATTS_NONE);
    assert_int_equal(machine_milliwatts(&rig), -1);
}

TEST(the_machine_waits_for_a_package_that_is_read_late)
{
    struct rig rig;
    SET_UP(&rig, ZONE_PACKAGE, ZONE_PACKAGE);
    zones_add_reading(&rig.zones, 0, 1000 * MS, 10);
    conclude(&rig, 1000 * MS);
    assert_int_equal(milliwatts(&rig, GAUGE_ZONE_WATTS, 0), 10000);
    assert_int_equal(milliwatts(&rig, GAUGE_WATTS, 0), -1);
    zones_add_reading(&rig.zones, 0, 2000 * MS, 20);
    zones_add_reading(&rig.zones, 1, 2000 * MS, 6);
    conclude(&rig, 2000 * MS);
    assert_int_equal(milliwatts(&rig, GAUGE_WATTS, 0), 18000);
    assert_int_equal(mean_of(&rig, GAUGE_WATTS, 0)->gauge.weight_ns, 2000 * MS);
    tear_down(&rig);
}

TEST(a_fall_or_a_leap_is_unknown_for_the_machine_too)
{
    const double growths[] = {-1, 4001, INFINITY, NAN};
    for (size_t i = 0; i < COUNT_OF(growths); i++) {
        struct rig rig;
        SET_UP(&rig, ZONE_PACKAGE, ZONE_PACKAGE);
        zones_add_reading(&rig.zones, 0, 1000 * MS, 10);
        zones_add_reading(&rig.zones, 1, 1000 * MS, growths[i]);
        conclude(&rig, 1000 * MS);
        assert_int_equal(milliwatts(&rig, GAUGE_ZONE_WATTS, 1), -1);
        assert_int_equal(milliwatts(&rig, GAUGE_WATTS, 0), -1);
        zones_add_reading(&rig.zones, 0, 2000 * MS, 1);
        zones_add_reading(&rig.zones, 1, 2000 * MS, 2);
        conclude(&rig, 2000 * MS);
        assert_int_equal(milliwatts(&rig, GAUGE_WATTS, 0), 3000);
        tear_down(&rig);
    }
}

TEST(a_counter_that_has_never_risen_is_unknown_unless_it_is_of_graphics)
{
    struct rig rig;
    SET_UP(&rig, ZONE_CORES, ZONE_GRAPHICS);
    zones_add_reading(&rig.zones, 0, 1000 * MS, 0);
    zones_add_reading(&rig.zones, 1, 1000 * MS, 0);
    conclude(&rig, 1000 * MS);
    assert_int_equal(milliwatts(&rig, GAUGE_ZONE_WATTS, 0), -1);
    assert_int_equal(milliwatts(&rig, GAUGE_ZONE_WATTS, 1), 0);
    zones_add_reading(&rig.zones, 0, 2000 * MS, 1);
    conclude(&rig, 2000 * MS);
    zones_add_reading(&rig.zones, 0, 3000 * MS, 0);
    conclude(&rig, 3000 * MS);
    assert_int_equal(milliwatts(&rig, GAUGE_ZONE_WATTS, 0), 0);
    tear_down(&rig);
}

TEST(the_machine_s_means_add_up_to_what_its_packages_counted)
{
    for (uint64_t round = 1; round <= 100; round++) {
        uint64_t seed = round;
        struct rig rig;
        int64_t read_ns[3] = {0}, now_ns = 0, weight_ns = 0;
        double counted = 0, told = 0;
        SET_UP(&rig, ZONE_PACKAGE, ZONE_PACKAGE, ZONE_PACKAGE);
        for (int steps_left = 60; steps_left >= 0; steps_left--) {
            now_ns += (int64_t)(1 + random_below(&seed, 1000)) * MS;
            for (size_t id = 0; id < COUNT_OF(read_ns); id++) {
                int64_t time_ns = now_ns + (steps_left ? (int64_t)random_below(&seed, MS) : 0);
                if (steps_left > 0 && random_below(&seed, id + 1) > 0)
                    continue;
                double watts = (double)(1 + random_below(&seed, 200));
                double joules = watts * (double)(time_ns - read_ns[id]) / NS_PER_S;
                zones_add_reading(&rig.zones, id, time_ns, joules);
                counted += joules;
                read_ns[id] = time_ns;
            }
            conclude(&rig, now_ns);
            const struct event *mean = mean_of(&rig, GAUGE_WATTS, 0);
            told += mean ? mean->gauge.steps / 1e3 * (double)mean->gauge.weight_ns / NS_PER_S : 0;
            weight_ns += mean ? mean->gauge.weight_ns : 0;
        }
        assert_int_equal(weight_ns, now_ns);
        assert_true(fabs(told - counted) <= 0.0005 * (double)now_ns / NS_PER_S); /* half a step */
        tear_down(&rig);
    }
}

TEST(there_is_a_limit_to_the_zones)
{
    struct zones zones = {0};
    struct bytes facts = {0};
    for (int id = 0; id < ZONE_LIMIT; id++)
        assert_true(zones_add(&zones, "zone", ZONE_OTHER, id, &facts));
    size_t size = facts.count;
    assert_false(zones_add(&zones, "zone", ZONE_OTHER, 0, &facts));
    assert_int_equal(facts.count, size);
    zones_free(&zones);
    ARRAY_FREE(&facts);
}

RUN_TESTS(T(a_meter_grows_evenly_between_its_readings), T(unknown_growth_takes_its_time_with_it),
          T(growth_in_no_time_waits_for_the_next_part), T(a_meter_s_parts_add_up_to_what_was_read),
          T(only_packages_are_added_up), T(the_machine_waits_for_a_package_that_is_read_late),
          T(a_fall_or_a_leap_is_unknown_for_the_machine_too),
          T(a_counter_that_has_never_risen_is_unknown_unless_it_is_of_graphics),
          T(the_machine_s_means_add_up_to_what_its_packages_counted),
          T(there_is_a_limit_to_the_zones))
