/* The containers: every format gives back the modules and the bytes that went into it. */
#include "tests/support/check.h"

#include "decode/dump/memory.h"
#include "tests/support/capture.h"
#include "tests/support/dump_builder.h"

#define CODE UINT64_C(0xfffff80123456ffa) /* across two pages */
#define LOW_DATA UINT64_C(0x7ff612340000)

static const uint8_t patched_call[] = {0x4c, 0x8b, 0x15, 1, 2, 3, 4, 0xe8, 5, 6, 7, 8};

static struct dump_builder two_modules(void)
{
    struct dump_builder builder = {.build = 19041, .cpu_count = 2, .bugcheck = 0x133};
    dump_put_module(&builder, "\\SystemRoot\\system32\\ntoskrnl.exe", BUILT_KERNEL_BASE, 0x100000);
    dump_put_module(&builder, "\\SystemRoot\\drivers\\amdppm.sys", CODE - 0x6ffa, 0x9000);
    dump_put(&builder, CODE, patched_call, sizeof patched_call);
    dump_put_number(&builder, LOW_DATA, 0x1122334455667788, 8);
    return builder;
}

static void open_bytes(struct dump *dump, struct bytes *file)
{
    struct fault fault = {0};
    assert_true(dump_open(dump, view_of(file), &fault));
}

static void check_round_trip(struct dump_builder *builder, enum dump_format format)
{
    struct bytes file = dump_build(builder, format);
    struct dump dump;
    uint8_t got[3 * DUMP_PAGE_BYTES];
    open_bytes(&dump, &file);
    assert_int_equal(dump.format, format);
    assert_int_equal(dump.build, 19041);
    assert_string_equal(dump.damage, "");
    assert_true(dump.wanted_bytes <= file.count);
    assert_int_equal(dump.modules.count, 2);
    assert_string_equal(dump_module_at(&dump, CODE)->path, "\\SystemRoot\\drivers\\amdppm.sys");
    assert_int_equal(dump_module_at(&dump, CODE)->identity.timestamp, 0x5f000000);
    assert_null(dump_module_at(&dump, CODE - 0x6ffa + 0x9000));

    assert_int_equal(dump_read(&dump, CODE, got, sizeof got), 6 + DUMP_PAGE_BYTES);
    assert_memory_equal(got, patched_call, sizeof patched_call);
    assert_int_equal(dump_read(&dump, LOW_DATA, got, 8), 8);
    assert_int_equal(load_u64(got), 0x1122334455667788);
    assert_int_equal(dump_read(&dump, LOW_DATA - 1, got, 8), 0);
    assert_int_equal(dump_read(&dump, CODE << 16 >> 16, got, 8), 0); /* not canonical */
    assert_int_equal(dump_read(&dump, UINT64_MAX, got, 8), 0);
    dump_close(&dump);
    ARRAY_FREE(&file);
}

TEST(every_format_and_page_size_gives_back_its_memory)
{
    struct dump_builder builder = two_modules();
    for (int is_arm64 = 0; is_arm64 < 2; is_arm64++) {
        builder.is_arm64 = is_arm64;
        for (builder.page_style = 0; builder.page_style <= PAGES_1_GIB; builder.page_style++)
            for (enum dump_format format = DUMP_TRIAGE; format < DUMP_FORMAT_COUNT; format++)
                check_round_trip(&builder, format);
    }
    dump_builder_free(&builder);
}

TEST(a_cut_dump_never_gives_wrong_bytes)
{
    struct dump_builder builder = two_modules();
    for (enum dump_format format = DUMP_TRIAGE; format < DUMP_FORMAT_COUNT; format++) {
        struct bytes file = dump_build(&builder, format);
        size_t whole = file.count - (format == DUMP_TRIAGE ? 16 : 0); /* less "DumpBlob" */
        for (file.count = 0; file.count < whole; file.count += file.count < 200 ? 1 : 97) {
            struct dump dump;
            struct fault fault = {0};
            uint8_t got[sizeof patched_call];
            if (dump_open(&dump, view_of(&file), &fault)) {
                assert_true(dump.wanted_bytes > file.count);
                assert_memory_equal(got, patched_call, dump_read(&dump, CODE, got, sizeof got));
            } else {
                assert_true(file.count < 0x60 && fault_is_set(&fault));
            }
            dump_close(&dump);
        }
        ARRAY_FREE(&file);
    }
    dump_builder_free(&builder);
}

