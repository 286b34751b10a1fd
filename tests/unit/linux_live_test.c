/* The live source on a fake /sys and /proc, and perf records as literal bytes. */
#include "decode/perf/ring.h"
#include "decode/pipeline/pipeline.h"
#include "sources/linux/budget.h"
#include "sources/live/live.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/fake_machine.h"
#include "views/model/idle/idle.h"

#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define CPU "sys/devices/system/cpu"
#define STAT(rest) "cpu 0 0 0 0 0 0 0 0\n" rest

/* CPUs 0 and 4 are the threads of a P core, and 9 is an E core. */
static void create_hybrid(struct fake_machine *machine)
{
    static const unsigned cpus[] = {0, 4, 9};
    fake_create(machine);
    fake_write(machine, "0,4,9", CPU "/present");
    fake_write(machine, "9", "sys/devices/cpu_atom/cpus");
    fake_write(machine, "intel_idle", CPU "/cpuidle/current_driver");
    fake_write(machine, "menu", CPU "/cpuidle/current_governor_ro");
    for (size_t i = 0; i < COUNT_OF(cpus); i++) {
        fake_write(machine, i < 2 ? "0,4" : "9", CPU "/cpu%u/topology/thread_siblings_list",
                   cpus[i]);
        for (unsigned state = 0; state < 2; state++) {
            fake_write(machine, state ? "C6" : "C1", CPU "/cpu%u/cpuidle/state%u/name", cpus[i],
                       state);
            fake_write(machine, "170", CPU "/cpu%u/cpuidle/state%u/latency", cpus[i], state);
            fake_write(machine, "600", CPU "/cpu%u/cpuidle/state%u/residency", cpus[i], state);
            fake_write(machine, "0", CPU "/cpu%u/cpuidle/state%u/usage", cpus[i], state);
            fake_write(machine, "0", CPU "/cpu%u/cpuidle/state%u/time", cpus[i], state);
        }
    }
    fake_write(machine, STAT("cpu0 0 0 0 0 0 0 0 0\ncpu4 0 0 0 0 0 0 0 0\ncpu9 0 0 0 0 0 0 0 0"),
               "proc/stat");
}

TEST(without_tracepoints_the_counters_give_shares)
{
    struct fake_machine machine;
    create_hybrid(&machine);
    fake_start(&machine, COLLECT_IDLE);
    fake_write(&machine, STAT("cpu0 0 0 0 2 0 0 0 0\ncpu4 5 0 0 0 0 0 0 0\ncpu9 0 0 0 900 0 0 0 0"),
               "proc/stat");
    fake_write(&machine, "7", CPU "/cpu0/cpuidle/state1/usage");
    fake_write(&machine, "20000", CPU "/cpu0/cpuidle/state1/time");
    fake_refresh(&machine);
    machine.source->operations->stop(machine.source);
    const char *csv = fake_report(&machine);
    assert_figure(csv, "idle,,basis", "counters");
    assert_figure(csv, "idle,,driver", "intel_idle, menu governor");
    assert_contains(csv, "Shares only");
    assert_figure(csv, "source,,cpu_count", "3");
    assert_figure(csv, "idle,4,class", "P");
    assert_figure(csv, "idle,4,core", "0");
    assert_figure(csv, "idle,9,class", "E");
    assert_figure(csv, "idle,0,states.1.break_even_ns", "600000");
    assert_figure(csv, "idle,0,states.1.idle_ns", "20000000");
    assert_figure(csv, "idle,0,periods", "7");
    assert_figure(csv, "idle,0,histogram", "");
    assert_figure(csv, "idle,4,idle_ns", "0");
    /* One long sleep moves no state's counter, and is idle all the same. */
    assert_true(figure(csv, "idle,9,idle_ns") >= 50 * NS_PER_MS);
    assert_figure(csv, "idle,9,states.1.idle_ns", "0");
    fake_destroy(&machine);
}

