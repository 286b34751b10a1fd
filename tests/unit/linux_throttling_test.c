/* Thermal throttling on a fake /sys. A core has two neighbouring CPUs. */
#include "decode/gauge.h"
#include "sources/linux/power/throttling.h"
#include "tests/support/check.h"
#include "tests/support/lone_collector.h"

#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CPU "sys/devices/system/cpu/cpu"

enum { MOST_CPUS = 144 };

static struct fake_machine machine;
static struct lone_collector lone;
static int64_t concluded_ns;
static unsigned reads;

/* In place of the C library's, to count them. */
ssize_t pread(int file, void *out, size_t size,
              off_t offset) /* NOLINT(readability-inconsistent-declaration-parameter-name) */
{
    reads++;
    return syscall(SYS_pread64, file, out, size, offset);
}

static void write_figures(unsigned cpu, const char *level, const char *count, const char *time_ms)
{
    fake_write(&machine, count, CPU "%u/thermal_throttle/%s_throttle_count", cpu, level);
    fake_write(&machine, time_ms, CPU "%u/thermal_throttle/%s_throttle_total_time_ms", cpu, level);
}

static void write_siblings(unsigned cpu, const char *level, unsigned first, unsigned count)
{
    char text[32];
    snprintf(text, sizeof text, "%u-%u", first, first + count - 1);
    fake_write(&machine, text, CPU "%u/topology/%s_siblings_list", cpu, level);
}

/* It has two packages, and has been throttled before. */
static void start(unsigned cpu_count)
{
    fake_create(&machine);
    for (unsigned cpu = 0; cpu < cpu_count; cpu++) {
        write_siblings(cpu, "thread", cpu - cpu % 2, 2);
        write_siblings(cpu, "core", cpu - cpu % (cpu_count / 2), cpu_count / 2);
        write_figures(cpu, "core", "10", "100");
        write_figures(cpu, "package", "50", "500");
    }
    lone_prepare(&lone, &machine, cpu_count);
    lone_open(&lone, &throttling_collector);
    concluded_ns = 0;
}

static void destroy(void)
{
    lone_close(&lone);
    fake_destroy(&machine);
}

/* A letter for each CPU: # if it was throttled, a dot if not, and ? if that is unknown. */
static const char *conclude_second(int64_t watermark_ns)
{
    static char marks[MOST_CPUS + 1];
    size_t count = (size_t)lone.context.after.items[lone.context.after.count - 1].cpu + 1;
    memset(marks, '?', count);
    marks[count] = '\0';
    batch_clear(&lone.batch);
    concluded_ns += NS_PER_S;
    throttling_collector.conclude(lone.state, (struct span){concluded_ns - NS_PER_S, concluded_ns},
                                  watermark_ns, &lone.batch);
    ARRAY_EACH (event, &lone.batch.events) {
        double percent = gauge_in_unit(gauge_row(event->gauge.gauge), event->gauge.steps);
        assert_true(percent == 0 || percent == 100);
        marks[event->cpu] = percent > 0 ? '#' : '.';
    }
    return marks;
}

static const char *refresh(void)
{
    return conclude_second(concluded_ns + NS_PER_S);
}

TEST(a_core_and_a_package_mark_their_own_cpus)
{
    start(8);
    assert_string_equal(refresh(), "........");
    write_figures(2, "core", "13", "104");
    assert_string_equal(refresh(), "..##....");
    write_figures(4, "package", "51", "500");
    assert_string_equal(refresh(), "....####");
    assert_string_equal(refresh(), "........");
    write_figures(0, "core", "11", "100");
    assert_string_equal(conclude_second(6 * NS_PER_S), "##......");
    assert_string_equal(refresh(), "##......");
    assert_string_equal(refresh(), "........");
    destroy();
}

