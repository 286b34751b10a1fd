/* The energy collector on a fake powercap class, with a clock and a scheduler that the test sets.
 */
#include "decode/gauge.h"
#include "decode/support/text.h"
#include "sources/linux/power/energy.h"
#include "tests/support/check.h"
#include "tests/support/lone_collector.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define POWERCAP "sys/class/powercap/"
#define PACKAGE "intel-rapl:0"
#define RANGE_UJ INT64_C(262143328850)
#define JOULE INT64_C(1000000)

enum { CPUS = 4 }; /* the last two are the second package */

static struct fake_machine machine;
static struct lone_collector lone;
static struct world {
    int64_t now_ns, missed_ns, concluded_ns;
    int cpu, moves;
    cpu_set_t mask;
    int clock_calls_until_stall;
    void (*stall)(void);
} world;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    if (world.stall && world.clock_calls_until_stall-- == 0)
        world.stall();
    int64_t now_ns = world.now_ns + (clock == CLOCK_BOOTTIME ? world.missed_ns : 0);
    *now = (struct timespec){now_ns / NS_PER_S, now_ns % NS_PER_S};
    return 0;
}

int sched_getcpu(void)
{
    return world.cpu;
}

/* As the kernel does, it leaves out the CPUs that are offline. */
int sched_getaffinity(pid_t thread, size_t size, cpu_set_t *mask)
{
    (void)thread;
    CPU_ZERO_S(size, mask);
    for (size_t cpu = 0; cpu < CPUS; cpu++)
        if (CPU_ISSET(cpu, &world.mask))
            CPU_SET_S(cpu, size, mask);
    return 0;
}