TEST(a_cpu_goes_offline_and_comes_back)
{
    struct fake_machine machine;
    create_hybrid(&machine);
    fake_start(&machine, COLLECT_IDLE);
    fake_refresh(&machine);
    fake_write(&machine, STAT("cpu0 1 0 0 0 0 0 0 0\ncpu9 1 0 0 0 0 0 0 0"), "proc/stat");
    fake_refresh(&machine);
    fake_refresh(&machine);
    fake_write(&machine, STAT("cpu0 2 0 0 0 0 0 0 0\ncpu4 2 0 0 0 0 0 0 0\ncpu9 2 0 0 0 0 0 0 0"),
               "proc/stat");
    fake_refresh(&machine);
    int64_t busy_ns = figure(fake_report(&machine), "idle,4,busy_ns");
    fake_refresh(&machine);
    fake_refresh(&machine);
    const char *csv = fake_report(&machine);
    assert_true(figure(csv, "idle,4,offline_ns") >= 50 * NS_PER_MS);
    assert_true(figure(csv, "idle,4,busy_ns") > busy_ns);
    assert_int_equal(figure(csv, "idle,4,offline_ns") + figure(csv, "idle,4,busy_ns") +
                         figure(csv, "idle,4,unknown_ns"),
                     figure(csv, "source,,duration_ns"));
    assert_figure(csv, "idle,0,offline_ns", "0");
    assert_figure(csv, "idle,4,class", "P");
    fake_destroy(&machine);
}

TEST(a_cpu_that_is_back_by_the_first_refresh_was_offline_until_then)
{
    struct fake_machine machine;
    create_hybrid(&machine);
    fake_write(&machine, STAT("cpu0 0 0 0 0 0 0 0 0\ncpu9 0 0 0 0 0 0 0 0"), "proc/stat");
    fake_start(&machine, COLLECT_IDLE);
    fake_write(&machine, STAT("cpu0 1 0 0 0 0 0 0 0\ncpu4 1 0 0 0 0 0 0 0\ncpu9 1 0 0 0 0 0 0 0"),
               "proc/stat");
    fake_refresh(&machine);
    machine.source->operations->stop(machine.source);
    assert_true(figure(fake_report(&machine), "idle,4,offline_ns") >= 50 * NS_PER_MS);
    fake_destroy(&machine);
}

static _Atomic int64_t slept_ns;

/* In place of the C library's: a sleep shows only in that this clock has run on. */
int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);
    if (clock == CLOCK_BOOTTIME) {
        int64_t now_ns = now->tv_sec * NS_PER_S + now->tv_nsec + slept_ns;
        *now = (struct timespec){now_ns / NS_PER_S, now_ns % NS_PER_S};
    }
    return result;
}

static void check_sleep(int64_t length_ns)
{
    struct fake_machine machine;
    create_hybrid(&machine);
    fake_start(&machine, COLLECT_IDLE);
    fake_refresh(&machine);
    int64_t before_ns = live_now_ns(machine.source);
    slept_ns += length_ns;
    fake_refresh(&machine);
    fake_refresh(&machine);
    machine.source->operations->stop(machine.source);
    const char *csv = fake_report(&machine);
    int64_t told_ns = figure(csv, "suspensions,,0.length_ns");
    assert_in_range(told_ns, length_ns - NS_PER_MS, length_ns + NS_PER_MS);
    assert_true(figure(csv, "suspensions,,0.at_ns") >= before_ns);
    assert_lacks(csv, "suspensions,,1.");
    assert_int_equal(figure(csv, "idle,9,offline_ns"), told_ns);
    assert_int_equal(figure(csv, "idle,9,busy_ns"), figure(csv, "source,,duration_ns") - told_ns);
    fake_destroy(&machine);
}

TEST(a_sleep_is_put_back_into_the_capture_s_time)
{
    check_sleep(300 * NS_PER_MS);
    check_sleep(8 * 3600 * NS_PER_S);
}

#define STATS "sys/power/suspend_stats/"
#define INTEL_LIMIT "523986009990"
#define AMD_LIMIT "18446744073709551615"

struct counted_sleep {
    int64_t length_s;
    const char *last_us, *total_us, *limit_us; /* the total was 1000 before */
    int64_t expected_s;                        /* negative when it is unknown */
    bool takes_cpus_offline, lacks_power;
};

