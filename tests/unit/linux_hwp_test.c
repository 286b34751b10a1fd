/* Performance requests on Linux, from fake sysfs and MSR trees. */
#include "decode/hwp/registers.h"
#include "decode/perf/ring.h"
#include "decode/pipeline/pipeline.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/fake_machine.h"
#include "tests/support/fake_registers.h"

#define CPU "sys/devices/system/cpu"

static void create(struct fake_machine *machine, const char *cpuinfo)
{
    fake_create(machine);
    fake_write(machine, "0-1", CPU "/present");
    fake_write(machine, "cpu 0 0 0 0 0 0 0 0\ncpu0 0 0 0 0 0 0 0 0\ncpu1 0 0 0 0 0 0 0 0",
               "proc/stat");
    fake_write(machine, cpuinfo, "proc/cpuinfo");
}

static const char *watch(struct fake_machine *machine)
{
    fake_start(machine, COLLECT_IDLE | COLLECT_HWP);
    fake_refresh(machine);
    machine->source->operations->stop(machine->source);
    return fake_report(machine);
}

TEST(hwp_registers_honour_package_control)
{
    struct fake_machine machine;
    create(&machine, "processor\t: 0\nflags\t: fpu hwp_epp hwp\n");
    fake_write(&machine, "771 010c142f\n772 19eff001408\n774 80002f04", "dev/cpu/0/msr");
    fake_write(&machine, "771 010c142f\n772 19eff001408\n774 1000040080002f04", "dev/cpu/1/msr");
    const char *csv = watch(&machine);
    assert_figure(csv, "perf,0,request.encoding", "hwp");
    assert_figure(csv, "perf,0,request.max", "47");
    assert_figure(csv, "perf,0,request.max_percent", "235");
    assert_figure(csv, "perf,0,request.package_control", "false");
    assert_figure(csv, "perf,0,capability.highest", "47");
    assert_figure(csv, "perf,1,request.raw", "0x1000040080002f04");
    assert_figure(csv, "perf,1,request.package_control", "true");
    assert_figure(csv, "perf,1,request.min", "8");
    assert_figure(csv, "perf,1,request.max", "20");
    assert_figure(csv, "perf,1,request.epp", "128");
    assert_figure(csv, "perf,1,request.activity_window_us", "30000");
    assert_figure(csv, "perf,,domains.0.request.epp", "255");
    fake_destroy(&machine);
}

TEST(amd_s_fields_are_in_another_order)
{
    struct fake_machine machine;
    create(&machine, "processor\t: 0\nflags\t: fpu cppc arat\n");
    fake_write(&machine, "c00102b0 a6783c0f\nc00102b3 80000fa6", "dev/cpu/0/msr");
    const char *csv = watch(&machine);
    assert_figure(csv, "perf,0,request.encoding", "amd-cppc");
    assert_figure(csv, "perf,0,request.min", "15");
    assert_figure(csv, "perf,0,request.max", "166");
    assert_figure(csv, "perf,0,capability.nominal", "120");
    assert_figure(csv, "perf,1,request", "");
    fake_destroy(&machine);
}

TEST(without_the_device_cpufreq_gives_percentages_and_no_register_fields)
{
    struct fake_machine machine;
    create(&machine, "processor\t: 0\nflags\t: fpu hwp\n");
    fake_write(&machine, "2000", CPU "/cpu0/acpi_cppc/nominal_freq");
    fake_write(&machine, "47", CPU "/cpu0/acpi_cppc/highest_perf");
    fake_write(&machine, "400000", CPU "/cpu0/cpufreq/scaling_min_freq");
    fake_write(&machine, "4700000", CPU "/cpu0/cpufreq/scaling_max_freq");
    fake_write(&machine, "balance_power", CPU "/cpu0/cpufreq/energy_performance_preference");
    const char *csv = watch(&machine);
    assert_figure(csv, "perf,0,request.encoding", "unknown");
    assert_figure(csv, "perf,0,request.raw", "");
    assert_figure(csv, "perf,0,request.max", "");
    assert_figure(csv, "perf,0,request.min_percent", "20");
    assert_figure(csv, "perf,0,request.max_percent", "235");
    assert_figure(csv, "perf,0,request.epp_name", "balance power");
    assert_figure(csv, "perf,0,capability.highest", "47");
    assert_figure(csv, "perf,0,capability.lowest", "");
    assert_contains(csv, "modprobe msr");
    fake_destroy(&machine);
}

