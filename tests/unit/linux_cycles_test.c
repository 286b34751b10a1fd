/* Speeds and residencies from literal readings. The TSC runs at 2,000 MHz. */
#include "sources/linux/power/cycles.h"
#include "tests/support/check.h"

enum { CPU = 3, RESIDENCY = 1 };

static struct event_list events;

/* The counts are in millions. */
static void add(struct cycles *cycles, int64_t time_ms, double tsc, double first, double second)
{
    cycles_add(cycles, time_ms * NS_PER_MS, (double[]){tsc * 1e6, first * 1e6, second * 1e6});
}

static struct span second(int64_t start_s)
{
    events.count = 0;
    return (struct span){start_s * NS_PER_S, (start_s + 1) * NS_PER_S};
}

static void conclude_residency(struct cycles *dies, size_t count, struct span span)
{
    struct cycles_sum sum = {0};
    for (size_t i = 0; i < count; i++)
        cycles_take(&dies[i], span.to_ns, &sum);
    cycles_conclude_residency(&sum, RESIDENCY, GAUGE_PACKAGE_C6, 0, span, &events);
}

static const struct event *find(enum gauge gauge)
{
    ARRAY_EACH (event, &events)
        if (event->gauge.gauge == gauge)
            return event;
    return NULL;
}

static void assert_mean(enum gauge gauge, double value, int64_t weight_ms)
{
    const struct event *event = find(gauge);
    assert_non_null(event);
    assert_float_equal(gauge_in_unit(gauge_row(gauge), event->gauge.steps), value, 0.01);
    assert_int_equal(event->gauge.weight_ns, weight_ms * NS_PER_MS);
}

TEST(speed_is_weighted_by_busy_time_and_utility_by_all_time)
{
    struct cycles cycles = {.count = 3};
    add(&cycles, 0, 0, 0, 0);
    add(&cycles, 1000, 2000, 400, 200);
    add(&cycles, 2000, 4000, 1300, 2000);
    cycles_conclude_speed(&cycles, second(0).to_ns, CPU, 0, second(0), &events);
    assert_mean(GAUGE_DELIVERED_MHZ, 4000, 100);
    assert_mean(GAUGE_DELIVERED, 200, 100);
    assert_mean(GAUGE_UTILITY, 20, 1000);
    cycles_conclude_speed(&cycles, second(1).to_ns, CPU, 2500, second(1), &events);
    assert_mean(GAUGE_DELIVERED_MHZ, 1000, 900);
    assert_mean(GAUGE_DELIVERED, 40, 900);
    assert_mean(GAUGE_UTILITY, 36, 1000);
    cycles_free(&cycles);
}

TEST(a_halted_cpu_has_no_utility_and_no_speed)
{
    struct cycles cycles = {.count = 3};
    add(&cycles, 0, 0, 0, 0);
    add(&cycles, 500, 1000, 600, 400);
    assert_true(cycles_show_halts(&cycles));
    cycles_add_halt(&cycles, NS_PER_S);
    cycles_conclude_speed(&cycles, second(0).to_ns, CPU, 0, second(0), &events);
    assert_mean(GAUGE_UTILITY, 30, 1000);
    cycles_add_halt(&cycles, 2 * NS_PER_S);
    cycles_conclude_speed(&cycles, second(1).to_ns, CPU, 0, second(1), &events);
    assert_mean(GAUGE_UTILITY, 0, 1000);
    assert_null(find(GAUGE_DELIVERED_MHZ));
    add(&cycles, 3000, 6000, 1600, 1400);
    cycles_conclude_speed(&cycles, second(2).to_ns, CPU, 0, second(2), &events);
    assert_mean(GAUGE_UTILITY, 50, 1000);
    assert_mean(GAUGE_DELIVERED_MHZ, 2000, 500);
    cycles_free(&cycles);
}

