/* Heap calls and snapshots in synthetic traces, from the file to the report. */
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/heap_scenario.h"
#include "tests/support/payload.h"
#include "tests/support/scenario.h"

#define OPENING "cpus 2\nlength 6s\nprocess 42 app.exe\n"
#define AT(time) "cpu 0 at " time " pid 42 tid 7 kernel "
#define STACK(time, frames) AT(time) "0x1820 v2 ago:0s u32:42,7 ptr:" frames "\n"
#define FIRST "heap,,processes.0."

TEST(the_leak_outranks_the_cache_at_either_pointer_size)
{
    for (unsigned pointer_bytes = 4; pointer_bytes <= 8; pointer_bytes += 4) {
        struct bytes file = synthesize_leak(pointer_bytes, 8, "");
        const char *csv = report_capture(&file, (struct span){0}, REPORT_CSV);
        assert_figure(csv, FIRST "name", "leaky.exe");
        assert_figure(csv, FIRST "private_bytes", "");
        assert_int_equal(figure(csv, FIRST "outstanding_bytes"), (32 << 20) + 80 * 4096);
        assert_figure(csv, FIRST "stacks.0.growth_bytes_per_s", "40960.000");
        assert_figure(csv, FIRST "stacks.0.outstanding_blocks", "80");
        assert_figure(csv, FIRST "stacks.0.frames.0", "leaky.exe+0x1010");
        assert_figure(csv, FIRST "stacks.0.frames.2", "leaky.exe+0x1410");
        assert_figure(csv, FIRST "stacks.1.growth_bytes_per_s", "0.000");
        assert_figure(csv, FIRST "stacks.1.shape", "plateau");
        assert_figure(csv, FIRST "stacks.2.outstanding_bytes", "0");
        assert_figure(csv, FIRST "tracing.approximate", "false");
        assert_figure(csv, "heap,,processes.1.outstanding_bytes", "0");
        assert_figure(csv, "source,,undecoded", "0");
        ARRAY_FREE(&file);
    }
}

TEST(a_32_bit_process_under_a_64_bit_header_is_known_by_its_lengths)
{
    const char *csv = report_scenario(OPENING AT("1s") "0x1021 v2 u32:1,100,0x1000,3\n" //
                                      AT("2s") "0x1022 v2 u32:1,0x2000,0x1000,250,100,3\n");
    assert_figure(csv, FIRST "outstanding_bytes", "250");
}

/* clang-format off */
TEST(a_moving_realloc_counts_once_and_an_unknown_free_not_at_all)
{
    const char *csv = report_scenario(OPENING
        AT("1s") "0x1021 v2 ptr:1,100,0x1000 u32:3\n" STACK("1s", "0xa0")
        AT("2s") "0x1021 v2 ptr:1,300,0x2000 u32:3\n" STACK("2s", "0xb0")
        AT("2.001s") "0x1024 v2 ptr:1,0x1000 u32:3\n"
        AT("2.002s") "0x1022 v2 ptr:1,0x2000,0x1000,300,100 u32:3\n" STACK("2.002s", "0xb0")
        AT("3s") "0x1024 v2 ptr:1,0x7000 u32:3\n");
    assert_figure(csv, FIRST "outstanding_bytes", "300");
    assert_figure(csv, FIRST "tracing.outstanding_blocks", "1");
    assert_figure(csv, FIRST "stacks.0.frames.0", "0xb0");
    assert_figure(csv, FIRST "tracing.allocated_bytes_per_s", "80.000");
}

TEST(a_destroyed_heap_drops_its_blocks_and_its_ranges)
{
    const char *csv = report_scenario(OPENING
        "cpu 0 at 0.5s kernel 0x0264 v2 ptr:0x10000 u32:0,42,2,0 ptr:0x10000,4096,0x90000,8192\n"
        AT("1s") "0x1020 v3 ptr:0x20000 u32:0 ptr:0,0,0\n"
        AT("1s") "0x0265 v2 ptr:0x20000,65536 u32:0\n"
        AT("1.1s") "0x1021 v2 ptr:0x20000,500,0x21000 u32:3\n"
        AT("1.2s") "0x1021 v2 ptr:0x10000,7,0x11000 u32:3\n"
        AT("2s") "0x0266 v2 ptr:0x10000,0xa0000,1024\n"
        AT("2.5s") "0x0267 v2 ptr:0x10000,0x90000,8192\n"
        AT("3s") "0x1023 v2 ptr:0x20000\n");
    assert_figure(csv, FIRST "outstanding_bytes", "7");
    assert_figure(csv, FIRST "stacks.0.frames.0", "(no stack)");
    assert_figure(csv, FIRST "tracing.reserved_bytes", "5120");
    assert_figure(csv, FIRST "tracing.heap_count", "1");
}