static void check_counted_sleep(const struct counted_sleep *sleep)
{
    struct fake_machine machine;
    create_hybrid(&machine);
    fake_write(&machine, "9", CPU "/cpu9/topology/core_id");
    if (sleep->total_us)
        fake_write(&machine, "1000", STATS "total_hw_sleep");
    fake_start(&machine, COLLECT_IDLE | (sleep->lacks_power ? 0 : COLLECT_POWER));
    if (sleep->total_us) {
        fake_write(&machine, sleep->last_us, STATS "last_hw_sleep");
        fake_write(&machine, sleep->total_us, STATS "total_hw_sleep");
        fake_write(&machine, sleep->limit_us, STATS "max_hw_sleep");
    }
    if (sleep->takes_cpus_offline) { /* a descriptor of one of their files then reads nothing */
        char path[512];
        snprintf(path, sizeof path, "%s/" CPU "/cpu9/topology/core_id", machine.root);
        assert_int_equal(truncate(path, 0), 0);
    }
    slept_ns += sleep->length_s * NS_PER_S;
    machine.source->operations->stop(machine.source);
    int64_t hardware_ns = INT64_MIN;
    ARRAY_EACH (fact, &machine.model->facts.all)
        if (fact->event.kind == FACT_SUSPENSION)
            hardware_ns = fact->event.suspension.hardware_ns - 1;
    if (sleep->expected_s < 0)
        assert_int_equal(hardware_ns, -1);
    else
        assert_true(llabs(hardware_ns - sleep->expected_s * NS_PER_S) < NS_PER_MS);
    fake_destroy(&machine);
}

TEST(a_sleep_has_the_hardware_s_count_where_that_can_be_trusted)
{
    static const struct counted_sleep sleeps[] = {
        {60, "58000000", "58001000", INTEL_LIMIT, .expected_s = 58},
        {60, "0", "1000", INTEL_LIMIT, .expected_s = 0},
        {60, "61000000", "61001000", AMD_LIMIT, .expected_s = 60},
        {60, "20000000", "50001000", AMD_LIMIT, .expected_s = 50}, /* two, taken for one */
        {60, "90000000", "90001000", AMD_LIMIT, .expected_s = -1},
        {60, "1000", "1000", INTEL_LIMIT, .expected_s = -1}, /* left from before */
        {60, "0", "1000", "0", .expected_s = -1},            /* no driver counts */
        {60, "0", "1000", INTEL_LIMIT, -1, .takes_cpus_offline = true},
        {60, "58000000", "58001000", INTEL_LIMIT, -1, .lacks_power = true},
        {60, .expected_s = -1},
        {60, "10000000", "10001000", "40000000", .expected_s = -1},
        {30000, "1000000000", "1000001000", INTEL_LIMIT, .expected_s = -1}, /* cut to 32 bits */
        {30000, "1000000000", "1000001000", AMD_LIMIT, .expected_s = 1000},
        {30000, "20000000000", "20000001000", INTEL_LIMIT, .expected_s = 20000},
        {30000, "0", "1000", INTEL_LIMIT, .expected_s = 0},
    };
    for (size_t i = 0; i < COUNT_OF(sleeps); i++)
        check_counted_sleep(&sleeps[i]);
}

static void take_until_five_seconds(void *context, struct chunk chunk)
{
    struct model *model = context;
    if (model->span.to_ns < 5 * NS_PER_S)
        model_take(model, chunk);
}

/* As a trigger's file does, when its --after runs out in the sleep. */
static void leave_within_a_sleep(enum event_kind kind, unsigned lane)
{
    struct pipeline *pipeline = array_allocate(1, sizeof *pipeline);
    struct model *model = model_create(&(struct model_settings){0});
    struct batch batch = {0};
    pipeline_init(pipeline, (struct chunk_sink){take_until_five_seconds, model});
    pipeline_set_basis(pipeline, BASIS_TRANSITIONS, "perf");
    pipeline_declare_cpu(pipeline, 0);
    event_add(&batch.events, EVENT_IDLE_EXIT, 0, 100);
    event_add(&batch.events, EVENT_SUSPEND, CPU_ALL, 2 * NS_PER_S);
    event_add(&batch.events, kind, lane, 10 * NS_PER_S);
    event_add(&batch.events, EVENT_RESUME, CPU_ALL, 15 * NS_PER_S);
    pipeline_add(pipeline, &batch);
    pipeline_finish(pipeline, 16 * NS_PER_S);
    const char *csv = report_figures(model, model_totals(model), REPORT_CSV);
    assert_figure(csv, "idle,0,offline_ns", "8000000000");
    assert_figure(csv, "suspensions,,0.length_ns", "8000000000");
    assert_false(idle_has_platform_figures(model_machine(model), model_totals(model)));
    batch_free(&batch);
    pipeline_free(pipeline);
    free(pipeline);
    model_destroy(model);
}

TEST(a_reader_that_leaves_within_a_sleep_has_heard_of_it)
{
    leave_within_a_sleep(EVENT_MEMORY_SAMPLE, LANE_MEMORY);
    leave_within_a_sleep(EVENT_GAUGE_MEAN, CPU_PLATFORM);
    leave_within_a_sleep(EVENT_BATTERY, CPU_PLATFORM);
}

