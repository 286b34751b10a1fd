/* Sleep and hibernation, from synthetic traces whose answers are known. */
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/scenario.h"

#define MACHINE "cpus 2\nlength 40000s\nprocess 41 a.exe\nthread 42 41 worker\n"
#define GOES_DOWN "cpu 0 at 2s kernel 0x1230 v2 u64:0,10000000\n"
#define COMES_UP "cpu 0 at 39998s kernel 0x1231 v2 u64:0\n"
#define NAPS                                                                                       \
    "cpu all every 10ms until 2s sleep 9ms 0\ncpu all at 39998s every 10ms until 40000s sleep "    \
    "9ms 0\n"
#define NIGHT_NS "39996000000000"

TEST(twenty_minutes_of_sleep_in_a_trace_and_a_recording)
{
    struct bytes trace = synthesize_named("sleep");
    struct bytes files[] = {trace, record_capture(&trace, (struct span){0})};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *csv = report_capture(&files[i], (struct span){0}, REPORT_CSV);
        assert_figure(csv, "suspensions,,0.at_ns", "10001000000");
        assert_figure(csv, "suspensions,,0.length_ns", "1199998000000");
        assert_lacks(csv, "suspensions,,1.");
        assert_lacks(csv, "warnings,");
        assert_lacks(csv, "interrupts,,0.");
        for (int cpu = 0; cpu < 2; cpu++) {
            assert_int_equal(figure(csv, "idle,%d,idle_ns", cpu), 18 * NS_PER_S);
            assert_int_equal(figure(csv, "idle,%d,busy_ns", cpu), 2002 * NS_PER_MS);
            assert_int_equal(figure(csv, "idle,%d,offline_ns", cpu), 1199998 * NS_PER_MS);
            assert_int_equal(figure(csv, "idle,%d,periods", cpu), 2000);
        }
        const char *text = report_capture(&files[i], (struct span){0}, REPORT_TEXT);
        assert_contains(text, "Suspended for 20 min at 10.001 s");
        assert_contains(text, "  0     10.0   90.0");
        assert_lacks(text, "offline");
        ARRAY_FREE(&files[i]);
    }
}

TEST(a_window_has_its_own_part_of_a_suspension)
{
    struct bytes trace = synthesize_named("sleep");
    const char *csv =
        report_capture(&trace, (struct span){100 * NS_PER_S, 1215 * NS_PER_S}, REPORT_CSV);
    assert_figure(csv, "suspensions,,0.at_ns", "0");
    assert_figure(csv, "suspensions,,0.length_ns", "1109999000000");
    assert_lacks(report_capture(&trace, (struct span){0, 10 * NS_PER_S}, REPORT_CSV),
                 "suspensions,,0");
    ARRAY_FREE(&trace);
}

TEST(a_night_s_dpc_is_neither_an_alarm_nor_undecoded)
{
    const char *csv =
        report_scenario(MACHINE NAPS GOES_DOWN COMES_UP
                        "cpu 1 at 39998.0095s kernel 0x0f44 v2 ago:39996.01s ptr:0x1000\n"
                        "cpu 1 at 39998.0097s kernel 0x0f44 v2 ago:20us ptr:0x1000\n");
    assert_figure(csv, "source,,undecoded", "0");
    assert_figure(csv, "interrupts,,0.total_ns", "20000");
    assert_lacks(csv, "warnings,");
}

TEST(without_a_record_of_the_resume_the_first_transition_ends_it)
{
    const char *csv =
        report_scenario(MACHINE NAPS GOES_DOWN "cpu 0 at 39999001ms kernel 0x123b v2 u32:0\n");
    assert_figure(csv, "idle,,platform.offline_ns", NIGHT_NS);
    assert_figure(csv, "suspensions,,0.length_ns", NIGHT_NS);
    assert_figure(csv, "idle,1,periods", "400");
}

TEST(an_idle_thread_sleeps_through_it_and_makes_no_period)
{
    const char *csv = report_scenario(MACHINE GOES_DOWN COMES_UP
                                      "cpu 1 at 1s switch 42 0\ncpu 1 at 39999s switch 0 42\n");
    assert_figure(csv, "idle,1,idle_ns", "2000000000");
    assert_figure(csv, "idle,1,busy_ns", "2000000000");
    assert_figure(csv, "idle,1,periods", "0");
    assert_figure(csv, "idle,0,unknown_ns", "4000000000");
    assert_figure(csv, "idle,0,offline_ns", NIGHT_NS);
}

