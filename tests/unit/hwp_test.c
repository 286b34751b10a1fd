/* Performance requests and delivery on synthetic machines, from traces and from recordings. */
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/scenario.h"

#include "views/model/hwp/hwp.h"
#include <string.h>

/* The report of a scenario, which its recording must give too. */
static const char *report_both(struct bytes trace, struct span window)
{
    struct bytes recording = record_capture(&trace, window);
    char *copied = without_source(report_capture(&recording, (struct span){0}, REPORT_CSV));
    const char *csv = report_capture(&trace, window, REPORT_CSV);
    char *original = without_source(csv);
    assert_string_equal(copied, original);
    assert_figure(csv, "source,,undecoded", "0");
    free(copied);
    free(original);
    ARRAY_FREE(&recording);
    ARRAY_FREE(&trace);
    return csv;
}

static const char *report_machine(const char *scenario)
{
    return report_both(synthesize(scenario), (struct span){0});
}

static const char *report_named(const char *name)
{
    return report_both(synthesize_named(name), (struct span){0});
}

#define assert_real(csv, key, expected)                                                            \
    assert_float_equal(atof(figure_text(csv, key)), expected, 0.011)

TEST(hybrid_intel_laptop)
{
    const char *csv = report_named("hybrid");
    assert_figure(csv, "perf,0,request.encoding", "hwp");
    assert_figure(csv, "perf,0,request.raw", "0x7f002f04");
    assert_figure(csv, "perf,0,request.min", "4");
    assert_figure(csv, "perf,0,request.max", "47");
    assert_figure(csv, "perf,0,request.desired", "0");
    assert_figure(csv, "perf,0,request.epp", "127");
    assert_figure(csv, "perf,0,request.epp_name", "balance performance");
    assert_figure(csv, "perf,0,request.activity_window_us", "");
    assert_figure(csv, "perf,0,request_changes", "5");
    assert_figure(csv, "perf,4,request.max", "35");
    assert_figure(csv, "perf,4,qos_class", "low");
    assert_figure(csv, "perf,4,domain", "1");
    assert_real(csv, "perf,0,utilization_percent", 25);
    assert_real(csv, "perf,0,utility_percent", 37.5);
    assert_figure(csv, "perf,0,frequency_mhz", "3000");
    assert_figure(csv, "perf,1,frequency_mhz", "2880");
    assert_real(csv, "perf,1,delivered_percent", 144);
    assert_real(csv, "perf,1,capped_percent", 40);
    assert_figure(csv, "perf,1,thermal_cap_percent", "60");
    assert_real(csv, "perf,7,parked_percent", 70);

    assert_figure(csv, "perf,,domains.0.request.encoding", "hwp");
    assert_figure(csv, "perf,,domains.0.qos.0.class", "high");
    assert_figure(csv, "perf,,domains.0.qos.0.request.activity_window_us", "30000");
    assert_figure(csv, "perf,,domains.0.qos.1.inherits", "true");
    assert_figure(csv, "perf,,domains.0.qos.5.request.epp", "255");
    assert_real(csv, "perf,,park_nodes.0.concurrency.time_percent.2", 25);
    assert_real(csv, "perf,,park_nodes.0.since_boot.time_percent.0", 50);
}

TEST(a_window_has_the_request_in_force_at_its_end)
{
    const char *csv =
        report_both(synthesize_named("hybrid"), (struct span){2500 * NS_PER_MS, 3500 * NS_PER_MS});
    assert_figure(csv, "perf,0,request.raw", "0xff001404");
    assert_figure(csv, "perf,0,qos_class", "eco");
    assert_figure(csv, "perf,0,request_changes", "0");
    assert_figure(csv, "perf,1,frequency_mhz", "4000");
    assert_real(csv, "perf,7,parked_percent", 50);
}

#define CPPC(vendor)                                                                               \
    "cpus 2\nlength 1s\nvendor " vendor "\nmodel Genuine CPU 0000\n"                               \
    "cpu all at 1s power 56 v0 gn u32:2,1,3600,140,15,15,3\n"
