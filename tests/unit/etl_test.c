/* The .etl container, and the figures of synthetic traces whose answers are known. */
#include "decode/etl/file.h"
#include "decode/etl/xpress.h"
#include "decode/support/id_map.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/etl_writer.h"
#include "tests/support/scenario.h"

#include <string.h>

#define MS NS_PER_MS

static void assert_inflates(const char *hex, const char *expected, size_t room)
{
    struct bytes input = {0};
    char *out = array_allocate(room + 1, 1);
    put_hex(&input, hex);
    out[xpress_inflate(bytes_reader(&input), (uint8_t *)out, room)] = '\0';
    assert_string_equal(out, expected);
    free(out);
    ARRAY_FREE(&input);
}

TEST(xpress)
{
    char long_run[302];
    memset(long_run, 'a', 301);
    long_run[301] = '\0';
    assert_inflates("00000010 616263 1300", "abcabcabc", 9);
    /* Two long matches share the byte of their half lengths: 0 + 10, and 2 + 10. */
    assert_inflates("00000050 61 0700 20 62 0700", "aaaaaaaaaaabbbbbbbbbbbbb", 24);
    assert_inflates("00000040 61 0700 0f ff 2901", long_run, 301);
    assert_inflates("00000040 61 0800", "a", 9);       /* it reaches before the start */
    assert_inflates("00000010 616263 1300", "abc", 8); /* it would pass the end */
    assert_inflates("00000010 616263 13", "abc", 9);
}

static void assert_times(const char *csv, unsigned cpu, int64_t busy_ms, int64_t idle_ms,
                         int64_t unknown_ms)
{
    assert_int_equal(figure(csv, "idle,%u,busy_ns", cpu), busy_ms * MS);
    assert_int_equal(figure(csv, "idle,%u,idle_ns", cpu), idle_ms * MS);
    assert_int_equal(figure(csv, "idle,%u,unknown_ns", cpu), unknown_ms * MS);
}

TEST(a_cpu_starts_in_the_state_that_its_first_event_ends)
{
    const char *csv = report_scenario("cpus 3\nlength 10s\n"
                                      "cpu 0 at 3s exit 1\n"
                                      "cpu 1 at 4s enter 0\n");
    assert_times(csv, 0, 7000, 3000, 0);
    assert_times(csv, 1, 4000, 6000, 0);
    assert_times(csv, 2, 0, 0, 10000);
    assert_figure(csv, "idle,0,periods", "0"); /* neither has both its ends */
    assert_figure(csv, "idle,1,periods", "0");
    assert_figure(csv, "idle,2,wakes_per_s", "");
}

TEST(a_failed_transition_is_busy_time)
{
    const char *csv = report_scenario("cpus 1\nlength 1s\n"
                                      "cpu 0 at 100ms sleep 100ms 0\ncpu 0 at 500ms fail 1\n");
    assert_times(csv, 0, 900, 100, 0);
    assert_figure(csv, "idle,0,failed", "1");
    assert_figure(csv, "idle,0,periods", "1");
}

TEST(loss_and_broken_chains_are_unknown_from_the_last_event_to_the_next)
{
    const char *csv = report_scenario("cpus 2\nlength 10s\nlost 5\n"
                                      "cpu 0 at 1s enter 0\ncpu 0 at 4s loss\ncpu 0 at 6s exit 0\n"
                                      "cpu 1 at 2s enter 0\ncpu 1 at 5s sleep 1s 0\n");
    assert_times(csv, 0, 5000, 0, 5000);
    assert_figure(csv, "idle,0,periods", "0");
    assert_times(csv, 1, 6000, 1000, 3000);
    assert_figure(csv, "source,,lost", "5");
    assert_contains(csv, "do not pair up in 1 place");
}