TEST(with_nothing_one_line_says_so)
{
    struct fake_machine machine;
    create(&machine, "processor\t: 0\nflags\t: fpu hwp_like\n");
    assert_contains(figure_text(watch(&machine), "unavailable,,perf"), "no HWP");
    fake_destroy(&machine);
}

/* Two tracepoints' samples as the kernel lays them out: a header, the time, and the raw fields. */
TEST(writes_and_frequency_changes_are_followed)
{
    struct perf_decoder decoder = {
        .formats = {[TRACEPOINT_MSR_WRITE] = {7, {{8, 4}, {16, 8}, {24, 4}}},
                    [TRACEPOINT_FREQUENCY] = {8, {{8, 4}, {12, 4}}}}};
    struct bytes ring = {0};
    struct batch batch = {0};
#define WRITE(time, address, value, failed)                                                        \
    "09000000 0000 3000 " time "00000000 1c000000 0700000000000000 " address "000000000000 " value \
    " " failed "000000"
    put_hex(&ring, WRITE("00000001", "7407", "042f008000040000", "00")
                       WRITE("00000002", "7207", "081400ff00000000", "00")
                           WRITE("00000003", "7207", "0101000000000000",
                                 "01") "09000000 0000 2800 0000000400000000 14000000 "
                                       "0800000000000000 006a1800 01000000 00000000");
    struct event *known = event_add(&batch.events, EVENT_REGISTER, 0, 0);
    known->msr.package = 1;
    fact_put(&batch.facts, &(struct event){.kind = FACT_DOMAIN}, NULL);
    assert_int_equal(perf_decode(&decoder, 0, bytes_reader(&ring), &batch), ring.count);

    struct model *model = model_create(&(struct model_settings){0});
    struct pipeline *pipeline = array_allocate(1, sizeof *pipeline);
    pipeline_init(pipeline, (struct chunk_sink){model_take, model});
    pipeline_add(pipeline, &batch);
    pipeline_finish(pipeline, NS_PER_S);
    const char *csv = report_figures(model, model_totals(model), REPORT_CSV);
    assert_figure(csv, "perf,0,request.max", "20");
    assert_figure(csv, "perf,0,request_changes", "1");
    assert_figure(csv, "perf,1,requested_mhz", "1600");
    pipeline_free(pipeline);
    free(pipeline);
    model_destroy(model);
    batch_free(&batch);
    perf_decoder_free(&decoder);
    ARRAY_FREE(&ring);
}

/* CPU 0 has 100 MHz a level, and a nominal 2,000. Each write or frequency takes a second. */
struct replay {
    struct model *model;
    struct pipeline pipeline;
    struct batch batch;
    int64_t now_ns;
};

static struct replay *replay_begin(void)
{
    struct replay *replay = array_allocate(1, sizeof *replay);
    replay->model = model_create(&(struct model_settings){0});
    pipeline_init(&replay->pipeline, (struct chunk_sink){model_take, replay->model});
    fact_put(&replay->batch.facts, &(struct event){.kind = FACT_DOMAIN}, NULL);
    struct event *scale = event_add(&replay->batch.events, EVENT_REGISTER, 0, 0);
    scale->msr.package = 1;
    scale->msr.nominal_mhz = 2000;
    scale->msr.level_khz = 100000;
    scale->msr.highest_level = 39;
    return replay;
}

static void replay_write(struct replay *replay, uint32_t address, uint64_t value)
{
    struct event *write = event_add(&replay->batch.events, EVENT_REGISTER, 0, replay->now_ns);
    write->msr.address = address;
    write->msr.value = value;
    replay->now_ns += NS_PER_S;
}

static void replay_frequency(struct replay *replay, uint32_t mhz)
{
    struct event *event = event_add(&replay->batch.events, EVENT_MEASURE, 0, replay->now_ns);
    event->measure.measure = MEASURE_REQUESTED_MHZ;
    event->measure.value = mhz;
    replay->now_ns += NS_PER_S;
}

static const char *replay_end(struct replay *replay)
{
    pipeline_add(&replay->pipeline, &replay->batch);
    pipeline_finish(&replay->pipeline, replay->now_ns);
    const char *csv = report_figures(replay->model, model_totals(replay->model), REPORT_CSV);
    pipeline_free(&replay->pipeline);
    model_destroy(replay->model);
    batch_free(&replay->batch);
    free(replay);
    return csv;
}