#define STATE(raw, epp)                                                                            \
    "cpu 0 at 1ms power 10 v4 u32:" raw ",3600 gn u32:100,10,15,140," epp ",0,0,1,0\n"

static void assert_no_hwp_fields(const char *csv, const char *encoding)
{
    assert_figure(csv, "perf,0,request.encoding", encoding);
    assert_figure(csv, "perf,0,request.min", "");
    assert_figure(csv, "perf,0,request.max", "");
    assert_figure(csv, "perf,0,request.epp", "");
    assert_figure(csv, "perf,0,request.max_percent", "140");
}

TEST(amd_desktop_and_other_values_that_are_not_hwp)
{
    const char *csv = report_named("amd");
    assert_no_hwp_fields(csv, "cppc-level");
    assert_figure(csv, "perf,0,request.desired", "166");
    assert_figure(csv, "perf,0,request.epp_percent", "33");
    assert_figure(csv, "perf,1,request", "");
    assert_no_hwp_fields(report_machine(CPPC("AuthenticAMD") STATE("0x7f002f04", "50")),
                         "cppc-level");
    assert_no_hwp_fields(report_machine(CPPC("GenuineIntel") STATE("0x7f002f04", "33")), "unknown");
    assert_no_hwp_fields(report_machine(CPPC("GenuineIntel") STATE("0x7f00042f", "50")), "unknown");
    assert_no_hwp_fields(report_machine("cpus 2\nlength 1s\n" STATE("0x7f002f04", "50")),
                         "unknown");
    assert_figure(report_machine(CPPC("GenuineIntel") STATE("0x7f002f04", "50")),
                  "perf,0,request.encoding", "hwp");
}

TEST(legacy_p_states)
{
    const char *csv = report_named("legacy");
    assert_figure(csv, "perf,0,request.encoding", "p-state");
    assert_figure(csv, "perf,0,request.p_state", "3");
    assert_figure(csv, "perf,0,request.desired", "");
    assert_figure(csv, "perf,0,frequency_mhz", "1200");
    assert_figure(csv, "perf,0,utility_percent", "");
    assert_figure(csv, "perf,1,requested_mhz", "1600");
}

TEST(two_group_server)
{
    const char *csv = report_named("groups");
    assert_figure(csv, "perf,50,request.max", "30");
    assert_figure(csv, "perf,51,request.max", "20");
    assert_figure(csv, "perf,0,request.max", "20");
    assert_figure(csv, "perf,3,request", "");
    assert_real(csv, "perf,48,parked_percent", 0);
    assert_real(csv, "perf,49,parked_percent", 100);
    assert_figure(csv, "perf,50,parked_percent", "");
    assert_figure(csv, "perf,52,thermal_cap_percent", "70");
}

TEST(concurrency_comes_from_idle_transitions)
{
    const char *csv =
        report_machine("cpus 3\nlength 10s\ncpu 0 power 47 v0 gn u32:100\n"
                       "cpu 0 at 1s sleep 8s 0\ncpu 1 at 3s sleep 2s 0\ncpu 2 at 4s sleep 4s 0\n");
    const double percents[] = {10, 40, 30, 20};
    for (int busy = 0; busy <= 3; busy++)
        assert_float_equal(atof(figure_text(csv, "perf,,concurrency.time_percent.%d", busy)),
                           percents[busy], 0.01);
    assert_real(csv, "perf,,concurrency.mean", 1.6);
    assert_real(csv, "perf,0,utilization_percent", 20);
}

TEST(utility_belongs_to_the_time_before_its_event)
{
#define CHECKS                                                                                     \
    "cpus 1\nlength 4s\ncpu 0 at 1s every 2s until 4s power 12 v1 u64:0,1000,0 u32:40 gn u32:40 "  \
    "zeros:5\n"                                                                                    \
    "cpu 0 at 2s power 12 v1 u64:0,0,1000 u32:200 gn u32:200 zeros:5\n"
    assert_real(report_both(synthesize(CHECKS), (struct span){NS_PER_S, 2 * NS_PER_S}),
                "perf,0,utility_percent", 200);
    assert_real(report_both(synthesize(CHECKS), (struct span){2 * NS_PER_S, 3 * NS_PER_S}),
                "perf,0,utility_percent", 0);
}

