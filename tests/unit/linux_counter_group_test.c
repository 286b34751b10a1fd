/* Counter groups of the running kernel: its own TSC, and made-up PMUs whose counters are the
 * software clock at some scale. */
#include "sources/linux/power/counter_group.h"
#include "sources/linux/tracefs.h"
#include "sources/live/live.h"
#include "tests/support/check.h"
#include "tests/support/fake_machine.h"
#include "views/model/gauges/values.h"

#include <dirent.h>
#include <fcntl.h>
#include <math.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define PMU "sys/bus/event_source/devices/%s"
#define STAT(rest) "cpu 0 0 0 0 0 0 0 0\n" rest

/* A shorter sleep may be over before the thread has left its CPU, and then logs nothing. */
enum { NAP_MS = 50 };

static cpu_set_t allowed_cpus;

static void pin(unsigned cpu)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

/* Returns the tracepoint's id. */
static unsigned need_tracepoint(enum tracepoint tracepoint)
{
    struct tracepoint_format format = {0};
    int root = open("/", O_RDONLY), tracefs = tracefs_open(root);
    int error = tracefs < 0 ? tracefs : tracefs_read_format(tracefs, tracepoint, &format);
    close(tracefs);
    close(root);
    if (CPU_COUNT(&allowed_cpus) == 0)
        sched_getaffinity(0, sizeof allowed_cpus, &allowed_cpus);
    if (error || !CPU_ISSET(0, &allowed_cpus) || !CPU_ISSET(1, &allowed_cpus)) {
        print_message("this needs root, tracepoints, and CPUs 0 and 1\n");
        skip();
    }
    pin(0);
    return format.id;
}

/* A busy machine may never idle, so here the samples are those of this thread's own sleeps. */
static struct counter_group *open_on_own_sleeps(const struct pmu_counter *counter)
{
    char filter[64];
    int error;
    snprintf(filter, sizeof filter, "prev_pid == %d", gettid());
    struct group_plan plan = {need_tracepoint(TRACEPOINT_SWITCH), filter,
                              .ring_bytes = (size_t)sysconf(_SC_PAGESIZE)};
    struct counter_group *group = counter_group_open(&plan, 0, counter, 1, &error);
    assert_int_equal(error, 0);
    return group;
}

#ifdef __x86_64__
TEST(the_real_tsc_in_samples_agrees_with_the_clock)
{
    struct pmu_counter tsc;
    struct group_reading first, last;
    int root = open("/", O_RDONLY);
    bool has_tsc = pmu_counter_find(root, "msr", "tsc", &tsc);
    close(root);
    if (!has_tsc) {
        print_message("this needs the msr PMU\n");
        skip();
    }
    struct counter_group *group = open_on_own_sleeps(&tsc);
    uint64_t start_ns = uv_hrtime(), start_ticks = __builtin_ia32_rdtsc();
    uv_sleep(NAP_MS);
    assert_true(counter_group_take(group, &first));
    uv_sleep(400);
    uv_sleep(NAP_MS);
    assert_true(counter_group_take(group, &last));
    double rate = (double)(__builtin_ia32_rdtsc() - start_ticks) / (double)(uv_hrtime() - start_ns);
    assert_in_range(first.hrtime_ns, start_ns, last.hrtime_ns);
    assert_in_range(last.hrtime_ns, start_ns + 400 * NS_PER_MS, uv_hrtime());
    assert_float_equal((double)(last.counts[0] - first.counts[0]) /
                           (double)(last.hrtime_ns - first.hrtime_ns) / rate,
                       1, 0.02);
    counter_group_close(group);
}
#else
TEST(the_real_tsc_in_samples_agrees_with_the_clock)
{
    print_message("only x86 has a TSC\n");
    skip();
}
#endif