TEST(a_cached_stack_is_defined_after_its_uses_and_its_key_comes_again)
{
    const char *csv = report_scenario(OPENING
        AT("1s") "0x1021 v2 ptr:1,100,0x1000 u32:3\n"
        AT("1s") "0x1826 v2 ago:0s u32:42,7 ptr:0xffff1000\n"
        AT("2s") "0x1823 v2 ptr:0xffff1000,0xa0\n"
        AT("3s") "0x1021 v2 ptr:1,900,0x2000 u32:3\n"
        AT("3s") "0x1826 v2 ago:0s u32:42,7 ptr:0xffff1000\n"
        AT("6s") "0x1824 v2 ptr:0xffff1000,0xfffff80000001000,0xb0\n");
    assert_figure(csv, FIRST "stacks.0.outstanding_bytes", "900");
    assert_figure(csv, FIRST "stacks.0.frames.0", "0xb0");
    assert_figure(csv, FIRST "stacks.1.frames.0", "0xa0");
}

TEST(a_pid_that_comes_again_is_another_process)
{
    const char *csv = report_scenario(OPENING
        AT("1s") "0x1021 v2 ptr:1,100,0x1000 u32:3\n"
        AT("2s") "0x0302 v4 ptr:0 u32:42 zeros:28 str:app.exe\n"
        AT("3s") "0x0301 v4 ptr:0 u32:42 zeros:28 str:next.exe\n"
        AT("4s") "0x1021 v2 ptr:1,5000,0x2000 u32:3\n"
        AT("4.5s") "0x1024 v2 ptr:1,0x1000 u32:3\n");
    assert_figure(csv, FIRST "name", "next.exe");
    assert_figure(csv, FIRST "outstanding_bytes", "5000");
    assert_figure(csv, "heap,,processes.1.name", "app.exe");
    assert_figure(csv, "heap,,processes.1.outstanding_bytes", "100");
    assert_figure(csv, "heap,,processes.1.tracing.remarks", "The process ended.");
}
/* clang-format on */

TEST(lost_events_make_the_totals_approximate)
{
    const char *csv = report_scenario(OPENING "lost 3\n" AT("1s") "0x1021 v2 ptr:1,9,0x10 u32:3\n");
    assert_figure(csv, FIRST "tracing.approximate", "true");
    assert_contains(csv, "Heap of process 42: Events were lost");
}

TEST(payloads_that_are_cut_are_counted)
{
    assert_misfit(ETW_KERNEL, 0x1021, 2, "0100000000000000 6400000000000000 00");
    assert_misfit(ETW_KERNEL, 0x1021, 3,
                  "0100000000000000 6400000000000000 0010000000000000 03000000");
    assert_needs_every_byte(ETW_HEAP_SNAPSHOT, 100, 1, "01000000 00000000 02000000 abcd");
    assert_needs_every_byte(ETW_KERNEL, 0x0264, 2,
                            "0100000000000000 00000000 2a000000 01000000 00000000 "
                            "0010000000000000 0010000000000000");
}

/* Ten frames in two segments hold `leaked` blocks of 1000 bytes; one of 64 bytes has no stack. */
static struct bytes snapshot_stream(unsigned leaked)
{
    struct bytes out = {0};
    put_hex(&out, "02000000 01000000 0100 0800  00000008 0100000000000000");
    for (uint64_t frame = 1; frame <= 10; frame++) {
        if (frame == 9)
            put_hex(&out, "00000002 0200000000000000");
        bytes_put_integer(&out, 0x100 * frame, 8);
    }
    put_hex(&out, "0000000a 0700000000000000 0100000000000000 0200000000000000");
    put_hex(&out, "0200 0800 00000000 0000010000000000 0010000000000000 0000100000000000");
    put_hex(&out, "0001010000000000 0000000000000000 4000000000000000");
    for (uint64_t block = 0; block < leaked; block++) {
        bytes_put_integer(&out, 0x20000 + 1024 * block, 8);
        put_hex(&out, "0700000000000000 e803000000000000");
    }
    put_hex(&out, "efcd341200000000 0000000000000000 ffffffff00000000");
    return out;
}