TEST(a_period_belongs_to_the_window_in_which_it_ends)
{
    struct bytes file = synthesize("cpus 1\nlength 10s\ncpu 0 at 1s sleep 4s 0\n");
    const char *csv = report_capture(&file, (struct span){4500 * MS, 6000 * MS}, REPORT_CSV);
    assert_times(csv, 0, 1000, 500, 0);
    assert_figure(csv, "idle,0,period_ns", "4000000000");
    csv = report_capture(&file, (struct span){0, 5000 * MS}, REPORT_CSV);
    assert_figure(csv, "idle,0,periods", "0");
    ARRAY_FREE(&file);
}

TEST(a_length_equal_to_a_limit_lies_above_it)
{
    const char *csv = report_scenario("cpus 1\nlength 1s\nbuckets 1ms 2ms\n"
                                      "cpu 0 at 10ms sleep 999.9us 0\ncpu 0 at 20ms sleep 1ms 0\n"
                                      "cpu 0 at 30ms sleep 2ms 0\ncpu 0 at 40ms sleep 50ms 0\n");
    assert_figure(csv, "idle,,bucket_limits_ns.1", "2000000");
    assert_figure(csv, "idle,0,histogram.0", "1");
    assert_figure(csv, "idle,0,histogram.1", "1");
    assert_figure(csv, "idle,0,histogram.2", "2");
    assert_lacks(csv, "histogram.3");
}

TEST(all_is_idle_only_while_every_cpu_is)
{
    const char *csv = report_scenario("cpus 3\nlength 10s\ncpu 0 at 1s sleep 6s 1\n"
                                      "cpu 1 at 2s sleep 7s 1\ncpu 2 at 3s sleep 1s 0\n"
                                      "cpu 2 at 5s sleep 3s 1\n");
    assert_figure(csv, "idle,,all.periods", "2");
    assert_figure(csv, "idle,,all.states.0.idle_ns", "1000000000");
    assert_figure(csv, "idle,,all.states.1.idle_ns", "2000000000");
}

TEST(context_switches_are_the_labelled_fallback)
{
    const char *csv = report_scenario("cpus 2\nlength 10s\n"
                                      "cpu 0 at 1s switch 7 0\ncpu 0 at 3s switch 0 8\n"
                                      "cpu 1 at 1s switch 0 9\ncpu 1 at 4s switch 9 0\n");
    assert_figure(csv, "idle,,basis", "context-switches");
    assert_times(csv, 0, 8000, 2000, 0);
    assert_times(csv, 1, 3000, 7000, 0);
    assert_figure(csv, "idle,0,failed", "");
}

TEST(a_trace_with_neither_names_the_keywords)
{
    const char *csv = report_scenario("cpus 2\nlength 1s\n");
    assert_contains(figure_text(csv, "unavailable,,idle"), "IdleStates and CSwitch");
}

TEST(the_laptop)
{
    struct bytes file = synthesize_named("laptop");
    const char *csv = report_capture(&file, (struct span){0}, REPORT_CSV);
    static const char *const expected[][2] = {
        {"idle,,driver", "intelppm.sys"},
        {"idle,2,class", "P"},
        {"idle,4,class", "E"},
        {"idle,2,states.1.name", "C6"},
        {"idle,2,states.1.latency_ns", "120000"},
        {"idle,2,states.1.break_even_ns", "400000"},
        {"idle,2,states.1.power_mw", "350"},
        {"idle,2,states.1.periods", "6000"},
        {"idle,2,states.1.period_ns", "5820000000"},
        {"idle,2,vetoes.0.name", "idle too short"},
        {"idle,2,target_changes.0.index", "1"},
        {"idle,0,clock_owner_entries", "500"},
        {"idle,0,expected_wake_reasons.0.name", "clock tick"},
        {"idle,0,states.0.since_boot.histogram.1", "100"},
        {"idle,0,states.0.since_boot.bucket_limits_ns.0", "1000000"},
        {"idle,1,deep_idle_entries", "10"},
        {"idle,2,deep_idle_entries", ""},
        {"idle,7,unknown_ns", "1000100000"},
        {"idle,,platform.period_ns", "140000000"},
        {"idle,,platform.exit_latencies.0.max_ns", "450000"},
    };
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        assert_string_equal(figure_text(csv, "%s", expected[i][0]), expected[i][1]);
    assert_lacks(csv, "hunter2");
    ARRAY_FREE(&file);
}