TEST(a_cpu_that_polls_shows_no_halts)
{
    struct cycles cycles = {.count = 3};
    add(&cycles, 0, 0, 0, 0);
    add(&cycles, 1000, 2000, 3000, 1999);
    assert_false(cycles_show_halts(&cycles));
    cycles_free(&cycles);
}

TEST(the_residency_of_a_long_sleep_comes_with_its_whole_weight)
{
    struct cycles cycles = {.count = 2};
    add(&cycles, 0, 0, 0, 0);
    for (int64_t start_s = 0; start_s < 9; start_s++) {
        conclude_residency(&cycles, 1, second(start_s));
        assert_int_equal(events.count, 0);
    }
    add(&cycles, 10000, 20000, 19000, 0);
    conclude_residency(&cycles, 1, second(9));
    assert_mean(GAUGE_PACKAGE_C6, 95, 10000);
    cycles_free(&cycles);
}

TEST(a_package_has_the_mean_of_its_dies)
{
    struct cycles dies[2] = {{.count = 2}, {.count = 2}};
    for (size_t i = 0; i < 2; i++) {
        add(&dies[i], 0, 0, 0, 0);
        add(&dies[i], 1000, 2000, i ? 1600 : 800, 0);
    }
    conclude_residency(dies, 2, second(0));
    assert_mean(GAUGE_PACKAGE_C6, 60, 1000);
    cycles_free(&dies[0]);
    cycles_free(&dies[1]);
}

TEST(no_share_passes_the_whole)
{
    struct cycles cycles = {.count = 2};
    add(&cycles, 0, 0, 0, 0);
    add(&cycles, 1000, 2000, 2010, 0);
    add(&cycles, 2000, 4000, 8000, 0);
    conclude_residency(&cycles, 1, second(0));
    assert_mean(GAUGE_PACKAGE_C6, 100, 1000);
    conclude_residency(&cycles, 1, second(1));
    assert_int_equal(events.count, 0);
    cycles_free(&cycles);
}

TEST(a_fall_or_a_jump_costs_only_its_own_time)
{
    static const struct {
        double tsc, aperf, mperf;
        bool is_told;
    } breaks[] = {
        {10, 5, 5, false},          /* all are reset */
        {4000, 900, 2000, false},   /* one goes back */
        {4000, 1e9, 2000, false},   /* one jumps */
        {64000, 2000, 2000, false}, /* the TSC ran on while the clock stood still */
        {4000, 7000, 2000, true},   /* only the suspension gives it away */
    };
    for (size_t i = 0; i < COUNT_OF(breaks); i++) {
        struct cycles cycles = {.count = 3};
        add(&cycles, 0, 0, 0, 0);
        add(&cycles, 1000, 2000, 1000, 1000);
        cycles_conclude_speed(&cycles, second(0).to_ns, CPU, 0, second(0), &events);
        if (breaks[i].is_told)
            cycles_forget(&cycles);
        add(&cycles, 2000, breaks[i].tsc, breaks[i].aperf, breaks[i].mperf);
        cycles_conclude_speed(&cycles, second(1).to_ns, CPU, 0, second(1), &events);
        assert_int_equal(events.count, 0);
        add(&cycles, 3000, breaks[i].tsc + 2000, breaks[i].aperf + 1500, breaks[i].mperf + 1000);
        cycles_conclude_speed(&cycles, second(2).to_ns, CPU, 0, second(2), &events);
        assert_mean(GAUGE_DELIVERED_MHZ, 3000, 500);
        cycles_free(&cycles);
    }
    ARRAY_FREE(&events);
}

RUN_TESTS(T(speed_is_weighted_by_busy_time_and_utility_by_all_time),
          T(a_halted_cpu_has_no_utility_and_no_speed), T(a_cpu_that_polls_shows_no_halts),
          T(the_residency_of_a_long_sleep_comes_with_its_whole_weight),
          T(a_package_has_the_mean_of_its_dies), T(no_share_passes_the_whole),
          T(a_fall_or_a_jump_costs_only_its_own_time))
