/* Batteries in a fake power_supply class, with the files that laptops' drivers give. */
#include "decode/gauge.h"
#include "sources/power/battery.h"
#include "sources/power/battery_system.h"
#include "tests/support/check.h"
#include "tests/support/lone_collector.h"

#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SUPPLIES "sys/class/power_supply/"
#define DRAINING "type=Battery present=1 status=Discharging "
#define LAPTOP DRAINING "power_now=7900000 energy_now=40500000 energy_full=50000000"

static struct fake_machine machine;
static struct lone_collector lone;
static _Atomic int64_t skipped_ns;

/* In place of the C library's, so that a test need not wait for its refreshes. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    int64_t now_ns = now->tv_sec * NS_PER_S + now->tv_nsec + skipped_ns;
    *now = (struct timespec){now_ns / NS_PER_S, now_ns % NS_PER_S};
    return result;
}

/* `files` is like "type=Mains online=1". An underscore in a value stands for a space. */
static void write_supply(const char *name, const char *files)
{
    char file[32], text[32];
    for (int length; sscanf(files, " %31[^=]=%31s%n", file, text, &length) == 2; files += length) {
        for (char *space; (space = strchr(text, '_'));)
            *space = ' ';
        fake_write(&machine, text, SUPPLIES "%s/%s", name, file);
    }
}

static void create(const char *files)
{
    skipped_ns = 0;
    fake_create(&machine);
    write_supply("AC", "type=Mains online=0");
    write_supply("hidpp_battery_0", DRAINING "scope=Device power_now=1000 capacity=5");
    write_supply("ucsi-source-psy-USBC000:001", "type=USB current_now=3000000");
    write_supply("BAT0", files);
    lone_prepare(&lone, &machine, 1);
}

static void destroy(void)
{
    lone_close(&lone);
    fake_destroy(&machine);
}

static const char *read_all(struct os_batteries *batteries)
{
    static char text[128];
    struct battery_readings readings = {0};
    os_batteries_read(batteries, &readings);
    snprintf(text, sizeof text, "%zu batteries", readings.count);
    if (readings.count == 1)
        snprintf(text, sizeof text, "%c %.2f W, %.1f of %.1f Wh, %.0f%%",
                 "-?DCNF"[readings.items->status], fabs(readings.items->watts),
                 fabs(readings.items->energy_wh), fabs(readings.items->full_wh),
                 fabs(readings.items->charge_percent));
    ARRAY_FREE(&readings);
    return text;
}