TEST(uneven_groups_are_placed_by_a_map_that_comes_last)
{
    const char *csv = report_scenario("cpus 6\ngroups 2 3 1\nlength 1s\n"
                                      "cpu all sleep 1ms 0\ncpu 0-4 class 0\ncpu 5 class 1\n");
    assert_figure(csv, "idle,4,group", "1");
    assert_figure(csv, "idle,4,class", "E");
    assert_figure(csv, "idle,5,class", "P");
    assert_figure(csv, "source,,undecoded", "0");
}

#define STEADY "cpus 2\nlength 4s\nstate C1 1 1us 1us 9\ncpu all every 2ms until 4s sleep 1ms 0\n"

TEST(width_clock_and_wrapping_change_no_figure)
{
    static const char *const variants[] = {STEADY,
                                           "cpus 2\npointer 4\nlength 4s\nfrequency 24000000\n"
                                           "cpu all every 2ms until 4s sleep 1ms 0\n",
                                           STEADY "wrapped\n"};
    for (size_t i = 0; i < COUNT_OF(variants); i++) {
        const char *csv = report_scenario(variants[i]);
        assert_figure(csv, "idle,1,periods", "2000");
        assert_figure(csv, "idle,1,period_ns", "2000000000");
    }
}

TEST(a_payload_that_does_not_fit_is_counted_and_named)
{
    const char *csv = report_scenario(STEADY "cpu 0 at 1s kernel 0x1239 v2 u32:0\n");
    assert_figure(csv, "source,,undecoded", "1");
    assert_contains(csv, "Kernel event 0x1239 version 2 of 4 bytes");
}

TEST(a_trace_still_being_written_opens)
{
    const char *csv = report_scenario(STEADY "unfinished\n");
    assert_figure(csv, "idle,1,periods", "2000");
    assert_contains(csv, "still being written");
}

static void assert_adds_up(const char *csv)
{
    if (strstr(csv, "\nunavailable,,idle,"))
        return;
    assert_int_equal(figure(csv, "idle,0,busy_ns") + figure(csv, "idle,0,idle_ns") +
                         figure(csv, "idle,0,unknown_ns"),
                     figure(csv, "source,,duration_ns"));
}

TEST(a_cut_trace_gives_every_whole_record)
{
    struct bytes file = synthesize(STEADY);
    int64_t records = 0;
    for (size_t size = 8300, whole = file.count; size < whole; size += 1237) {
        file.count = size;
        const char *csv = report_capture(&file, (struct span){0}, REPORT_CSV);
        assert_figure(csv, "source,,truncated", "true");
        assert_true(figure(csv, "source,,records") >= records);
        records = figure(csv, "source,,records");
        assert_adds_up(csv);
    }
    assert_true(records > 7900);
    ARRAY_FREE(&file);
}

TEST(damage_costs_no_more_than_its_buffer)
{
    struct bytes file = synthesize(STEADY);
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        size_t buffer = 1 + random_below(&seed, file.count / 8192 - 1);
        uint8_t *byte = &file.items[buffer * 8192 + random_below(&seed, round % 2 ? 72 : 400)];
        uint8_t flip = (uint8_t)(1 + random_below(&seed, 255));
        *byte ^= flip;
        const char *csv = report_capture(&file, (struct span){0}, REPORT_CSV);
        assert_in_range(figure(csv, "idle,0,periods") + figure(csv, "idle,1,periods"), 3850, 4000);
        assert_adds_up(csv);
        *byte ^= flip;
    }
    ARRAY_FREE(&file);
}

enum { WANTED_HOOK = 0x0f44, OTHER_HOOK = 0x0f2e, VARIED_RECORD_COUNT = 3000 };

