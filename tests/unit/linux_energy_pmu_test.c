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
static void start(void)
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
    fake_write(&machine, "1", "sys/devices/system/cpu/cpu1/topology/physical_package_id");
    lone_prepare(&lone, &machine, 2);
    ARRAY_EACH (time, &lone.context.after) {
        *ARRAY_PUSH(&lone.context.before) = *time;
        time->busy_ns = NS_PER_S;
    }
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
    start();
    assert_in_range(next_watts(), 18, 22);
    missed_s = 60;
    assert_true(next_watts() <= 22); /* unknown, but for a rest of the last reading */
    lone.context.origin_hrtime_ns -= 60 * NS_PER_S;
    concluded_ns += 60 * NS_PER_S;
    assert_in_range(next_watts(), 18, 22);
    finish();
}

TEST(a_package_that_is_offline_leaves_the_machine_unknown)
{
    start();
    fake_write(&machine, "0", PMU "cpumask");
    lone.context.after.count = 1;
    assert_int_equal(next_watts(), -1);
    assert_int_equal(next_watts(), -1);
    assert_int_equal(lone.batch.events.count, 1);
    fake_write(&machine, "0-1", PMU "cpumask");
    lone.context.after.count = 2;
    assert_int_equal(next_watts(), -1);
    assert_in_range(next_watts(), 18, 22);
    finish();
}

RUN_TESTS(T(counting_starts_afresh_after_a_suspension),
          T(a_package_that_is_offline_leaves_the_machine_unknown))
