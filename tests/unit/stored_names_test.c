/* What stands between the symbol files and the model: tenants, methods and the stored names. */
#include "tests/support/check.h"

#include "decode/fact.h"
#include "decode/stacks/names.h"
#include "decode/stacks/tenancy.h"
#include "sources/files/renaming.h"
#include "sources/symbols/resolver.h"

static const uint64_t BASE = UINT64_C(0x7f0000001000), KERNEL = UINT64_C(0xfffff80000100000);

static uint64_t place(struct tenancy *tenancy, const char *path, uint64_t base, int64_t from_ns)
{
    struct module module = {base, 0x2000, .path = path};
    return tenancy_place(tenancy, &module, from_ns) ? module.base : 0;
}

TEST(a_module_that_replaces_another_gets_other_addresses)
{
    struct tenancy tenancy = {0};
    assert_int_equal(place(&tenancy, "tidy.so", BASE, 10), BASE);
    assert_int_equal(place(&tenancy, "apart.so", BASE + 0x2000, 15), BASE + 0x2000);
    uint64_t sloppy = place(&tenancy, "sloppy.so", BASE + 0x1000, 20);
    assert_true(sloppy != 0 && sloppy != BASE + 0x1000);
    assert_int_equal(place(&tenancy, "tidy.so", BASE, 30), 0);

    assert_int_equal(tenancy_tag(&tenancy, BASE + 0x1010, 5), BASE + 0x1010);
    assert_int_equal(tenancy_tag(&tenancy, BASE + 0x1010, 19), BASE + 0x1010);
    assert_int_equal(tenancy_tag(&tenancy, BASE + 0x1010, 20), sloppy + 0x10);
    assert_int_equal(tenancy_tag(&tenancy, BASE + 0x1010, 30), BASE + 0x1010);
    assert_int_equal(tenancy_tag(&tenancy, 0x1234, 20), 0x1234);
    tenancy_free(&tenancy);
}

TEST(tenants_may_be_told_in_any_order_and_a_driver_stays_in_the_kernel)
{
    struct tenancy tenancy = {0};
    assert_int_equal(place(&tenancy, "late.sys", KERNEL, 50), KERNEL);
    uint64_t early = place(&tenancy, "early.sys", KERNEL, 0);
    assert_true(early != KERNEL && is_kernel_address(early));
    assert_int_equal(tenancy_tag(&tenancy, KERNEL + 8, 49), early + 8);
    assert_int_equal(tenancy_tag(&tenancy, KERNEL + 8, 50), KERNEL + 8);
    tenancy_free(&tenancy);
}

TEST(the_newest_method_at_an_address_names_it)
{
    struct method_table table = {0};
    struct method found;
    methods_add(&table, &(struct method){{0x1ff0, 0x4010}, "old", "a", 0});
    methods_add(&table, &(struct method){{0x3000, 0x3020}, "new", "b", 0});
    methods_add(&table, &(struct method){{0, UINT64_MAX}, "absurd", "c", 0});
    const struct {
        uint64_t address;
        const char *name;
    } cases[] = {{0x1fef, NULL},  {0x1ff0, "old"}, {0x3000, "new"}, {0x301f, "new"},
                 {0x3020, "old"}, {0x400f, "old"}, {0x4010, NULL}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(methods_find(&table, cases[i].address, &found), cases[i].name != NULL);
        if (cases[i].name)
            assert_string_equal(found.name, cases[i].name);
    }
    methods_free(&table);
}

static struct event next_fact(struct reader *facts, enum event_kind kind, const char *wanted)
{
    struct event fact;
    char text[TEXT_LIMIT_BYTES];
    assert_true(fact_next(facts, &fact, text));
    assert_int_equal(fact.kind, kind);
    assert_string_equal(text, wanted);
    return fact;
}

TEST(frames_are_stored_from_the_outside_in_and_without_folders)
{
    struct source_frames frames = {0};
    struct bytes facts = {0};
    frames_add(&frames, "std::vector<int>::resize", "/usr/include/c++/12/bits/stl_vector.h", 1011);
    frames_add(&frames, "re\nad", "C:\\Users\\ann\\read.cpp", 7);
    frames_add(&frames, "main", "/home/ann/main.cpp", 30);
    names_put_frames(&facts, (struct code_address){9, 0x1234}, 0x234, "shop", &frames);

    struct reader reader = bytes_reader(&facts);
    assert_int_equal(next_fact(&reader, FACT_SYMBOL, "main\nshop\nmain.cpp").symbol.line, 30);
    struct event fact = next_fact(&reader, FACT_INLINED, "re ad\n\nread.cpp");
    assert_true(fact.inlined.depth == 1 && fact.inlined.line == 7);
    fact = next_fact(&reader, FACT_INLINED, "std::vector<int>::resize\n\nstl_vector.h\nlibrary");
    assert_true(fact.inlined.depth == 2 && fact.inlined.line == 1011);
    assert_int_equal(reader.left, 0);
    frames_free(&frames);
    ARRAY_FREE(&facts);
}

