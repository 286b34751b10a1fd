/* Several batteries as one. */
#include "sources/power/battery_joint.h"
#include "tests/support/check.h"

#include <math.h>

static struct battery_reading join(struct battery_reading first, struct battery_reading second)
{
    struct battery_reading both[] = {first, second};
    return battery_joint(&(struct battery_readings){both, 2, 2});
}

static struct battery_reading at_rate(enum battery_status status, double watts)
{
    return (struct battery_reading){status, watts, 10, 20, 50};
}

TEST(the_joint_status_and_rate)
{
    static const struct {
        struct {
            enum battery_status status;
            double watts;
        } first, second, joint;
    } cases[] = {
        {{BATTERY_DISCHARGING, 5}, {BATTERY_DISCHARGING, 3}, {BATTERY_DISCHARGING, 8}},
        {{BATTERY_DISCHARGING, 5}, {BATTERY_DISCHARGING, 0}, {BATTERY_DISCHARGING, 5}},
        {{BATTERY_DISCHARGING, 5}, {BATTERY_DISCHARGING, NAN}, {BATTERY_DISCHARGING, NAN}},
        {{BATTERY_DISCHARGING, 5}, {BATTERY_NOT_CHARGING, NAN}, {BATTERY_DISCHARGING, 5}},
        {{BATTERY_DISCHARGING, 5}, {BATTERY_FULL, 0.01}, {BATTERY_DISCHARGING, 5}},
        {{BATTERY_DISCHARGING, 5}, {BATTERY_UNKNOWN, 0}, {BATTERY_DISCHARGING, 5}},
        {{BATTERY_DISCHARGING, 5}, {BATTERY_UNKNOWN, 2}, {BATTERY_DISCHARGING, NAN}},
        {{BATTERY_DISCHARGING, 20}, {BATTERY_CHARGING, 12}, {BATTERY_DISCHARGING, 8}},
        {{BATTERY_DISCHARGING, 2}, {BATTERY_CHARGING, 30}, {BATTERY_CHARGING, NAN}},
        {{BATTERY_DISCHARGING, 0}, {BATTERY_FULL, 0}, {BATTERY_DISCHARGING, NAN}},
        {{BATTERY_DISCHARGING, 0.017}, {BATTERY_FULL, 0}, {BATTERY_DISCHARGING, NAN}},
        {{BATTERY_DISCHARGING, 790}, {BATTERY_FULL, 0}, {BATTERY_DISCHARGING, NAN}},
        {{BATTERY_CHARGING, 30}, {BATTERY_FULL, 0}, {BATTERY_CHARGING, NAN}},
        {{BATTERY_FULL, 0}, {BATTERY_FULL, 0}, {BATTERY_FULL, NAN}},
        {{BATTERY_FULL, 0}, {BATTERY_NOT_CHARGING, 0}, {BATTERY_NOT_CHARGING, NAN}},
        {{BATTERY_UNKNOWN, 0}, {BATTERY_UNKNOWN, 0}, {BATTERY_UNKNOWN, NAN}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct battery_reading joint = join(at_rate(cases[i].first.status, cases[i].first.watts),
                                            at_rate(cases[i].second.status, cases[i].second.watts));
        assert_int_equal(joint.status, cases[i].joint.status);
        assert_true(isnan(cases[i].joint.watts) ? isnan(joint.watts)
                                                : joint.watts == cases[i].joint.watts);
    }
}

TEST(the_joint_charge)
{
    struct battery_reading large = {BATTERY_FULL, 0, 60, 60, 100};
    struct battery_reading joint =
        join(large, (struct battery_reading){BATTERY_FULL, 0, 4, 20, 20});
    assert_true(joint.energy_wh == 64 && joint.charge_percent == 80);
    joint = join(large, (struct battery_reading){BATTERY_FULL, 0, NAN, NAN, 20});
    assert_true(isnan(joint.energy_wh) && joint.charge_percent == 60);
    joint = join(large, (struct battery_reading){BATTERY_FULL, 0, 26, 20, 130});
    assert_true(joint.charge_percent == 100);
    joint = join(large, (struct battery_reading){BATTERY_FULL, 0, NAN, 20, NAN});
    assert_true(isnan(joint.charge_percent));
}

TEST(without_any_nothing_is_known)
{
    struct battery_reading joint = battery_joint(&(struct battery_readings){0});
    assert_int_equal(joint.status, BATTERY_ABSENT);
    assert_true(isnan(joint.watts) && isnan(joint.energy_wh) && isnan(joint.charge_percent));
}

RUN_TESTS(T(the_joint_status_and_rate), T(the_joint_charge), T(without_any_nothing_is_known))
