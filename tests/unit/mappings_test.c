/* The table of mappings against a naive model. */
#include "decode/heap/mappings.h"
#include "tests/support/check.h"

enum { PAGE_COUNT = 200 };

static void put(struct mappings *table, uint64_t start, uint64_t size, uint32_t stack)
{
    struct mapping_edit edit;
    mappings_plan(table, &(struct mapping){start, start + size, size, stack, 0}, &edit);
    ARRAY_RESERVE(table, table->count + MAPPING_EDIT_LIMIT);
    mappings_apply(table, &edit);
}

TEST(every_address_has_the_stack_that_last_mapped_it)
{
    struct mappings table = {0};
    uint32_t naive[PAGE_COUNT] = {0};
    uint64_t seed = 15;
    for (int round = 0; round < 5000; round++) {
        uint64_t size = random_below(&seed, round % 50 ? 4 : 60);
        uint64_t start = random_below(&seed, PAGE_COUNT - size);
        uint32_t stack = (uint32_t)random_below(&seed, 3);
        put(&table, start, size, stack);
        for (uint64_t page = start; page < start + size; page++)
            naive[page] = stack;
        for (uint64_t page = 0; page < PAGE_COUNT; page++) {
            const struct mapping *found = mappings_find(&table, page);
            assert_int_equal(found ? found->stack : 0, naive[page]);
        }
        for (size_t i = 1; i < table.count; i++)
            assert_true(table.items[i].end <= table.items[i - 1].start);
    }
    ARRAY_FREE(&table);
}

TEST(like_neighbours_take_one_place_and_are_still_counted)
{
    struct mappings table = {0};
    for (uint64_t i = 0; i < 100; i++)
        put(&table, 1000 - 5 * i, 5, 7);
    assert_int_equal(table.count, 1);
    assert_int_equal(mapping_count(table.items), 100);
    put(&table, 900, 5, 0);
    assert_int_equal(table.count, 2);
    assert_int_equal(mapping_count(&table.items[0]), 20);
    assert_int_equal(mapping_count(&table.items[1]), 79);
    put(&table, 900, 5, 7);
    assert_int_equal(table.count, 1);
    put(&table, 1005, 6, 7);
    assert_int_equal(table.count, 2);
    ARRAY_FREE(&table);
}

RUN_TESTS(T(every_address_has_the_stack_that_last_mapped_it),
          T(like_neighbours_take_one_place_and_are_still_counted))