/* Records of up to 64 KiB, some of them seconds apart, in buffers of 1 MiB. */
static struct bytes varied_trace(uint64_t *seed)
{
    struct etl_writer writer;
    struct bytes payload = {0};
    etl_writer_init(&writer, 1);
    writer.buffer_bytes = MIB;
    int64_t time_ns = 0;
    for (int i = 0; i < VARIED_RECORD_COUNT; i++) {
        time_ns += random_below(seed, 4) ? NS_PER_US : 3 * NS_PER_S;
        payload.count = 0;
        put_zeros(&payload, random_below(seed, random_below(seed, 50) ? 100 : 65000));
        uint16_t hook = random_below(seed, 3) ? OTHER_HOOK : WANTED_HOOK;
        etl_put(&writer, (struct record_header){.time_ns = time_ns, .id = hook}, &payload);
    }
    ARRAY_FREE(&payload);
    return etl_finish(&writer);
}

struct walked {
    uint64_t count, hash;
};

static struct walked walk_trace(const struct bytes *bytes, const struct hook_set *in_parts)
{
    struct walked walked = {0};
    struct etl_file file;
    assert_true(etl_open(&file, view_of(bytes), &(struct fault){0}));
    for (struct etl_buffer buffer; etl_next_buffer(&file, &buffer);) {
        struct etl_records records = in_parts ? (struct etl_records){0} : etl_load(&file, &buffer);
        do {
            if (in_parts)
                etl_load_part(&file, &buffer, &records);
            records.wanted = in_parts;
            for (struct etw_record record; etl_records_next(&records, &record);)
                if (record.id == WANTED_HOOK)
                    walked.hash = hash_with(walked.hash, record.ticks ^ record.payload.left << 48);
        } while (records.unloaded_bytes > 0);
        walked.count += records.count;
        walked.hash = hash_with(hash_with(walked.hash, records.earliest_ticks),
                                2 * records.latest_ticks + records.damaged);
    }
    etl_close(&file);
    return walked;
}

TEST(a_buffer_reads_the_same_in_parts_and_with_records_stepped_over)
{
    static struct hook_set wanted;
    uint64_t seed = 1;
    hook_set_add(&wanted, WANTED_HOOK);
    struct bytes file = varied_trace(&seed);
    assert_int_equal(walk_trace(&file, &wanted).count, VARIED_RECORD_COUNT + 1); /* its header */
    for (int round = 0; round < 100; round++) {
        struct walked whole = walk_trace(&file, NULL), parts = walk_trace(&file, &wanted);
        assert_int_equal(parts.count, whole.count);
        assert_int_equal(parts.hash, whole.hash);
        /* Only a header has bytes that are not zero. Mostly the damage is to its time. */
        size_t at = MIB + random_below(&seed, file.count - MIB - 32);
        while (at < file.count - 32 && file.items[at] != 0xc0)
            at++;
        file.items[at + (round % 20 == 19 ? 0 : 7 + random_below(&seed, 14))] ^= 0x10;
        file.count -= round > 80 ? random_below(&seed, 30000) : 0;
    }
    ARRAY_FREE(&file);
}

RUN_TESTS(T(xpress), T(a_cpu_starts_in_the_state_that_its_first_event_ends),
          T(a_failed_transition_is_busy_time),
          T(loss_and_broken_chains_are_unknown_from_the_last_event_to_the_next),
          T(a_period_belongs_to_the_window_in_which_it_ends),
          T(a_length_equal_to_a_limit_lies_above_it), T(all_is_idle_only_while_every_cpu_is),
          T(context_switches_are_the_labelled_fallback), T(a_trace_with_neither_names_the_keywords),
          T(the_laptop), T(uneven_groups_are_placed_by_a_map_that_comes_last),
          T(width_clock_and_wrapping_change_no_figure),
          T(a_payload_that_does_not_fit_is_counted_and_named), T(a_trace_still_being_written_opens),
          T(a_cut_trace_gives_every_whole_record), T(damage_costs_no_more_than_its_buffer),
          T(a_buffer_reads_the_same_in_parts_and_with_records_stepped_over))