TEST(overlapping_blocks_read_as_one)
{
    struct dump_builder builder = {0};
    struct dump dump;
    uint8_t got[16];
    for (uint64_t page = 1; page <= 3; page++)
        dump_put(&builder, page * DUMP_PAGE_BYTES, "abcdefgh", 8);
    struct bytes file = dump_build(&builder, DUMP_TRIAGE);
    size_t blocks = load_u32(file.items + 0x2078);
    const uint64_t places[3][2] = {{104, 8}, {100, 6}, {101, 2}};
    for (size_t i = 0; i < 3; i++) {
        set_number(&file, blocks + 16 * i, places[i][0], 8);
        set_number(&file, blocks + 16 * i + 12, places[i][1], 4);
    }
    open_bytes(&dump, &file);
    assert_int_equal(dump_read(&dump, 100, got, sizeof got), 12);
    assert_memory_equal(got, "abcdefcdefgh", 12);
    dump_close(&dump);
    ARRAY_FREE(&file);
    dump_builder_free(&builder);
}

TEST(a_loop_in_the_module_list_keeps_each_module_once)
{
    for (uint64_t back_to = 0; back_to < 2; back_to++) {
        struct dump_builder builder = two_modules();
        struct dump dump;
        dump_put_number(&builder, BUILT_LOADER_ENTRIES + BUILT_LOADER_ENTRY_BYTES,
                        BUILT_LOADER_ENTRIES + back_to * BUILT_LOADER_ENTRY_BYTES, 8);
        struct bytes file = dump_build(&builder, DUMP_BITMAP);
        open_bytes(&dump, &file);
        assert_string_equal(dump.damage, "Its list of modules runs in a loop.");
        assert_int_equal(dump.modules.count, 2);
        dump_close(&dump);
        ARRAY_FREE(&file);
        dump_builder_free(&builder);
    }
}

TEST(absurd_counts_are_named)
{
    static const struct {
        enum dump_format format;
        size_t offset;
        const char *words;
    } cases[] = {
        {DUMP_TRIAGE, 0x34, "4294967295 processors"},
        {DUMP_TRIAGE, 0x2034, "4294967295 drivers"},
        {DUMP_TRIAGE, 0x207c, "4294967295 blocks of memory"},
        {DUMP_FULL, 0x88, "4294967295 runs of memory"},
        {DUMP_FULL, 0xa4, "a run of 18446744069414584"},
        {DUMP_BITMAP, 0x2030, "a map of 4294967295 pages"},
        {DUMP_BITMAP, 0x2004, "lacks its signature"},
        {DUMP_RANGES, 0x201c, "runs of memory"},
        {DUMP_PROCESS, 8, "4294967295 streams"},
        {DUMP_PROCESS, 136, "4294967295 threads"},
    };
    struct dump_builder builder = two_modules();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bytes file = dump_build(&builder, cases[i].format);
        struct dump dump;
        set_number(&file, cases[i].offset, UINT32_MAX, 4);
        open_bytes(&dump, &file);
        assert_contains(dump.damage, cases[i].words);
        dump_close(&dump);
        ARRAY_FREE(&file);
    }
    dump_builder_free(&builder);
}

RUN_TESTS(T(every_format_and_page_size_gives_back_its_memory),
          T(a_cut_dump_never_gives_wrong_bytes), T(overlapping_blocks_read_as_one),
          T(a_loop_in_the_module_list_keeps_each_module_once), T(absurd_counts_are_named))
