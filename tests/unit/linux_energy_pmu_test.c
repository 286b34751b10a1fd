/* The energy collector on a PMU of two packages whose counters are the kernel's clocks, through
 * events that an end-to-end test cannot cause. */
#include "decode/gauge.h"
#include "sources/linux/power/energy.h"
#include "tests/support/check.h"
#include "tests/support/lone_collector.h"

#include <sched.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define PMU "sys/bus/event_source/devices/power/"
#define TOPOLOGY "sys/devices/system/cpu/cpu%d/topology/"

static struct fake_machine machine;
static struct lone_collector lone;
static int64_t missed_s, concluded_ns;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    now->tv_sec += clock == CLOCK_BOOTTIME ? missed_s : 0;
    return result;
}

/* Each draws 10 W, and is busy, so that it is read at every refresh. */
static void create(void)
{
    cpu_set_t own;
    if (geteuid() != 0 || sched_getaffinity(0, sizeof own, &own) != 0 || !CPU_ISSET(0, &own) ||
        !CPU_ISSET(1, &own)) {
        print_message("counting needs root, and CPUs 0 and 1\n");
        skip();
    }
    missed_s = concluded_ns = 0;
    fake_create(&machine);
    fake_write(&machine, "1", PMU "type");
    fake_write(&machine, "0-1", PMU "cpumask");
    fake_write(&machine, "config:0-7", PMU "format/event");
    fake_write(&machine, "event=0x00", PMU "events/energy-pkg");
    fake_write(&machine, "1e-8", PMU "events/energy-pkg.scale");
    fake_write(&machine, "0", TOPOLOGY "physical_package_id", 0);
    fake_write(&machine, "1", TOPOLOGY "physical_package_id", 1);
    lone_prepare(&lone, &machine, 2);
    ARRAY_EACH (time, &lone.context.after) {
        *ARRAY_PUSH(&lone.context.before) = *time;
        time->busy_ns = NS_PER_S;
    }
}

static void start(void)
{
    lone_open(&lone, &energy_collector);
    assert_non_null(lone.state);
}

static void finish(void)
{
    lone_close(&lone);
    ARRAY_FREE(&lone.context.before);
    fake_destroy(&machine);
}

/* The machine's over the next span, or -1. */
static int64_t next_watts(void)
{
    int64_t watts = -1;
    uv_sleep(50);
    struct span span = {concluded_ns, collector_now_ns(&lone.context)};
    concluded_ns = span.to_ns;
    lone.batch.events.count = 0;
    energy_collector.conclude(lone.state, span, span.to_ns, &lone.batch);
    ARRAY_EACH (event, &lone.batch.events)
        if (event->gauge.gauge == GAUGE_WATTS)
            watts = (event->gauge.steps + 500) / 1000;
    return watts;
}

TEST(counting_starts_afresh_after_a_suspension)
{
    create();
    start();
    assert_in_range(next_watts(), 18, 22);
    missed_s = 60;
    assert_true(next_watts() <= 22); /* unknown, but for a rest of the last reading */
    lone.context.origin_hrtime_ns -= 60 * NS_PER_S;
    concluded_ns += 60 * NS_PER_S;
    assert_in_range(next_watts(), 18, 22);
    finish();
}

static void set_online(size_t count)
{
    fake_write(&machine, count == 2 ? "0-1" : "0", PMU "cpumask");
    lone.context.after.count = count;
    if (count == 2)
        energy_collector.reattach(lone.state, 1);
}

TEST(a_package_that_is_offline_leaves_the_machine_unknown)
{
    create();
    start();
    set_online(1);
    assert_int_equal(next_watts(), -1);
    assert_int_equal(next_watts(), -1);
    assert_int_equal(lone.batch.events.count, 1);
    set_online(2);
    assert_int_equal(next_watts(), -1);
    assert_in_range(next_watts(), 18, 22);
    finish();
}

TEST(a_package_that_was_offline_at_the_start_joins_the_machine)
{
    create();
    set_online(1);
    start();
    assert_in_range(next_watts(), 9, 11);
    set_online(2);
    assert_int_equal(next_watts(), -1);
    assert_in_range(next_watts(), 18, 22);
    assert_string_equal(lone_told(&lone, FACT_ZONE), "package-0 package-1 ");
    finish();
}

/* The PMU of Intel's newer processors may name every CPU. */
TEST(two_cpus_of_a_package_count_twice_only_as_dies)
{
    for (int dies = 1; dies <= 2; dies++) {
        create();
        fake_write(&machine, "0", TOPOLOGY "physical_package_id", 1);
        fake_write(&machine, "0", TOPOLOGY "die_id", 0);
        fake_write(&machine, dies == 2 ? "1" : "0", TOPOLOGY "die_id", 1);
        start();
        assert_in_range(next_watts(), 9 * dies, 11 * dies);
        assert_string_equal(lone_told(&lone, FACT_ZONE),
                            dies == 2 ? "package-0-die-0 package-0-die-1 " : "package-0 ");
        finish();
    }
}

RUN_TESTS(T(counting_starts_afresh_after_a_suspension),
          T(a_package_that_is_offline_leaves_the_machine_unknown),
          T(a_package_that_was_offline_at_the_start_joins_the_machine),
          T(two_cpus_of_a_package_count_twice_only_as_dies))
