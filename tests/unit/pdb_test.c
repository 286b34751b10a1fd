/* What Microsoft's tools write and LLVM's do not. test_pdb.py has what both write. */
#include "decode/image/pdb/pdb.h"

#include "decode/support/text.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/pdb_example.h"

#define NOT_FOUND UINT32_MAX

static struct bytes file;
static struct pdb *pdb;

static void close_pdb(void)
{
    if (pdb)
        pdb_close(pdb);
    pdb = NULL;
    ARRAY_FREE(&file);
}

static void open_plan(struct pdb_plan plan)
{
    struct fault fault = {""};
    close_pdb();
    file = planned_pdb(&plan);
    pdb = pdb_open(view_of(&file), &fault);
    assert_string_equal(fault.text, "");
}

/* As "inner io.h:3 < outer main.c:9", and then what the PDB fell short of, in brackets. */
static const char *at(uint64_t offset)
{
    static char text[512];
    struct source_frames frames = {0};
    struct fault fault;
    text[0] = '\0';
    pdb_look_up(pdb, offset, &frames);
    ARRAY_EACH (frame, &frames) {
        text_append(text, sizeof text, "%s%s", frame > frames.items ? " < " : "", frame->function);
        if (frame->path[0] || frame->line)
            text_append(text, sizeof text, " %s:%u", frame->path, (unsigned)frame->line);
    }
    if (pdb_fell_short(pdb, &fault))
        text_append(text, sizeof text, "[%s]", fault.text);
    frames_free(&frames);
    return text;
}

static void assert_extent(uint64_t offset, uint64_t from, uint64_t to)
{
    struct source_frames frames = {0};
    pdb_look_up(pdb, offset, &frames);
    assert_int_equal(frames.extent.from, from);
    assert_int_equal(frames.extent.to, to);
    frames_free(&frames);
}

static uint32_t member(const char *type, const char *name)
{
    uint32_t bytes;
    return pdb_find_member(pdb, type, name, &bytes) ? bytes : NOT_FOUND;
}

static uint64_t symbol(const char *name)
{
    uint64_t offset;
    return pdb_find_symbol(pdb, name, &offset) ? offset : NOT_FOUND;
}

static const char *refusal(const void *data, size_t size)
{
    static struct fault fault;
    struct bytes bytes = {(uint8_t *)data, size, size};
    assert_false(pdb_read_identity(view_of(&bytes), &(struct build_identity){0}, &fault));
    assert_null(pdb_open(view_of(&bytes), &fault));
    return fault.text;
}

TEST(the_age_is_the_linkers)
{
    struct build_identity identity = {.timestamp = 7};
    open_plan(pdb_example());
    assert_true(pdb_read_identity(view_of(&file), &identity, &(struct fault){0}));
    assert_memory_equal(identity.pdb_guid, PLANNED_GUID, PDB_GUID_BYTES);
    assert_int_equal(identity.pdb_age, PLANNED_AGE);
    assert_int_equal(identity.timestamp, 7);
    close_pdb();
}