TEST(a_module_keeps_its_identity_and_loses_its_folders)
{
    static const char stored[] = "a.sys\n0a0b00\n000102030405060708090a0b0c0d0e0f\n17\na.pdb";
    struct module module = {BASE, 0x5000, .path = "C:\\Users\\ann\\a.sys",
                            .identity.timestamp = 0x5e0be100};
    struct bytes facts = {0};
    identity_set_build_id(&module.identity, (uint8_t[]){10, 11, 0}, 3);
    identity_set_pdb(&module.identity,
                     (uint8_t[]){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}, 17,
                     "D:\\ann\\a.pdb");
    names_put_module(&facts, 4, &module);
    names_put_module(&facts, 4, &(struct module){.path = "/no/identity.so"});

    struct reader reader = bytes_reader(&facts);
    struct event fact = next_fact(&reader, FACT_MODULE, stored);
    assert_int_equal(reader.left, 0);
    struct module read = names_read_module(&fact, stored);
    assert_true(read.base == BASE && read.size == 0x5000);
    assert_memory_equal(&read.identity, &module.identity, sizeof read.identity);
    module_free(&read);

    read = names_read_module(&fact, "../../etc/passwd\nxyz\n00\n1\n../a.pdb");
    assert_string_equal(read.path, "passwd");
    assert_false(module_has_build_id(&read) || identity_has_pdb(&read.identity));
    module_free(&read);
    ARRAY_FREE(&facts);
}

static void put_name(struct bytes *facts, uint64_t offset, const char *function, uint32_t line)
{
    struct source_frames frames = {0};
    frames_add(&frames, function, line ? "a.c" : NULL, line);
    names_put_frames(facts, (struct code_address){4, BASE + offset}, offset, "a.dll", &frames);
    frames_free(&frames);
}

TEST(a_later_name_replaces_a_stored_one_only_if_it_says_more)
{
    struct symbols *symbols = symbols_open();
    struct renaming renaming = {0};
    struct bytes facts = {0}, encoded = {0};
    put_name(&facts, 1, "", 0);
    put_name(&facts, 2, "", 0);
    put_name(&facts, 3, "stored", 0);
    put_name(&facts, 4, "stored", 0);
    names_put_module(&facts, 4,
                     &(struct module){BASE, 0x5000, .path = "a.dll", .identity.timestamp = 1});
    renaming_read(&renaming, chunk_encode_facts(&encoded, &facts), symbols);

    facts.count = 0;
    put_name(&facts, 1, "", 0);
    put_name(&facts, 2, "exported", 0);
    put_name(&facts, 3, "exported", 0);
    put_name(&facts, 4, "private", 12);
    renaming_filter(&renaming, &facts);
    struct reader reader = bytes_reader(&facts);
    assert_int_equal(next_fact(&reader, FACT_SYMBOL, "exported\na.dll\n").symbol.offset, 2);
    struct event fact = next_fact(&reader, FACT_SYMBOL, "private\na.dll\na.c");
    assert_true(fact.symbol.offset == 4 && fact.time_ns > 0);
    assert_int_equal(reader.left, 0);
    symbols_close(symbols);
    renaming_free(&renaming);
    ARRAY_FREE(&facts);
    ARRAY_FREE(&encoded);
}

struct growing_map {
    bool has_method, is_closed;
};

static void read_map(void *context, struct method_sink sink)
{
    if (((struct growing_map *)context)->has_method)
        sink.take(sink.context, &(struct method){{BASE, BASE + 16}, "compiled", "jit", 0});
}

static void close_map(void *context)
{
    ((struct growing_map *)context)->is_closed = true;
}

TEST(a_method_that_is_told_late_still_names_its_address)
{
    struct symbols *symbols = symbols_open();
    struct growing_map map = {0};
    struct bytes facts = {0};
    symbols_add_method_source(symbols, 4, (struct method_source){read_map, close_map, &map});
    symbols_request(symbols, 4, BASE + 3);
    for (int round = 0; round < 2; round++) {
        assert_true(symbols_await(symbols, true, 120 * NS_PER_S));
        symbols_take(symbols, &facts);
        assert_int_equal(facts.count > 0, round);
        map.has_method |= round == 0;
        symbols_seek_methods(symbols);
    }
    struct reader reader = bytes_reader(&facts);
    assert_int_equal(next_fact(&reader, FACT_SYMBOL, "compiled\njit\n").symbol.offset, 3);
    symbols_close(symbols);
    assert_true(map.is_closed);
    ARRAY_FREE(&facts);
}

TEST(the_files_of_programs_that_have_ended_do_not_all_stay_open)
{
    struct resolver resolver = {0};
    const struct module library = {2 * BASE, 0x1000, .path = "shared.so"};
    resolver_add_module(&resolver, 1, &library);
    for (uint32_t pid = 2; pid < 500; pid++) {
        resolver_add_module(&resolver, pid, &library);
        resolver_add_module(
            &resolver, pid,
            &(struct module){BASE, 0x1000, .path = "a.out", .identity.local_id = pid});
        resolver_answer(&resolver, (struct code_address){pid, library.base}, 0);
        resolver_answer(&resolver, (struct code_address){pid, BASE}, 0);
        resolver_forget(&resolver, pid);
    }
    size_t open_count = 0;
    ARRAY_EACH (file, &resolver.catalog.files)
        open_count += (*file)->is_open;
    assert_int_equal(open_count, 1 + 32);
    assert_true(catalog_add(&resolver.catalog, &library)->is_open);
    resolver_free(&resolver);
}

RUN_TESTS(T(a_module_that_replaces_another_gets_other_addresses),
          T(tenants_may_be_told_in_any_order_and_a_driver_stays_in_the_kernel),
          T(the_newest_method_at_an_address_names_it),
          T(frames_are_stored_from_the_outside_in_and_without_folders),
          T(a_module_keeps_its_identity_and_loses_its_folders),
          T(a_later_name_replaces_a_stored_one_only_if_it_says_more),
          T(the_files_of_programs_that_have_ended_do_not_all_stay_open),
          T(a_method_that_is_told_late_still_names_its_address))