TEST(a_full_ring_rests_until_it_is_taken)
{
    struct group_reading early, late;
    struct counter_group *group = open_on_own_sleeps(&(struct pmu_counter){.type = 1});
    for (long i = 0; i < sysconf(_SC_PAGESIZE) / 16; i++)
        usleep(100);
    int64_t full_ns = (int64_t)uv_hrtime();
    uv_sleep(NAP_MS);
    assert_true(counter_group_take(group, &early));
    assert_true(counter_group_was_full(group));
    assert_true(early.hrtime_ns < full_ns);
    uv_sleep(NAP_MS); /* its sample follows the record of the loss */
    assert_true(counter_group_take(group, &late));
    assert_false(counter_group_was_full(group));
    assert_true(late.hrtime_ns > full_ns && late.counts[0] > early.counts[0]);
    counter_group_close(group);
}

static void add_counter(struct fake_machine *machine, const char *pmu, const char *name,
                        const char *scale)
{
    fake_write(machine, "1", PMU "/type", pmu);
    fake_write(machine, "config:0-63", PMU "/format/event", pmu);
    fake_write(machine, scale ? "event=0x00" : "event=0x09", PMU "/events/%s", pmu, name);
    if (scale)
        fake_write(machine, scale, PMU "/events/%s.scale", pmu, name);
}

static void add_place(struct fake_machine *machine, unsigned cpu, const char *threads,
                      const char *package)
{
    fake_write(machine, threads, CPU_FOLDER "/cpu%u/topology/thread_siblings_list", cpu);
    fake_write(machine, package, CPU_FOLDER "/cpu%u/topology/physical_package_id", cpu);
}

/* The tracepoints are the real ones, which are mounted out of sight when their folder is empty. */
static void create_bare(struct fake_machine *machine)
{
    need_tracepoint(TRACEPOINT_CPU_IDLE);
    fake_create(machine);
    fake_write(machine, "", "sys/kernel/tracing/empty");
    fake_write(machine, "0-1", CPU_FOLDER "/present");
    fake_write(machine, STAT("cpu0 0 0 0 0 0 0 0 0\ncpu1 0 0 0 0 0 0 0 0"), "proc/stat");
    add_place(machine, 0, "0", "0");
    add_place(machine, 1, "1", "1");
    add_counter(machine, "msr", "tsc", "2");
}

/* Each CPU is a package, and busy half of the time at 3,000 MHz. */
static void create_intel(struct fake_machine *machine)
{
    create_bare(machine);
    add_counter(machine, "msr", "aperf", "1.5");
    add_counter(machine, "msr", "mperf", "1");
    add_counter(machine, "cstate_core", "c1-residency", "0.2");
    add_counter(machine, "cstate_core", "c7-residency", "0.8");
    add_counter(machine, "cstate_pkg", "c2-residency", "0.5");
    add_counter(machine, "cstate_pkg", "c10-residency", NULL);
    fake_write(machine, "0-1", PMU "/cpumask", "cstate_core");
    fake_write(machine, "0-1", PMU "/cpumask", "cstate_pkg");
}

static void refresh_for(struct fake_machine *machine, int64_t length_ms)
{
    int64_t end_ns = live_now_ns(machine->source) + length_ms * NS_PER_MS;
    while (machine->model->span.to_ns < end_ns)
        fake_refresh(machine);
}

static double value_since(struct fake_machine *machine, int64_t from_ns, enum gauge gauge,
                          unsigned id)
{
    struct span span = {from_ns, machine->model->span.to_ns};
    return gauge_value(model_figures(machine->model, span), gauge_row(gauge), id);
}

static void assert_near(double value, double expected)
{
    if (!(fabs(value - expected) <= expected / 20))
        fail_msg("%g is not near %g", value, expected);
}

static const char *note(const struct fake_machine *machine, enum note_topic topic)
{
    const char *text = fact_note(&machine->model->facts, topic);
    return text ? text : "";
}