TEST(no_timer_s_period_and_no_mean_frequency_takes_it_in)
{
    const char *csv = report_scenario(
        MACHINE NAPS GOES_DOWN COMES_UP
        "cpu 0 at 9001us every 10ms until 2s kernel 0x0f51 v2\n"
        "cpu 0 at 9002us every 10ms until 2s kernel 0x0532 v2 u32:42,0x10000\n"
        "cpu 0 at 9003us every 10ms until 2s switch 0 42\n"
        "cpu 0 at 39998009001us every 10ms until 40000s kernel 0x0f51 v2\n"
        "cpu 0 at 39998009002us every 10ms until 40000s kernel 0x0532 v2 u32:42,0x10000\n"
        "cpu 0 at 39998009003us every 10ms until 40000s switch 0 42\n"
        "cpu 0 at 0s power 148 v0 gn u32:100 u64:0 u32:1000\n"
        "cpu 0 at 39998s power 148 v0 gn u32:100 u64:0 u32:3000\n");
    assert_figure(csv, "wakers,,0.timer_period_ns", "10000000");
    assert_figure(csv, "perf,0,frequency_mhz", "2000");
    assert_figure(csv, "perf,,concurrency.mean", "0.200");
}

TEST(a_leak_grows_as_fast_as_it_does_without_the_sleep)
{
    struct bytes text = {0};
    bytes_printf(
        &text,
        "cpus 1\nlength 1220s\ncpu 0 at 10s kernel 0x1230 v2\ncpu 0 at 1210s kernel 0x1231 v2\n"
        "cpu 0 sleep 1ms 0\n");
    for (int i = 0; i < 200; i++)
        bytes_printf(&text, "cpu 0 at %dms pid 42 tid 7 kernel 0x1021 v2 ptr:1,1000,%d u32:3\n",
                     50 + 100 * i + (i < 100 ? 0 : 1200000), 4096 * (i + 1));
    const char *csv = report_scenario((const char *)text.items);
    assert_in_range(figure(csv, "heap,,processes.0.growth_bytes_per_s"), 9800, 10200);
    assert_in_range(figure(csv, "heap,,processes.0.tracing.allocations_per_s"), 9, 10);
    ARRAY_FREE(&text);
}

TEST(screens_draw_it_and_name_it)
{
    struct rig rig;
    rig_open_scenario(&rig, "sleep", 100, 30);
    assert_matches_file(rig_screen(&rig), "suspended-100x30.txt");
    assert_contains(rig_keys(&rig, "2 Home Right Right Right"), "suspended for 20 min");
    rig_close(&rig);

    struct bytes trace = synthesize(MACHINE NAPS GOES_DOWN COMES_UP
                                    "cpu 1 at 1s kernel 0x0f44 v2 ago:20us ptr:0x1000\n"
                                    "cpu 0 at 0s power 148 v0 gn u32:100 u64:0 u32:1000\n");
    rig_open(&rig, &trace, 100, 30);
    assert_contains(rig_keys(&rig, "3"), "1      zzzz");
    assert_contains(rig_screen(&rig), "z suspended");
    assert_contains(rig_keys(&rig, "4"), "1      zzzz");
    assert_contains(rig_screen(&rig), "z suspended");
    rig_close(&rig);
    ARRAY_FREE(&trace);
}

RUN_TESTS(T(twenty_minutes_of_sleep_in_a_trace_and_a_recording),
          T(a_window_has_its_own_part_of_a_suspension),
          T(a_night_s_dpc_is_neither_an_alarm_nor_undecoded),
          T(without_a_record_of_the_resume_the_first_transition_ends_it),
          T(an_idle_thread_sleeps_through_it_and_makes_no_period),
          T(no_timer_s_period_and_no_mean_frequency_takes_it_in),
          T(a_leak_grows_as_fast_as_it_does_without_the_sleep), T(screens_draw_it_and_name_it))