int sched_setaffinity(pid_t thread, size_t size, const cpu_set_t *mask)
{
    assert_int_equal(thread, 0);
    memcpy(&world.mask, mask, MIN(size, sizeof world.mask));
    world.moves += !CPU_ISSET((size_t)world.cpu, &world.mask);
    while (!CPU_ISSET((size_t)world.cpu, &world.mask))
        world.cpu = (world.cpu + 1) % CPUS;
    return 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static void set_energy(const char *folder, int64_t energy_uj)
{
    char text[32];
    snprintf(text, sizeof text, "%" PRId64, energy_uj);
    fake_write(&machine, text, POWERCAP "%s/energy_uj", folder);
}

static void add_zone(const char *folder, const char *name)
{
    fake_write(&machine, name, POWERCAP "%s/name", folder);
    fake_write(&machine, "262143328850", POWERCAP "%s/max_energy_range_uj", folder);
    set_energy(folder, 100 * JOULE);
}

static void create(void)
{
    world = (struct world){.now_ns = 1000 * NS_PER_S};
    memset(&world.mask, 0xff, sizeof world.mask);
    fake_create(&machine);
    for (int cpu = 0; cpu < CPUS; cpu++)
        fake_write(&machine, cpu < 2 ? "0" : "1",
                   "sys/devices/system/cpu/cpu%d/topology/physical_package_id", cpu);
    fake_write(&machine, "1", POWERCAP "intel-rapl/enabled");
    add_zone(PACKAGE, "package-0");
    lone_prepare(&lone, &machine, CPUS);
}

static void destroy(void)
{
    lone_close(&lone);
    ARRAY_FREE(&lone.context.before);
    fake_destroy(&machine);
}

/* Each zone's watts and then the machine's, as in "4.2 - =4.2", with "-" for unknown. */
static const char *conclude(int64_t to_ns)
{
    static char text[128];
    char zones[8][16] = {""}, whole[16] = "-";
    unsigned count = 0;
    lone.batch.events.count = 0;
    energy_collector.conclude(lone.state, (struct span){world.concluded_ns, to_ns}, to_ns,
                              &lone.batch);
    world.concluded_ns = to_ns;
    ARRAY_EACH (event, &lone.batch.events) {
        bool is_zone = event->gauge.gauge == GAUGE_ZONE_WATTS;
        snprintf(is_zone ? zones[event->gauge.id] : whole, sizeof whole, "%g",
                 event->gauge.steps / 1e3);
        count = is_zone ? event->gauge.id + 1U : count;
    }
    text[0] = '\0';
    for (unsigned id = 0; id < count; id++)
        text_append(text, sizeof text, "%s ", zones[id][0] ? zones[id] : "-");
    text_append(text, sizeof text, "=%s", whole);
    return text;
}

static const char *after_seconds(int64_t seconds)
{
    world.now_ns += seconds * NS_PER_S;
    return conclude(collector_now_ns(&lone.context));
}

static void keep_busy(unsigned cpu)
{
    ARRAY_EACH (time, &lone.context.after)
        *ARRAY_PUSH(&lone.context.before) = *time;
    lone.context.after.items[cpu].busy_ns += NS_PER_S;
}

TEST(a_laptop_s_zones_come_once_each)
{
    create();
    add_zone("intel-rapl:0:0", "core");
    add_zone("intel-rapl:0:1", "uncore");
    add_zone("intel-rapl:0:2", "dram");
    add_zone("intel-rapl:1", "psys");
    add_zone("intel-rapl-mmio:0", "package-0");
    add_zone("intel-rapl-mmio:0:0", "dram");
    fake_write(&machine, "soc", POWERCAP "dtpm:0/name"); /* it has no energy */
    lone_open(&lone, &energy_collector);
    assert_string_equal(lone_told(&lone, FACT_ZONE), "package-0 core uncore dram psys ");
    assert_int_equal(lone.context.watts_basis, WATTS_PACKAGES);
    set_energy(PACKAGE, 104200000);
    set_energy("intel-rapl:0:0", 101500000);
    set_energy("intel-rapl:0:2", 100800000);
    set_energy("intel-rapl-mmio:0", 199 * JOULE);
    assert_string_equal(after_seconds(1), "4.2 1.5 0 0.8 =4.2");
    assert_contains(lone_told(&lone, FACT_NOTE), "counter of psys stands still");
    struct bytes text = {0};
    energy_collector.explain(lone.state, &text, false);
    assert_contains((char *)text.items,
                    "powercap, for package-0, core, uncore, dram, psys (silent)");
    ARRAY_FREE(&text);
    destroy();
}

static void add_dies(void)
{
    add_zone(PACKAGE, "package-0-die-0");
    add_zone("intel-rapl:0:0", "core");
    add_zone("intel-rapl:2", "package-0-die-1");
    add_zone("intel-rapl:2:0", "core");
}

TEST(several_packages_or_dies_name_their_parts)
{
    create();
    add_dies();
    add_zone("intel-rapl:3", "psys");
    add_zone("intel-rapl:10", "psys-1");
    lone_open(&lone, &energy_collector);
    assert_string_equal(lone_told(&lone, FACT_ZONE),
                        "package-0-die-0 package-0-die-0/core package-0-die-1 "
                        "package-0-die-1/core psys ");
    destroy();
}

TEST(amd_has_only_whole_packages)
{
    create();
    add_dies();
    fake_write(&machine, "vendor_id\t: AuthenticAMD", "proc/cpuinfo");
    lone_open(&lone, &energy_collector);
    assert_string_equal(lone_told(&lone, FACT_ZONE), "package-0 ");
    destroy();
}

TEST(a_wrap_is_followed_and_a_reset_is_not)
{
    create();
    set_energy(PACKAGE, RANGE_UJ - 3 * JOULE);
    lone_open(&lone, &energy_collector);
    set_energy(PACKAGE, 2 * JOULE);
    assert_string_equal(after_seconds(1), "5 =5");
    set_energy(PACKAGE, RANGE_UJ - 2000 * JOULE);
    assert_string_equal(after_seconds(1), "=-");
    set_energy(PACKAGE, 1 * JOULE);
    assert_string_equal(after_seconds(1), "=-");
    set_energy(PACKAGE, 8 * JOULE);
    assert_string_equal(after_seconds(1), "7 =7");
    destroy();
}

TEST(a_gap_in_which_it_may_have_wrapped_unseen_is_unknown)
{
    create();
    lone_open(&lone, &energy_collector);
    set_energy(PACKAGE, 500 * JOULE);
    assert_string_equal(after_seconds(200), "2 =2");
    set_energy(PACKAGE, 900 * JOULE);
    assert_string_equal(after_seconds(300), "=-");
    assert_string_equal(lone_told(&lone, FACT_NOTE), "");
    lone.settings.interval_ns = 300 * NS_PER_S;
    assert_string_equal(after_seconds(300), "=-");
    assert_contains(lone_told(&lone, FACT_NOTE), "unseen in 262 s; use a shorter --interval");
    destroy();
}

TEST(rubbish_is_unknown_and_so_is_the_growth_after_it)
{
    static const char *const texts[] = {"",    "many",         "-5",
                                        "12x", "262143328851", "99999999999999999999999999999"};
    create();
    lone_open(&lone, &energy_collector);
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        fake_write(&machine, texts[i], POWERCAP PACKAGE "/energy_uj");
        assert_string_equal(after_seconds(1), "=-");
        set_energy(PACKAGE, 200 * JOULE);
        assert_string_equal(after_seconds(1), "=-");
        set_energy(PACKAGE, 203 * JOULE);
        assert_string_equal(after_seconds(1), "3 =3");
    }
    destroy();
}