TEST(the_end_of_a_long_episode_makes_up_for_its_middle)
{
    start(4);
    write_figures(0, "core", "11", "100");
    assert_string_equal(refresh(), "##..");
    for (int second = 0; second < 3; second++)
        refresh();
    write_figures(0, "core", "11", "4600");
    write_figures(2, "package", "50", "90000"); /* it began before the capture */
    assert_string_equal(refresh(), "####");
    assert_int_equal(lone.batch.events.items[0].gauge.weight_ns, 4 * NS_PER_S);
    assert_int_equal(lone.batch.events.items[2].gauge.weight_ns, 5 * NS_PER_S);
    assert_string_equal(refresh(), "....");
    assert_int_equal(lone.batch.events.items[0].gauge.weight_ns, NS_PER_S);

    write_figures(0, "package", "51", "500");
    for (int second = 0; second < 3; second++)
        refresh();
    write_figures(0, "package", "60", "3500"); /* short ones follow it at once */
    assert_string_equal(refresh(), "##..");
    assert_int_equal(lone.batch.events.items[0].gauge.weight_ns, 3 * NS_PER_S);
    destroy();
}

TEST(a_cpu_leaves_and_returns)
{
    start(4);
    write_figures(1, "package", "70", "900"); /* its own copy differs */
    fake_remove(&machine, CPU "0");
    write_siblings(1, "thread", 1, 1);
    write_siblings(1, "core", 1, 1);
    ARRAY_REMOVE(&lone.context.after, 0, 1);
    assert_int_equal(refresh()[0], '?');
    assert_string_equal(refresh(), "?...");
    write_figures(1, "core", "11", "101");
    assert_string_equal(refresh(), "?#..");

    write_figures(0, "core", "10", "100");
    write_figures(0, "package", "50", "500");
    write_siblings(1, "thread", 0, 2);
    write_siblings(1, "core", 0, 2);
    ARRAY_INSERT(&lone.context.after, 0)->cpu = 0;
    refresh();
    assert_string_equal(refresh(), "....");
    write_figures(0, "package", "51", "501");
    assert_string_equal(refresh(), "##..");
    destroy();
}

/* As after a suspension, when the old descriptor fails. */
TEST(a_file_that_was_replaced_is_opened_again)
{
    start(4);
    write_figures(2, "core", "", "");
    fake_remove(&machine, CPU "2/thermal_throttle");
    write_figures(2, "core", "11", "100");
    assert_string_equal(refresh(), "..##");
    write_figures(2, "core", "rubbish", "");
    assert_string_equal(refresh(), "..??");
    destroy();
}

static int free_descriptor(void)
{
    int file = dup(0);
    close(file);
    return file;
}

TEST(a_server_s_cores_take_turns)
{
    int first_free = free_descriptor();
    start(MOST_CPUS);
    reads = 0;
    assert_lacks(refresh(), "#");
    assert_in_range(reads, 1, 12);
    assert_in_range(free_descriptor() - first_free, 1, 36);

    write_figures(0, "package", "51", "501");
    write_figures(60, "core", "11", "101");
    write_figures(100, "core", "11", "101");
    assert_int_equal(strspn(refresh(), "#"), MOST_CPUS / 2);
    unsigned marked[2] = {0};
    for (int second = 0; second < 10; second++) {
        const char *marks = refresh();
        marked[0] += marks[60] == '#';
        marked[1] += marks[100] == '#';
    }
    assert_true(marked[0] == 0 && marked[1] == 1);

    write_figures(100, "core", "12", "102");
    assert_int_equal(refresh()[101], '#');
    write_figures(142, "core", "11", "101");
    throttling_collector.stop(lone.state);
    assert_int_equal(refresh()[143], '#');
    destroy();
}

TEST(without_the_files_it_does_not_run)
{
    fake_create(&machine);
    lone_prepare(&lone, &machine, 2);
    lone_open(&lone, &throttling_collector);
    assert_null(lone.state);
    destroy();
}

RUN_TESTS(T(a_core_and_a_package_mark_their_own_cpus),
          T(the_end_of_a_long_episode_makes_up_for_its_middle), T(a_cpu_leaves_and_returns),
          T(a_file_that_was_replaced_is_opened_again), T(a_server_s_cores_take_turns),
          T(without_the_files_it_does_not_run))