/* As intel_pstate goes to the performance governor and back. */
TEST(a_logged_frequency_ends_when_the_processor_may_choose)
{
    struct replay *replay = replay_begin();
    replay_frequency(replay, 3900);
    replay_write(replay, MSR_HWP_REQUEST, 0x2727);
    replay_write(replay, MSR_HWP_REQUEST, 0x80002708);
    replay->now_ns += 10 * NS_PER_S;
    const char *csv = replay_end(replay);
    assert_figure(csv, "perf,0,requested_mhz", "");
    assert_figure(csv, "perf,0,frequency_mhz", "");

    replay = replay_begin();
    replay_write(replay, MSR_HWP_REQUEST, 0x2727);
    assert_figure(replay_end(replay), "perf,0,frequency_mhz", "3900");
}

TEST(a_passive_driver_s_frequency_follows_its_write)
{
    struct replay *replay = replay_begin();
    replay_write(replay, MSR_HWP_REQUEST, 0x8000270c);
    replay_frequency(replay, 1200);
    assert_figure(replay_end(replay), "perf,0,requested_mhz", "1200");
}

TEST(a_package_s_request_counts_only_while_a_cpu_follows_it)
{
    static const uint64_t writes[] = {0x80002708, 0x40080002708, 0x80002708};
    for (size_t count = 1; count <= COUNT_OF(writes); count++) {
        struct replay *replay = replay_begin();
        replay_write(replay, MSR_HWP_REQUEST_PACKAGE, 0x8000ff01);
        for (size_t i = 0; i < count; i++)
            replay_write(replay, MSR_HWP_REQUEST, writes[i]);
        const char *csv = replay_end(replay);
        if (count == 2) /* level 255 stands for the highest */
            assert_figure(csv, "perf,,domains.0.request.max_percent", "195");
        else
            assert_lacks(csv, "domains.0");
    }
}

TEST(the_kernel_names_an_epp_on_a_model_that_is_not_known)
{
    struct fake_machine machine;
    create(&machine, "processor\t: 0\nflags\t: fpu hwp_epp hwp\n");
    fake_write(&machine, "771 010c142f\n774 30002f04", "dev/cpu/0/msr");
    fake_write(&machine, "771 010c142f\n774 64002f04", "dev/cpu/1/msr");
    fake_write(&machine, "balance_performance", CPU "/cpu0/cpufreq/energy_performance_preference");
    fake_write(&machine, "100", CPU "/cpu1/cpufreq/energy_performance_preference");
    const char *csv = watch(&machine);
    assert_figure(csv, "perf,0,request.epp_name", "balance performance");
    assert_figure(csv, "perf,1,request.epp", "100");
    assert_figure(csv, "perf,1,request.epp_name", "");
    fake_destroy(&machine);
}

TEST(the_turbo_maximum_is_never_taken_for_nominal)
{
    struct fake_machine machine;
    create(&machine, "processor\t: 0\nmodel name\t: Some CPU\n");
    fake_write(&machine, "3600000", CPU "/cpu0/cpufreq/cpuinfo_max_freq");
    fake_write(&machine, "3600000", CPU "/cpu0/cpufreq/scaling_max_freq");
    fake_write(&machine, "2", CPU "/cpu0/acpi_cppc/nominal_freq");
    fake_write(&machine, "400000", CPU "/cpu0/cpufreq/cpuinfo_min_freq");
    const char *csv = watch(&machine);
    assert_figure(csv, "perf,0,nominal_mhz", "");
    assert_figure(csv, "perf,0,request.max_percent", "");
    fake_destroy(&machine);
}

/* Newer kernels then leave turbo out of cpuinfo_max_freq, but not out of the levels. */
TEST(with_turbo_off_a_hybrid_core_asks_for_nominal)
{
    struct fake_machine machine;
    create(&machine, "processor\t: 0\nflags\t: fpu hwp\n");
    fake_write(&machine, "771 011b1b3c\n774 66001b06", "dev/cpu/0/msr");
    fake_write(&machine, "2100000", CPU "/cpu0/cpufreq/base_frequency");
    fake_write(&machine, "2100000", CPU "/cpu0/cpufreq/cpuinfo_max_freq");
    const char *csv = watch(&machine);
    assert_figure(csv, "perf,0,request.max_percent", "100");
    assert_figure(csv, "perf,0,min_mhz", "400");
    fake_destroy(&machine);
}