/* Who has it open can read no more. */
static void remove_energy(const char *folder)
{
    char path[512];
    snprintf(path, sizeof path, "%s/" POWERCAP "%s/energy_uj", machine.root, folder);
    assert_int_equal(truncate(path, 0), 0);
    assert_int_equal(unlink(path), 0);
}

TEST(a_package_that_has_gone_leaves_the_machine_unknown_until_it_is_back)
{
    create();
    add_zone("intel-rapl:1", "package-1");
    keep_busy(2);
    lone_open(&lone, &energy_collector);
    remove_energy("intel-rapl:1");
    set_energy(PACKAGE, 101 * JOULE);
    assert_string_equal(after_seconds(1), "1 =-");
    set_energy("intel-rapl:1", 900 * JOULE);
    assert_string_equal(after_seconds(1), "0 =-");
    set_energy(PACKAGE, 103 * JOULE);
    set_energy("intel-rapl:1", 905 * JOULE);
    assert_string_equal(after_seconds(1), "2 5 =7");
    destroy();
}

TEST(a_package_that_was_offline_at_the_start_joins_the_machine)
{
    create();
    keep_busy(2);
    lone.context.after.count = 2;
    lone_open(&lone, &energy_collector);
    lone.context.after.count = CPUS;
    energy_collector.reattach(lone.state, 2);
    set_energy(PACKAGE, 101 * JOULE);
    assert_string_equal(after_seconds(1), "1 =1");
    add_zone("intel-rapl:1", "package-1");
    assert_string_equal(after_seconds(1), "0 =-");
    set_energy(PACKAGE, 103 * JOULE);
    set_energy("intel-rapl:1", 105 * JOULE);
    assert_string_equal(after_seconds(1), "2 5 =7");
    assert_string_equal(lone_told(&lone, FACT_ZONE), "package-0 package-1 ");
    destroy();
}

static void suspend(void)
{
    world.missed_ns += 60 * NS_PER_S;
    set_energy(PACKAGE, 700 * JOULE);
}

/* In the live source's order: it concludes, and only then moves the origin. */
TEST(a_suspension_gives_no_spike_and_thins_nothing)
{
    create();
    lone_open(&lone, &energy_collector);
    suspend();
    assert_string_equal(after_seconds(1), "=-");
    lone.context.origin_hrtime_ns -= 60 * NS_PER_S;
    world.concluded_ns += 60 * NS_PER_S;
    set_energy(PACKAGE, 704 * JOULE);
    assert_string_equal(after_seconds(1), "4 =4");
    assert_int_equal(lone.batch.events.items[0].gauge.weight_ns, NS_PER_S);
    destroy();
}

static void stall(void)
{
    world.now_ns += 9 * NS_PER_S;
    set_energy(PACKAGE, 120 * JOULE);
}

TEST(a_stall_or_a_suspension_at_any_step_of_a_reading_gives_no_spike)
{
    for (int step = 0; step < 2 * 24; step++) {
        create();
        lone_open(&lone, &energy_collector);
        set_energy(PACKAGE, 102 * JOULE);
        world.now_ns += NS_PER_S;
        world.stall = step % 2 ? suspend : stall;
        world.clock_calls_until_stall = step / 2;
        const char *watts = conclude(NS_PER_S);
        if (step % 2 == 0 || strcmp(watts, "=-") != 0)
            assert_string_equal(watts, "2 =2");
        world.stall = NULL;
        destroy();
    }
}