TEST(without_that_event_busy_time_is_weighed_by_what_was_delivered_then)
{
    const char *csv =
        report_machine("cpus 1\nlength 4s\ncpu 0 at 1s sleep 2s 0\ncpu 0 power 111 v0 gn u32:200\n"
                       "cpu 0 at 1500ms power 111 v0 gn u32:40\n");
    assert_real(csv, "perf,0,utilization_percent", 50);
    assert_real(csv, "perf,0,utility_percent", 60);
}

TEST(older_builds_get_their_classes_from_each_cpu_s_request)
{
    const char *csv = report_machine(CPPC("GenuineIntel") STATE(
        "0x7f002f04",
        "50") "cpu 0 at 2ms power 10 v4 u32:0xff001404,3600 gn u32:100,10,15,100,100,0,1,1,2\n");
    assert_figure(csv, "perf,0,domain", "0");
    assert_figure(csv, "perf,,domains.0.qos.0.request.max", "47");
    assert_figure(csv, "perf,,domains.0.qos.1.class", "low");
    assert_figure(csv, "perf,,domains.0.qos.1.request.max", "20");
}

TEST(a_short_or_unknown_payload_is_counted_and_not_used)
{
    const char *csv = report_scenario(
        "cpus 1\nlength 1s\ncpu 0 power 10 v4 u32:1,2 gn\n"
        "cpu 0 power 10 v6 u32:1,2 gn zeros:60\ncpu 0 power 202 v0 u32:0 u16:7 zeros:308\n"
        "cpu 0 power 47 v0 u16:0 u8:40 u32:50\n");
    assert_figure(csv, "source,,undecoded", "4");
    assert_contains(csv, "did not fit the known layouts");
    assert_contains(csv, "holds no performance events");
    assert_string_equal(hwp_encoding_name(32), "unknown"); /* as a later version may record */
}

TEST(screens)
{
    struct rig rig;
    rig_open_scenario(&rig, "hybrid", 120, 40);
    assert_contains(rig_screen(&rig), "4-47  127");
    assert_matches_file(rig_keys(&rig, "4"), "hwp-120x40.txt");
    assert_contains(rig_keys(&rig, "w w"), "Processors: maximum requested");
    assert_contains(rig_keys(&rig, "d d"), "eco→high, max 20→47, EPP 255→127");
    rig.view.selected_time = (struct span){2500 * NS_PER_MS, 3500 * NS_PER_MS};
    assert_contains(rig_keys(&rig, "D D"), "HWP request 0xff001404");
    rig_close(&rig);

    static const char *const others[][2] = {{"amd", "CPPC level 166"}, {"legacy", "P-state P3"}};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        rig_open_scenario(&rig, others[i][0], 80, 24);
        assert_contains(rig_keys(&rig, "4"), others[i][1]);
        assert_lacks(rig_screen(&rig), "31:24");
        rig_close(&rig);
    }
    rig_open_scenario(&rig, "noisy", 100, 30);
    assert_contains(rig_keys(&rig, "4"), "holds no performance events");
    assert_lacks(rig_screen(&rig), "w field");
    rig_close(&rig);
    rig_open_scenario(&rig, "groups", 100, 30);
    assert_matches_file(rig_keys(&rig, "4"), "hwp-folded-100x30.txt");
    rig_close(&rig);
}

RUN_TESTS(T(hybrid_intel_laptop), T(a_window_has_the_request_in_force_at_its_end),
          T(amd_desktop_and_other_values_that_are_not_hwp), T(legacy_p_states), T(two_group_server),
          T(concurrency_comes_from_idle_transitions),
          T(utility_belongs_to_the_time_before_its_event),
          T(without_that_event_busy_time_is_weighed_by_what_was_delivered_then),
          T(older_builds_get_their_classes_from_each_cpu_s_request),
          T(a_short_or_unknown_payload_is_counted_and_not_used), T(screens))