TEST(a_foreign_file_is_named)
{
    static const char *const cases[][2] = {
        {"", "is empty"},
        {"Microsoft C/C++ program database 2.00\r\n\032JG", "is a PDB 2.0"},
        {"BSJB\1", "is a .NET portable PDB"},
        {"Microsoft MSFZ Container\r\n\032ALD", "is a compressed PDB (MSFZ)"},
        {"MSCF", "is a cabinet archive"},
        {"<!DOCTYPE html>", "is a web page"},
        {"MZ\220", "is a Windows program, not a PDB"},
        {"version https://git-lfs", "is a Git LFS pointer, not a PDB"},
        {"HEADER    OXYGEN TRANSPORT", "is text, not a PDB"},
        {"\1\2\3", "is not a PDB"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_contains(refusal(cases[i][0], strlen(cases[i][0])), cases[i][1]);
}

TEST(a_file_cut_anywhere_is_refused)
{
    open_plan(pdb_example());
    for (size_t size = 1; size < file.count; size++)
        assert_contains(refusal(file.items, size), "is cut short");
    close_pdb();
}

TEST(a_damaged_container_is_refused)
{
    open_plan(pdb_example());
    file.items[32] = 1;
    assert_string_equal(refusal(file.items, file.count),
                        "is damaged: it claims blocks of 513 bytes");
    file.items[32] = 0;
    file.items[53] = 0x7f;
    assert_string_equal(refusal(file.items, file.count), "is damaged in its stream directory");
    close_pdb();
}

TEST(blocks_are_of_any_size_and_in_any_order)
{
    for (uint32_t size = 512; size <= 32768; size *= 2) {
        struct pdb_plan plan = pdb_example();
        plan.block_bytes = size;
        plan.is_scattered = plan.has_v2_contributions = true;
        plan.spare_streams = 20000; /* with small blocks, even the directory's map takes two */
        open_plan(plan);
        assert_string_equal(at(0x1020), "app::io::read io.h:101 < parse main.c:12");
        assert_int_equal(member("_KPRCB", "Farther"), 0x12340);
    }
    close_pdb();
}

TEST(lines_are_in_any_order_and_from_any_file)
{
    open_plan(pdb_example());
    assert_string_equal(at(0x1010), "parse main.c:10");
    assert_string_equal(at(0x1011), "parse main.c:11");
    assert_string_equal(at(0x106f), "parse main.c:12");
    assert_string_equal(at(0x1070), "parse io.h:70");
    assert_string_equal(at(0x1080), "parse io.h:0");
    assert_string_equal(at(0x1088), "parse io.h:0");
    assert_string_equal(at(0x110f), "parse main.c:14");
    assert_extent(0x1070, 0x1010, 0x1110);
    close_pdb();
}

TEST(procedures_are_of_every_kind)
{
    open_plan(pdb_example());
    assert_string_equal(at(0x1117), "private_id");
    assert_string_equal(at(0x1118), "");
    assert_string_equal(at(0x1120), "parallel");
    assert_string_equal(at(0x1130), "parallel_id");
    assert_string_equal(at(0x1144), "folded_first main.c:30");
    assert_string_equal(at(0x1170), "nested");
    assert_string_equal(at(0x1180), "outer");
    assert_string_equal(at(0x1190), ""); /* its public reaches no further than it does */
    assert_string_equal(at(0x1505), "Sleep");
    assert_string_equal(at(0x1506), "");
    assert_string_equal(at(0x1005), "parse");
    assert_extent(0x1009, 0x1005, 0x100a);
    assert_string_equal(at(0x100a), "");
    assert_string_equal(at(0x100001010), "");
    close_pdb();
}

TEST(inlined_calls_follow_their_annotations)
{
    const char *read = "app::io::read io.h:101 < parse main.c:12";
    open_plan(pdb_example());
    assert_string_equal(at(0x101f), "parse main.c:11");
    assert_string_equal(at(0x1023), read);
    assert_string_equal(at(0x1024),
                        "Buffer::size io.h:198 < app::io::read io.h:101 < parse main.c:12");
    assert_string_equal(at(0x102b),
                        "Buffer::size main.c:199 < app::io::read io.h:101 < parse main.c:12");
    assert_string_equal(at(0x102c), read);
    assert_string_equal(at(0x1040), "parse main.c:12");
    assert_string_equal(at(0x1050), read); /* counted from the last range's start, not its end */
    assert_string_equal(at(0x1058), "parse main.c:12");
    assert_string_equal(at(0x10a7), "distant other.c:16389 < parse main.c:14");
    assert_string_equal(at(0x10a8), "parse main.c:14");
    close_pdb();
}

TEST(a_chunk_is_named_for_its_function)
{
    open_plan(pdb_example());
    assert_string_equal(at(0x1800), "parse main.c:19");
    assert_string_equal(at(0x1804), "app::io::read io.h:103 < parse main.c:19");
    assert_string_equal(at(0x1014), "parse main.c:11");
    assert_string_equal(at(0x1810), "parse main.c:19");
    assert_string_equal(at(0x1824), "parse main.c:19");
    assert_string_equal(at(0x1830), "Buffer::size io.h:200 < parse main.c:19");
    assert_string_equal(at(0x1850), "_KeWait@8");
    assert_extent(0x1830, 0x1820, 0x1840);
    close_pdb();
}

TEST(a_public_reaches_no_further_than_it_can)
{
    open_plan(pdb_example());
    assert_string_equal(at(0x140f), "_KeWait@8");
    assert_extent(0x140f, 0x1400, 0x1410);
    assert_string_equal(at(0x1420), "Vector");
    assert_string_equal(at(0x143f), "?Run@Job@@QAEXXZ");
    assert_string_equal(at(0x1440), ""); /* a virtual table */
    assert_string_equal(at(0x147f), "__label");
    assert_extent(0x1450, 0x1450, 0x1480);
    assert_string_equal(at(0x1480), ""); /* a private function */
    assert_string_equal(at(0x14a0), "");
    assert_string_equal(at(0x2020), "");
    assert_string_equal(at(0x303f), "");
    assert_string_equal(at(0x30ff), "Paged");
    assert_string_equal(at(0x3100), "");

    struct pdb_plan plan = pdb_example();
    plan.contributions.count = 0;
    open_plan(plan);
    assert_string_equal(at(0x1410), "@KfRaise@4");
    assert_string_equal(at(0x14a0), "");
    assert_string_equal(at(0x303f), "");
    assert_extent(0x3040, 0x3040, 0x3100);
    close_pdb();
}

TEST(frame_data_tells_where_a_public_ends)
{
    struct pdb_plan plan = pdb_example();
    pdb_example_add_frames(&plan);
    open_plan(plan);
    assert_extent(0x1408, 0x1400, 0x1409);
    assert_string_equal(at(0x1409), "");
    assert_extent(0x1410, 0x1410, 0x1420);
    assert_extent(0x145f, 0x1450, 0x1460);
    assert_string_equal(at(0x1460), "");
    assert_string_equal(at(0x1470), "");
    assert_extent(0x305f, 0x3040, 0x3060);
    assert_string_equal(at(0x3060), "");

    plan = pdb_example();
    pdb_example_add_frames(&plan);
    pdb_example_reorder(&plan);
    open_plan(plan);
    assert_extent(0x1108, 0x1100, 0x1109);
    assert_string_equal(at(0x1109), "");

    plan = pdb_example();
    pdb_example_add_frames(&plan);
    plan.fpo.count--;
    open_plan(plan);
    assert_string_equal(at(0x1400), "[is damaged in its frame data]");
    close_pdb();
}

TEST(x86_names_lose_their_decoration)
{
    struct pdb_plan plan = pdb_example();
    plan.is_x86 = true;
    open_plan(plan);
    assert_string_equal(at(0x1400), "KeWait");
    assert_string_equal(at(0x1410), "KfRaise");
    assert_string_equal(at(0x1420), "Vector");
    assert_string_equal(at(0x1430), "?Run@Job@@QAEXXZ");
    assert_string_equal(at(0x1450), "_label");
    assert_int_equal(symbol("KfRaise"), 0x1410);
    close_pdb();
}

TEST(reordered_code_is_traced_back)
{
    struct pdb_plan plan = pdb_example();
    pdb_example_reorder(&plan);
    open_plan(plan);
    assert_string_equal(at(0x1020), "");
    assert_string_equal(at(0x1100), "_KeWait@8");
    assert_string_equal(at(0x1130), "parse main.c:10");
    assert_string_equal(at(0x1140), "app::io::read io.h:101 < parse main.c:12");
    assert_string_equal(at(0x1150), "");
    assert_string_equal(at(0x1220), "parse io.h:70");
    assert_extent(0x1110, 0x1110, 0x1150);
    assert_extent(0x114f, 0x1110, 0x1150);
    assert_extent(0x1220, 0x1200, 0x12c0);
    assert_extent(0x12c0, 0x12c0, 0x12c8);
    assert_int_equal(symbol("KiProcessorBlock"), 0x7020);
    assert_int_equal(symbol("private_id"), NOT_FOUND);
    close_pdb();
}

TEST(a_symbol_is_found_if_it_is_the_only_one)
{
    open_plan(pdb_example());
    assert_int_equal(symbol("KiProcessorBlock"), 0x2020);
    assert_int_equal(symbol("Paged"), 0x3040);
    assert_int_equal(symbol("private_id"), 0x1110);
    assert_int_equal(symbol("once"), 0x2030);
    assert_int_equal(symbol("twice"), NOT_FOUND);
    assert_int_equal(symbol("stale"), NOT_FOUND);
    assert_int_equal(symbol("Page"), NOT_FOUND);
    assert_int_equal(symbol("PagedOut"), NOT_FOUND);
    close_pdb();
}

TEST(members_are_found_wherever_they_are_listed)
{
    open_plan(pdb_example());
    assert_int_equal(member("_KPRCB", NULL), 0x20000);
    assert_int_equal(member("_KPRCB", "Number"), 0x24);
    assert_int_equal(member("_KPRCB", "Far"), 0x8100);
    assert_int_equal(member("_KPRCB", "Farther"), 0x12340);
    assert_int_equal(member("_KPRCB", "Armed"), 0x44);
    assert_int_equal(member("_KPRCB", "Timer.Armed"), 0x84);
    assert_int_equal(member("_KPRCB", "Number.Armed"), NOT_FOUND);
    assert_int_equal(member("_KPRCB", "None"), NOT_FOUND);
    assert_false(pdb_fell_short(pdb, &(struct fault){0}));
    assert_int_equal(member("_OPAQUE", NULL), NOT_FOUND);
    assert_int_equal(member("Endless", "None"), NOT_FOUND);
    close_pdb();
}

TEST(what_a_pdb_lacks_is_left_out)
{
    struct pdb_plan plan = pdb_example();
    plan.ids.count = 0;
    plan.ids.records.count = 0;
    open_plan(plan);
    assert_string_equal(at(0x1020), " io.h:101 < parse main.c:12");

    plan = pdb_example();
    plan.is_fastlink = true;
    plan.compilands[0].symbols.count = 0;
    open_plan(plan);
    assert_contains(at(0x1020), "?parse@@YAXXZ main.c:12[was linked with /DEBUG:FASTLINK");
    close_pdb();
}

TEST(damage_is_told_and_spoils_only_its_part)
{
    struct pdb_plan plan = pdb_example();
    plan.compilands[0].symbols.count -= 2;
    open_plan(plan);
    for (int time = 0; time < 2; time++) {
        assert_string_equal(at(0x1110), "[is damaged in the symbols of an object file]");
        assert_string_equal(at(0x3040), "Paged");
    }

    plan = pdb_example();
    plan.compilands[0].subsections.count -= 2;
    open_plan(plan);
    assert_string_equal(at(0x1010), "parse[is damaged in its line tables]");

    plan = pdb_example();
    plan.ids.runs.items[8]--; /* which would give each record its neighbour's number */
    open_plan(plan);
    assert_string_equal(at(0x1020),
                        " io.h:101 < parse main.c:12[is damaged in its names of inlined code]");

    plan = pdb_example();
    plan.strings.count = 0;
    open_plan(plan);
    assert_string_equal(at(0x1010), "parse[is damaged in its table of file names]");

    plan = pdb_example();
    plan.symbol_records.count = 8;
    plan.types.records.items[0] += 4;
    open_plan(plan);
    assert_string_equal(at(0x3040), "[is damaged in its public symbols]");
    assert_int_equal(symbol("Paged"), NOT_FOUND);
    assert_int_equal(member("_KPRCB", NULL), NOT_FOUND);
    close_pdb();
}

RUN_TESTS(T(the_age_is_the_linkers), T(a_foreign_file_is_named), T(a_file_cut_anywhere_is_refused),
          T(a_damaged_container_is_refused), T(blocks_are_of_any_size_and_in_any_order),
          T(lines_are_in_any_order_and_from_any_file), T(procedures_are_of_every_kind),
          T(inlined_calls_follow_their_annotations), T(a_chunk_is_named_for_its_function),
          T(a_public_reaches_no_further_than_it_can), T(frame_data_tells_where_a_public_ends),
          T(x86_names_lose_their_decoration), T(reordered_code_is_traced_back),
          T(a_symbol_is_found_if_it_is_the_only_one), T(members_are_found_wherever_they_are_listed),
          T(what_a_pdb_lacks_is_left_out), T(damage_is_told_and_spoils_only_its_part))