TEST(one_reading_serves_all_spans_before_it_and_the_last_is_at_the_stop)
{
    create();
    lone_open(&lone, &energy_collector);
    assert_null(energy_collector.poll);
    world.now_ns += 2 * NS_PER_S;
    set_energy(PACKAGE, 106 * JOULE);
    assert_string_equal(conclude(NS_PER_S), "3 =3");
    set_energy(PACKAGE, 107 * JOULE);
    assert_string_equal(conclude(2 * NS_PER_S), "3 =3");
    world.now_ns += 50 * NS_PER_MS;
    energy_collector.stop(lone.state);
    set_energy(PACKAGE, 150 * JOULE);
    assert_string_equal(conclude(2040 * NS_PER_MS), "20 =20");
    assert_int_equal(lone.batch.events.items[0].gauge.weight_ns, 50 * NS_PER_MS);
    destroy();
}

TEST(the_thread_goes_to_a_sleeping_lead_once_and_keeps_its_mask)
{
    create();
    world.cpu = 3;
    lone_open(&lone, &energy_collector);
    set_energy(PACKAGE, 101 * JOULE);
    assert_string_equal(after_seconds(1), "1 =1");
    after_seconds(1);
    assert_int_equal(world.cpu, 0);
    assert_int_equal(world.moves, 1);
    assert_int_equal(CPU_COUNT(&world.mask), CPU_SETSIZE);

    world.cpu = 1;
    CPU_ZERO(&world.mask);
    CPU_SET(0, &world.mask);
    CPU_SET(1, &world.mask);
    after_seconds(1);
    assert_int_equal(world.cpu, 0);
    assert_int_equal(CPU_COUNT(&world.mask), 2);

    world.cpu = 1;
    keep_busy(0);
    set_energy(PACKAGE, 103 * JOULE);
    assert_string_equal(after_seconds(1), "2 =2");
    assert_int_equal(world.cpu, 1);
    destroy();
}

TEST(a_sleeping_lead_that_is_out_of_reach_is_read_every_ten_seconds)
{
    for (int is_masked = 0; is_masked <= 1; is_masked++) {
        create();
        if (is_masked) {
            CPU_CLR(0, &world.mask);
            world.cpu = 1;
        } else {
            add_zone("intel-rapl:1", "package-1");
        }
        lone_open(&lone, &energy_collector);
        set_energy(PACKAGE, 110 * JOULE);
        set_energy("intel-rapl:1", 130 * JOULE);
        for (int second = 1; second < 10; second++)
            assert_contains(after_seconds(1), "=-");
        assert_string_equal(lone_told(&lone, FACT_NOTE), "");
        assert_string_equal(after_seconds(1), is_masked ? "1 =1" : "0 3 =4");
        assert_contains(lone_told(&lone, FACT_NOTE), "wakes a sleeping CPU every 10 s");
        assert_int_equal(world.moves, 0);
        destroy();
    }
}

TEST(without_counters_one_line_says_why)
{
    struct fault fault = {0};
    create();
    remove_energy(PACKAGE);
    assert_null(energy_collector.open(&lone.context, &fault));
    assert_contains(fault.text, "modprobe rapl");
    fake_write(&machine, "flags\t: fpu hypervisor", "proc/cpuinfo");
    assert_null(energy_collector.open(&lone.context, &fault));
    assert_contains(fault.text, "virtual machine");
    assert_int_equal(lone.context.watts_basis, WATTS_NONE);
    destroy();
}

RUN_TESTS(T(a_laptop_s_zones_come_once_each), T(several_packages_or_dies_name_their_parts),
          T(amd_has_only_whole_packages), T(a_wrap_is_followed_and_a_reset_is_not),
          T(a_gap_in_which_it_may_have_wrapped_unseen_is_unknown),
          T(rubbish_is_unknown_and_so_is_the_growth_after_it),
          T(a_package_that_has_gone_leaves_the_machine_unknown_until_it_is_back),
          T(a_package_that_was_offline_at_the_start_joins_the_machine),
          T(a_suspension_gives_no_spike_and_thins_nothing),
          T(a_stall_or_a_suspension_at_any_step_of_a_reading_gives_no_spike),
          T(one_reading_serves_all_spans_before_it_and_the_last_is_at_the_stop),
          T(the_thread_goes_to_a_sleeping_lead_once_and_keeps_its_mask),
          T(a_sleeping_lead_that_is_out_of_reach_is_read_every_ten_seconds),
          T(without_counters_one_line_says_why))