/* In chunks of 50 bytes on both CPUs, so that records cross them and they come out of order. */
static void put_snapshot(struct bytes *text, unsigned instance, struct bytes stream, size_t missing)
{
    static const char *const format =
        "cpu %zu at %u.%03zus pid 42 event 901d2afa-4ff6-46d7-8d0e-53645e1a47f5 %d v1 u32:%u,%zu";
    for (size_t chunk = 0; 50 * chunk < stream.count; chunk++) {
        size_t size = MIN(stream.count - 50 * chunk, 50);
        if (chunk == missing)
            continue;
        bytes_printf(text, format, chunk % 2, instance, chunk, 100, instance, chunk);
        bytes_printf(text, ",%zu hex:", size);
        for (size_t i = 0; i < size; i++)
            bytes_printf(text, "%02x", stream.items[50 * chunk + i]);
        bytes_printf(text, "\n");
    }
    for (size_t end = 0; end < 2; end++) {
        bytes_printf(text, format, end, instance, 2 + 500 * end, 200, instance,
                     end ? stream.count : 144);
        bytes_printf(text, "\n");
    }
    ARRAY_FREE(&stream);
}

static struct bytes two_snapshots(struct bytes second, size_t missing)
{
    struct bytes text = {0};
    bytes_printf(&text, OPENING);
    put_snapshot(&text, 1, snapshot_stream(2), SIZE_MAX);
    put_snapshot(&text, 4, second, missing);
    struct bytes file = synthesize((const char *)text.items);
    ARRAY_FREE(&text);
    return file;
}

TEST(two_snapshots_give_what_grew_between_them)
{
    struct bytes file = two_snapshots(snapshot_stream(9), SIZE_MAX);
    const char *csv = report_capture(&file, (struct span){0}, REPORT_CSV);
    assert_figure(csv, FIRST "outstanding_bytes", "9064");
    assert_figure(csv, FIRST "stacks.0.change_bytes", "7000");
    assert_figure(csv, FIRST "stacks.0.growth_bytes_per_s", "");
    assert_figure(csv, FIRST "stacks.0.allocations_per_s", "");
    assert_figure(csv, FIRST "stacks.0.frames.9", "0xa00");
    assert_figure(csv, FIRST "stacks.1.outstanding_bytes", "64");
    assert_figure(csv, FIRST "tracing.reserved_bytes", "1048576");

    struct rig rig;
    rig_open(&rig, &file, 100, 30);
    assert_contains(rig_keys(&rig, "h b"), "In app.exe, 0x100 grew most: +6.84 KiB.");
    rig_close(&rig);
    ARRAY_FREE(&file);
}

static void assert_second_unused(struct bytes second, size_t missing, const char *cause)
{
    struct bytes file = two_snapshots(second, missing);
    const char *csv = report_capture(&file, (struct span){0}, REPORT_CSV);
    assert_figure(csv, FIRST "outstanding_bytes", "2064");
    assert_contains(csv, cause);
    ARRAY_FREE(&file);
}

TEST(a_snapshot_that_is_not_whole_goes_unused)
{
    assert_second_unused(snapshot_stream(9), 4, "parts of it were lost");
    struct bytes stream = snapshot_stream(9);
    stream.items[10] = 4;
    assert_second_unused(stream, SIZE_MAX, "from a 32-bit process");
    stream = snapshot_stream(9);
    stream.count -= 5;
    assert_second_unused(stream, SIZE_MAX, "do not fit the known layout");
}

RUN_TESTS(T(the_leak_outranks_the_cache_at_either_pointer_size),
          T(a_32_bit_process_under_a_64_bit_header_is_known_by_its_lengths),
          T(a_moving_realloc_counts_once_and_an_unknown_free_not_at_all),
          T(a_destroyed_heap_drops_its_blocks_and_its_ranges),
          T(a_cached_stack_is_defined_after_its_uses_and_its_key_comes_again),
          T(a_pid_that_comes_again_is_another_process), T(lost_events_make_the_totals_approximate),
          T(payloads_that_are_cut_are_counted), T(two_snapshots_give_what_grew_between_them),
          T(a_snapshot_that_is_not_whole_goes_unused))