TEST(a_group_of_tracepoints_stays_whole_or_goes_whole)
{
    for (size_t limit = 0; limit <= TRACEPOINT_COUNT; limit++) {
        struct tracepoint_format formats[TRACEPOINT_COUNT];
        for (enum tracepoint each = 0; each < TRACEPOINT_COUNT; each++)
            formats[each] = (struct tracepoint_format){.id = 1};
        unsigned shed = budget_shed_tracepoints(formats, limit);
        unsigned first_shed = shed ? (unsigned)__builtin_ctz(shed) : TRACEPOINT_GROUP_COUNT;
        size_t with_next_group = 0;
        for (enum tracepoint each = 0; each < TRACEPOINT_COUNT; each++) {
            const struct tracepoint_name *name = tracepoint_name(each);
            if (!name->is_optional || name->group >= first_shed)
                assert_int_equal(formats[each].id, name->group < first_shed);
            with_next_group += !name->is_optional && name->group <= first_shed;
        }
        assert_in_range(budget_count_tracepoints(formats), 1, MAX(limit, 1));
        assert_true(!shed || with_next_group > limit);
        assert_true(limit < TRACEPOINT_COUNT || budget_count_tracepoints(formats) == limit);
    }
}

#define IDLE_SAMPLE(time, state)                                                                   \
    "09000000 0000 2800" time "14000000 2a00 0000 00000000" state "01000000 00000000"

TEST(perf_records)
{
    struct perf_decoder *decoder = array_allocate(1, sizeof *decoder);
    struct bytes ring = {0};
    struct batch batch = {0};
    decoder->origin_ns = 1000;
    decoder->states_are_indices = true;
    decoder->formats[TRACEPOINT_CPU_IDLE] =
        (struct tracepoint_format){42, {{.offset = 8, .size = 4}}};
    put_hex(&ring, IDLE_SAMPLE("d007000000000000", "02000000"));
    put_hex(&ring, "02000000 0000 2000 0000000000000000 0500000000000000 c409000000000000");
    put_hex(&ring, IDLE_SAMPLE("b80b000000000000", "ffffffff") "09000000 0000 2800 0000");
    assert_int_equal(perf_decode(decoder, 1, bytes_reader(&ring), &batch), 112);
    const struct event *events = batch.events.items;
    assert_int_equal(batch.events.count, 3);
    assert_int_equal(events[0].time_ns, 1000);
    assert_int_equal(events[0].idle_enter.state, 2);
    assert_int_equal(events[1].kind, EVENT_LOSS);
    assert_int_equal(events[2].kind, EVENT_IDLE_EXIT);
    assert_int_equal(decoder->lost, 5);
    batch_free(&batch);
    ARRAY_FREE(&ring);
    perf_decoder_free(decoder);
    free(decoder);
}

TEST(an_event_behind_the_watermark_is_counted)
{
    struct pipeline *pipeline = array_allocate(1, sizeof *pipeline);
    struct model *model = model_create(&(struct model_settings){0});
    struct batch batch = {0};
    pipeline_init(pipeline, (struct chunk_sink){model_take, model});
    pipeline_set_basis(pipeline, BASIS_TRANSITIONS, "perf");
    event_add(&batch.events, EVENT_IDLE_ENTER, 0, 100);
    pipeline_add(pipeline, &batch);
    pipeline_seal(pipeline, 1000);
    event_add(&batch.events, EVENT_IDLE_EXIT, 0, 900);
    pipeline_add(pipeline, &batch);
    pipeline_finish(pipeline, 2000);
    const char *csv = report_figures(model, model_totals(model), REPORT_CSV);
    assert_figure(csv, "source,,late", "1");
    assert_figure(csv, "idle,0,periods", "0");
    assert_figure(csv, "idle,0,busy_ns", "1100");
    assert_contains(csv, "came too late");
    batch_free(&batch);
    pipeline_free(pipeline);
    free(pipeline);
    model_destroy(model);
}

RUN_TESTS(T(without_tracepoints_the_counters_give_shares), T(a_cpu_goes_offline_and_comes_back),
          T(a_cpu_that_is_back_by_the_first_refresh_was_offline_until_then),
          T(a_sleep_is_put_back_into_the_capture_s_time),
          T(a_sleep_has_the_hardware_s_count_where_that_can_be_trusted),
          T(a_reader_that_leaves_within_a_sleep_has_heard_of_it),
          T(a_group_of_tracepoints_stays_whole_or_goes_whole), T(perf_records),
          T(an_event_behind_the_watermark_is_counted))