static size_t count_descriptors(void)
{
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

TEST(two_packages_give_their_known_rates)
{
    struct fake_machine machine;
    create_intel(&machine);
    fake_write(&machine, "1000000", CPU_FOLDER "/cpu1/cpufreq/base_frequency");
    fake_start(&machine, COLLECT_IDLE | COLLECT_POWER);
    refresh_for(&machine, 400);
    machine.source->operations->stop(machine.source);
    for (unsigned id = 0; id < 2; id++) {
        assert_near(value_since(&machine, 0, GAUGE_DELIVERED_MHZ, id), 3000);
        assert_near(value_since(&machine, 0, GAUGE_DELIVERED, id), id ? 300 : 150);
        assert_near(value_since(&machine, 0, GAUGE_UTILITY, id), id ? 150 : 75);
        assert_near(value_since(&machine, 0, GAUGE_CORE_C1, id), 10);
        assert_near(value_since(&machine, 0, GAUGE_CORE_C7, id), 40);
        assert_near(value_since(&machine, 0, GAUGE_PACKAGE_C2, id), 25);
        assert_near(value_since(&machine, 0, GAUGE_PACKAGE_C10, id), 0);
        assert_true(isnan(value_since(&machine, 0, GAUGE_CORE_C6, id)));
    }
    assert_string_equal(note(&machine, NOTE_NO_RESIDENCY), "");
    assert_string_equal(note(&machine, NOTE_NO_DELIVERED), "");
    fake_destroy(&machine);
}

TEST(a_package_of_two_dies_has_another_pmu)
{
    struct fake_machine machine;
    create_bare(&machine);
    add_place(&machine, 1, "1", "0");
    fake_write(&machine, "0", CPU_FOLDER "/cpu0/topology/die_id");
    fake_write(&machine, "1", CPU_FOLDER "/cpu1/topology/die_id");
    add_counter(&machine, "cstate_die", "c6-residency", "0.5");
    fake_write(&machine, "0-1", PMU "/cpumask", "cstate_die");
    fake_start(&machine, COLLECT_IDLE | COLLECT_POWER);
    refresh_for(&machine, 200);
    machine.source->operations->stop(machine.source);
    assert_near(value_since(&machine, 0, GAUGE_PACKAGE_C6, 0), 25);
    fake_destroy(&machine);
}

static void spin(void *is_done)
{
    pin(1);
    while (!*(atomic_bool *)is_done)
        continue;
}

TEST(a_cpu_that_never_idles_is_read)
{
    struct fake_machine machine;
    char path[512];
    atomic_bool is_done = false;
    uv_thread_t spinner;
    create_intel(&machine);
    snprintf(path, sizeof path, "%s/proc/stat", machine.root);
    assert_int_equal(unlink(path) | symlink("/proc/stat", path), 0);
    assert_int_equal(uv_thread_create(&spinner, spin, &is_done), 0);
    fake_start(&machine, COLLECT_IDLE | COLLECT_POWER);
    refresh_for(&machine, 200);
    int64_t from_ns = machine.model->span.to_ns;
    for (int i = 0; i < 100 && isnan(value_since(&machine, from_ns, GAUGE_CORE_C7, 1) +
                                     value_since(&machine, from_ns, GAUGE_DELIVERED_MHZ, 1));
         i++)
        refresh_for(&machine, 200);
    is_done = true;
    uv_thread_join(&spinner);
    assert_near(value_since(&machine, from_ns, GAUGE_CORE_C7, 1), 40);
    assert_near(value_since(&machine, from_ns, GAUGE_DELIVERED_MHZ, 1), 3000);
    fake_destroy(&machine);
}

TEST(a_core_outlives_the_cpu_that_read_it)
{
    struct fake_machine machine;
    create_intel(&machine);
    for (unsigned cpu = 0; cpu < 2; cpu++)
        add_place(&machine, cpu, "0-1", "0");
    fake_write(&machine, "0", PMU "/cpumask", "cstate_core");
    fake_write(&machine, "0", PMU "/cpumask", "cstate_pkg");
    fake_start(&machine, COLLECT_IDLE | COLLECT_POWER);
    fake_refresh(&machine);
    fake_write(&machine, STAT("cpu1 0 0 0 0 0 0 0 0"), "proc/stat");
    add_place(&machine, 1, "1", "0");
    fake_write(&machine, "1", PMU "/cpumask", "cstate_core");
    fake_write(&machine, "1", PMU "/cpumask", "cstate_pkg");
    refresh_for(&machine, 100);
    int64_t from_ns = machine.model->span.to_ns;
    refresh_for(&machine, 200);
    machine.source->operations->stop(machine.source);
    assert_near(value_since(&machine, from_ns, GAUGE_CORE_C7, 0), 40);
    assert_near(value_since(&machine, from_ns, GAUGE_PACKAGE_C2, 0), 25);
    assert_true(isnan(value_since(&machine, from_ns, GAUGE_CORE_C7, 1)));
    assert_true(isnan(value_since(&machine, from_ns, GAUGE_DELIVERED_MHZ, 0)));
    fake_destroy(&machine);
}

static size_t count_taken_descriptors(unsigned collect)
{
    struct fake_machine machine;
    create_bare(&machine);
    fake_start(&machine, collect);
    size_t count = count_descriptors();
    fake_destroy(&machine);
    return count;
}

TEST(the_tsc_alone_opens_nothing)
{
    size_t without = count_taken_descriptors(COLLECT_IDLE);
    assert_int_equal(count_taken_descriptors(COLLECT_IDLE | COLLECT_POWER), without);
}

static void check_notes(struct fake_machine *machine, const char *residency, const char *delivered)
{
    fake_start(machine, COLLECT_IDLE | COLLECT_POWER);
    machine->source->operations->stop(machine->source);
    assert_contains(note(machine, NOTE_NO_RESIDENCY), residency);
    assert_contains(note(machine, NOTE_NO_DELIVERED), delivered);
    fake_destroy(machine);
}

TEST(what_is_missing_has_its_cause)
{
    static const char *const machines[][3] = {
        {"vendor_id : GenuineIntel\nflags : fpu hypervisor", "virtual machine", "virtual machine"},
        {"vendor_id : GenuineIntel\nflags : aperfmperf", "modprobe intel_cstate", "This kernel"},
        {"vendor_id : AuthenticAMD\nflags : fpu", "AMD", "This processor"},
        {"Features : fp asimd", "only for Intel", "This processor"},
    };
    struct fake_machine machine;
    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        create_bare(&machine);
        fake_write(&machine, machines[i][0], "proc/cpuinfo");
        check_notes(&machine, machines[i][1], machines[i][2]);
    }
    create_intel(&machine);
    fake_write(&machine, "", "sys/kernel/tracing/events/empty");
    check_notes(&machine, "tracepoints", "tracepoints");
    create_intel(&machine);
    fake_write(&machine, "event=0x7777", PMU "/events/c7-residency", "cstate_core");
    fake_write(&machine, "event=0x7777", PMU "/events/mperf", "msr");
    check_notes(&machine, "will not read the cstate_core", "will not read the msr");
}