static void write_policy(const struct fake_machine *machine, unsigned cpu, const char *max_khz)
{
    fake_write(machine, "2000000", CPU "/cpu%u/cpufreq/base_frequency", cpu);
    fake_write(machine, "800000", CPU "/cpu%u/cpufreq/scaling_min_freq", cpu);
    fake_write(machine, max_khz, CPU "/cpu%u/cpufreq/scaling_max_freq", cpu);
}

static const char *report_after_changes(struct fake_machine *machine)
{
    fake_refresh(machine);
    fake_refresh(machine);
    return fake_report(machine);
}

TEST(a_change_of_cpufreq_s_limits_is_followed)
{
    struct fake_machine machine;
    create(&machine, "processor\t: 0\nflags\t: fpu\n");
    write_policy(&machine, 0, "3000000");
    write_policy(&machine, 1, "3000000");
    fake_start(&machine, COLLECT_IDLE | COLLECT_HWP);
    fake_refresh(&machine);
    write_policy(&machine, 1, "1600000");
    const char *csv = report_after_changes(&machine);
    assert_figure(csv, "perf,0,max_mhz", "3000");
    assert_figure(csv, "perf,0,request_changes", "0");
    assert_figure(csv, "perf,1,max_mhz", "1600");
    assert_figure(csv, "perf,1,request_changes", "1");
    assert_figure(csv, "source,,late", "0");
    fake_destroy(&machine);
}

TEST(a_cpu_that_comes_online_gets_its_scale_and_its_request)
{
    struct fake_machine machine;
    create(&machine, "processor\t: 0\nflags\t: fpu hwp\n");
    fake_write(&machine, "cpu 0 0 0 0 0 0 0 0\ncpu0 0 0 0 0 0 0 0 0", "proc/stat");
    write_policy(&machine, 0, "3000000");
    fake_start(&machine, COLLECT_IDLE | COLLECT_HWP);
    fake_refresh(&machine);
    write_policy(&machine, 1, "4700000");
    fake_write(&machine, "771 010c142f\n774 80002f04", "dev/cpu/1/msr");
    fake_write(&machine, "cpu 0 0 0 0 0 0 0 0\ncpu0 0 0 0 0 0 0 0 0\ncpu1 0 0 0 0 0 0 0 0",
               "proc/stat");
    const char *csv = report_after_changes(&machine);
    assert_figure(csv, "perf,1,request.raw", "0x80002f04");
    assert_figure(csv, "perf,1,nominal_mhz", "2000");
    assert_figure(csv, "perf,1,max_mhz", "4700");
    fake_destroy(&machine);
}

TEST(the_register_s_fields_fit_a_narrow_screen_and_no_panel_is_empty)
{
    static struct rig rig;
    struct fake_machine machine;
    create(&machine, "processor\t: 0\nflags\t: fpu hwp\n");
    fake_write(&machine, "771 010c142f\n774 80002f04", "dev/cpu/0/msr");
    watch(&machine);
    rig_open(&rig, NULL, 80, 24);
    struct model *own = rig.model;
    rig.model = machine.model;
    const char *screen = rig_keys(&rig, "4");
    assert_contains(screen, "00   2f  04");
    assert_lacks(screen, "QoS");
    rig.model = own;
    rig_close(&rig);
    fake_destroy(&machine);
}

RUN_TESTS(T(the_register_s_fields_fit_a_narrow_screen_and_no_panel_is_empty),
          T(a_change_of_cpufreq_s_limits_is_followed),
          T(a_cpu_that_comes_online_gets_its_scale_and_its_request),
          T(hwp_registers_honour_package_control), T(amd_s_fields_are_in_another_order),
          T(without_the_device_cpufreq_gives_percentages_and_no_register_fields),
          T(with_nothing_one_line_says_so), T(writes_and_frequency_changes_are_followed),
          T(a_logged_frequency_ends_when_the_processor_may_choose),
          T(a_passive_driver_s_frequency_follows_its_write),
          T(a_package_s_request_counts_only_while_a_cpu_follows_it),
          T(the_kernel_names_an_epp_on_a_model_that_is_not_known),
          T(the_turbo_maximum_is_never_taken_for_nominal),
          T(with_turbo_off_a_hybrid_core_asks_for_nominal))