TEST(each_driver_s_files)
{
    static const char *const cases[][2] = {
        {LAPTOP, "D 7.90 W, 40.5 of 50.0 Wh, 81%"},
        {DRAINING "current_now=500000 voltage_now=12400000 voltage_min_design=11400000 "
                  "charge_now=2000000 charge_full=4000000",
         "D 6.20 W, 22.8 of 45.6 Wh, 50%"},
        /* Without ACPI: signs, the limits of the cells, and no `present`. */
        {"type=Battery scope=System status=Discharging power_now=-4700000 current_now=-390000 "
         "voltage_now=12000000 voltage_min_design=9000000 voltage_max_design=12900000 "
         "charge_now=3000000 charge_full=4000000",
         "D 4.70 W, 36.0 of 48.0 Wh, 75%"},
        {DRAINING "power_now=0 current_now=-250000 voltage_now=8000000 capacity=64",
         "D 2.00 W, nan of nan Wh, 64%"},
        {DRAINING "current_now=65535000 voltage_now=7000000", "D nan W, nan of nan Wh, nan%"},
        {DRAINING "power_now=65535000 energy_now=0 energy_full=0", "D nan W, 0.0 of nan Wh, nan%"},
        {DRAINING "current_now=500000 charge_now=1 charge_full=4", "D nan W, nan of nan Wh, 25%"},
        {"type=Battery status=Not_charging power_now=0", "N 0.00 W, nan of nan Wh, nan%"},
        {"type=Battery status=Charging power_now=30000000", "C 30.00 W, nan of nan Wh, nan%"},
        {"type=Battery status=Full", "F nan W, nan of nan Wh, nan%"},
        {"type=Battery status=Dis power_now=7W energy_now=-5 energy_full=99999999999999999999 "
         "capacity=-1",
         "? nan W, nan of nan Wh, nan%"},
        /* A folder stands in for a file whose read fails, as with ENODEV. */
        {DRAINING "power_now/x=1 energy_now=1000000", "D nan W, 1.0 of nan Wh, nan%"},
        {"type=Battery present=0 status=Unknown", "0 batteries"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        create(cases[i][0]);
        struct os_batteries *batteries = os_batteries_open(lone.context.machine);
        assert_string_equal(read_all(batteries), cases[i][1]);
        os_batteries_close(batteries);
        destroy();
    }
}

TEST(batteries_come_and_go)
{
    create(LAPTOP);
    struct os_batteries *batteries = os_batteries_open(lone.context.machine);
    write_supply("BAT1", LAPTOP);
    assert_string_equal(read_all(batteries), "2 batteries");
    fake_remove(&machine, SUPPLIES "BAT0");
    fake_remove(&machine, SUPPLIES "BAT1");
    assert_string_equal(read_all(batteries), "0 batteries");
    write_supply("BAT0", DRAINING "power_now=1000000");
    assert_contains(read_all(batteries), "D 1.00 W");
    os_batteries_close(batteries);
    destroy();
}

TEST(a_mouse_s_battery_starts_nothing)
{
    create("");
    lone_open(&lone, &battery_collector);
    assert_null(lone.state);
    assert_int_equal(lone.context.watts_basis, WATTS_NONE);
    assert_int_equal(lone.batch.facts.count, 0);
    destroy();
}

static void poll_after(int64_t length_ns)
{
    skipped_ns += length_ns;
    lone.context.refreshed = true;
    battery_collector.poll(lone.state, &lone.batch);
}

/* With polls between refreshes, until it is the newest status. */
static const struct event *await_status(enum battery_status status)
{
    lone.context.refreshed = false;
    for (int tries = 0;; tries++) {
        const struct event *newest = NULL;
        ARRAY_EACH (event, &lone.batch.events)
            newest = event->kind == EVENT_BATTERY ? event : newest;
        if (newest && newest->battery.status == status)
            return newest;
        assert_true(tries < 30000);
        uv_sleep(1);
        battery_collector.poll(lone.state, &lone.batch);
    }
}

/* Negative when it is unknown. */
static double last_watts(enum gauge gauge)
{
    uint32_t steps = GAUGE_UNKNOWN;
    ARRAY_EACH (event, &lone.batch.events)
        steps =
            event->kind == EVENT_GAUGE && event->gauge.gauge == gauge ? event->gauge.steps : steps;
    return gauge_is_known(steps) ? round(10 * gauge_in_unit(gauge_row(gauge), steps)) / 10 : -1;
}

static void start_on_laptop(void)
{
    create(LAPTOP);
    lone_open(&lone, &battery_collector);
    await_status(BATTERY_DISCHARGING);
}

TEST(the_first_reading_holds_from_the_start_and_stands_in_for_the_machine_s_watts)
{
    start_on_laptop();
    const struct event *first = lone.batch.events.items;
    assert_int_equal(first->time_ns, 0);
    assert_int_equal(first->battery.status, BATTERY_DISCHARGING);
    assert_int_equal(first->battery.energy_mwh - 1, 40500);
    assert_int_equal(first->battery.charge_permille - 1, 810);
    assert_int_equal(lone.context.watts_basis, WATTS_BATTERY);
    assert_true(last_watts(GAUGE_BATTERY_WATTS) == 7.9 && last_watts(GAUGE_WATTS) == 7.9);
    destroy();
}

TEST(it_leaves_the_machine_s_watts_to_a_meter)
{
    create(LAPTOP);
    lone.context.watts_basis = WATTS_PACKAGES;
    lone_open(&lone, &battery_collector);
    assert_int_equal(lone.batch.facts.count, 0);
    await_status(BATTERY_DISCHARGING);
    assert_true(last_watts(GAUGE_BATTERY_WATTS) == 7.9 && last_watts(GAUGE_WATTS) < 0);
    destroy();
}

TEST(every_fifth_second_it_follows_a_battery_that_charges_vanishes_and_returns)
{
    start_on_laptop();
    write_supply("BAT0", "status=Charging");
    for (int refresh = 0; refresh < 5; refresh++)
        poll_after(NS_PER_S);
    const struct event *event = await_status(BATTERY_CHARGING);
    assert_true(event->time_ns > 4 * NS_PER_S);
    assert_true(last_watts(GAUGE_WATTS) < 0);

    fake_remove(&machine, SUPPLIES "BAT0");
    poll_after(5 * NS_PER_S);
    event = await_status(BATTERY_ABSENT);
    assert_int_equal(event->battery.energy_mwh + event->battery.charge_permille, 0);

    write_supply("BAT0", LAPTOP);
    poll_after(5 * NS_PER_S);
    lone.context.released_ns = collector_now_ns(&lone.context) + NS_PER_MS;
    assert_int_equal(await_status(BATTERY_DISCHARGING)->time_ns, lone.context.released_ns);
    assert_true(last_watts(GAUGE_WATTS) == 7.9);
    destroy();
}

static size_t count_notes(char last_text[TEXT_LIMIT_BYTES])
{
    size_t count = 0;
    struct event fact;
    for (struct reader facts = bytes_reader(&lone.batch.facts); facts.left > 0;) {
        assert_true(fact_next(&facts, &fact, last_text));
        count += fact.kind == FACT_NOTE;
    }
    return count;
}

static void await_new_reading(const char *files)
{
    write_supply("BAT0", files);
    lone.batch.events.count = 0;
    poll_after(5 * NS_PER_S);
    await_status(BATTERY_DISCHARGING);
}

TEST(the_first_rate_withdraws_the_note_that_there_is_none)
{
    char text[TEXT_LIMIT_BYTES];
    create(DRAINING "power_now=0");
    lone_open(&lone, &battery_collector);
    await_status(BATTERY_DISCHARGING);
    size_t count = count_notes(text);
    assert_contains(text, "no rate");
    await_new_reading("power_now=7000000");
    assert_true(count_notes(text) > count);
    assert_string_equal(text, "");
    lone.batch.facts.count = 0;
    await_new_reading("power_now=0");
    count_notes(text);
    assert_lacks(text, "no rate");
    destroy();
}

TEST(a_suspension_ends_the_reading_and_brings_a_new_one)
{
    start_on_laptop();
    int64_t suspended_ns = collector_now_ns(&lone.context);
    write_supply("BAT0", "power_now=12000000");
    lone.context.origin_hrtime_ns -= NS_PER_S;
    batch_clear(&lone.batch);
    poll_after(0);
    assert_int_equal(lone.batch.events.items->battery.status, BATTERY_UNKNOWN);
    assert_true(lone.batch.events.items->time_ns <= suspended_ns);
    assert_true(await_status(BATTERY_DISCHARGING)->time_ns >= suspended_ns + NS_PER_S);
    assert_true(last_watts(GAUGE_WATTS) == 12);
    destroy();
}

TEST(a_reading_is_not_held_while_the_firmware_hangs)
{
    char path[512];
    start_on_laptop();
    snprintf(path, sizeof path, "%s/" SUPPLIES "BAT0/present", machine.root);
    assert_int_equal(unlink(path) + mkfifo(path, 0600), 0);
    batch_clear(&lone.batch);
    for (int refresh = 0; refresh < 20; refresh++)
        poll_after(NS_PER_S);
    assert_int_equal(lone.batch.events.items->battery.status, BATTERY_UNKNOWN);
    assert_in_range(lone.batch.events.items->time_ns, 5 * NS_PER_S, 8 * NS_PER_S);
    assert_true(last_watts(GAUGE_WATTS) < 0);
    assert_non_null(memmem(lone.batch.facts.items, lone.batch.facts.count, "firmware", 8));

    int pipe = open(path, O_WRONLY);
    assert_int_equal(unlink(path) + close(pipe), 0);
    await_status(BATTERY_DISCHARGING);
    destroy();
}

static void pause_thread(void *semaphore)
{
    uv_sem_wait(semaphore);
}

TEST(the_thread_is_kept_on_the_caller_s_cpu)
{
    cpu_set_t all, here = {0}, kept;
    uv_thread_t thread;
    uv_sem_t semaphore;
    uv_sem_init(&semaphore, 0);
    assert_int_equal(uv_thread_create(&thread, pause_thread, &semaphore), 0);
    sched_getaffinity(0, sizeof all, &all);
    CPU_SET((size_t)sched_getcpu(), &here);
    sched_setaffinity(0, sizeof here, &here);
    os_keep_on_this_cpu(&thread);
    sched_setaffinity(0, sizeof all, &all);
    pthread_getaffinity_np(thread, sizeof kept, &kept);
    uv_sem_post(&semaphore);
    uv_thread_join(&thread);
    uv_sem_destroy(&semaphore);
    assert_true(CPU_EQUAL(&kept, &here));
}

RUN_TESTS(T(each_driver_s_files), T(batteries_come_and_go), T(a_mouse_s_battery_starts_nothing),
          T(the_first_reading_holds_from_the_start_and_stands_in_for_the_machine_s_watts),
          T(it_leaves_the_machine_s_watts_to_a_meter),
          T(every_fifth_second_it_follows_a_battery_that_charges_vanishes_and_returns),
          T(the_first_rate_withdraws_the_note_that_there_is_none),
          T(a_suspension_ends_the_reading_and_brings_a_new_one),
          T(a_reading_is_not_held_while_the_firmware_hangs),
          T(the_thread_is_kept_on_the_caller_s_cpu))