TEST(a_description_is_understood_or_refused)
{
    static const char *const refused[] = {"",         "event=",  "event=0x100",
                                          "event=1x", "other=1", "wide=1"};
    struct fake_machine machine;
    struct pmu_counter counter;
    create_bare(&machine);
    int root = open(machine.root, O_RDONLY);
    add_counter(&machine, "power", "one", "2.3283064365386962890625e-10");
    fake_write(&machine, "config:0-7", PMU "/format/event", "power");
    fake_write(&machine, "config:18", PMU "/format/edge", "power");
    fake_write(&machine, "config1:0-7", PMU "/format/wide", "power");
    fake_write(&machine, "event=0x05,edge", PMU "/events/one", "power");
    assert_true(pmu_counter_find(root, "power", "one", &counter));
    assert_int_equal(counter.config, 0x40005);
    assert_true(counter.scale == 0x1p-32);
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        fake_write(&machine, refused[i], PMU "/events/one", "power");
        assert_false(pmu_counter_find(root, "power", "one", &counter));
    }
    close(root);
    fake_start(&machine, COLLECT_IDLE);
    fake_destroy(&machine);
}

RUN_TESTS(T(the_real_tsc_in_samples_agrees_with_the_clock), T(a_full_ring_rests_until_it_is_taken),
          T(two_packages_give_their_known_rates), T(a_package_of_two_dies_has_another_pmu),
          T(a_cpu_that_never_idles_is_read), T(a_core_outlives_the_cpu_that_read_it),
          T(the_tsc_alone_opens_nothing), T(what_is_missing_has_its_cause),
          T(a_description_is_understood_or_refused))
