/* Interned stacks, from their addresses to their named frames, with no feature around them. */
#include "decode/fact.h"
#include "decode/stacks/table.h"
#include "sources/symbols/symbols.h"
#include "tests/support/check.h"
#include "views/model/call_stack.h"

#define STACK(...)                                                                                 \
    ((struct stack){(uint64_t[]){__VA_ARGS__}, COUNT_OF(((uint64_t[]){__VA_ARGS__}))})

TEST(a_stack_keeps_its_number_when_the_table_is_full)
{
    struct stack_table table = {0};
    assert_int_equal(stack_table_intern(&table, STACK(1, 2), 0, 4), 1);
    assert_int_equal(stack_table_intern(&table, STACK(2, 1), 0, 4), 2);
    assert_int_equal(stack_table_intern(&table, STACK(1, 2), 1, 4), 3);
    assert_int_equal(stack_table_intern(&table, (struct stack){0}, 0, 4), 4);
    assert_int_equal(stack_table_intern(&table, STACK(1), 0, 4), 0);
    assert_int_equal(stack_table_intern(&table, STACK(2, 1), 0, 4), 2);
    assert_int_equal(stack_table_at(&table, 2).frames[0], 2);
    assert_int_equal(stack_table_at(&table, 4).depth, 0);
    stack_table_free(&table);
}

TEST(a_frame_does_not_cancel_a_tag)
{
    struct stack_table table = {0};
    assert_int_equal(stack_table_intern(&table, STACK(0x401000, 0x402000), 0, 2), 1);
    assert_int_equal(stack_table_intern(&table, STACK(0x401100, 0x402000), 1, 2), 2);
    stack_table_free(&table);
}

TEST(the_stored_form_holds_only_whole_frames)
{
    char text[TEXT_LIMIT_BYTES];
    uint64_t frames[FRAME_LIMIT];
    assert_int_equal(stack_write(STACK(0x401a2f, 0x10), text), 9);
    assert_string_equal(text, "401a2f 10");
    assert_int_equal(stack_read("401a2f 10 ?", frames), 2);
    assert_int_equal(frames[0], 0x401a2f);

    memset(frames, 0xff, sizeof frames);
    stack_write((struct stack){frames, FRAME_LIMIT}, text);
    assert_int_equal(stack_read(text, frames), 60);
    assert_int_equal(frames[59], UINT64_MAX);
}

TEST(a_told_stack_comes_back_with_names)
{
    enum { PID = 7 };
    struct symbols *symbols = symbols_open();
    struct stack_table table = {0};
    struct code_addresses unnamed = {0};
    struct bytes facts = {0};
    struct event fact = event_make(FACT_MARK, 0, 0); /* any kind can carry one */
    symbols_add_module(symbols, PID, &(struct module){0x1000, 0x800, .path = "/none/a.so"});
    stack_table_intern(&table, STACK(0x1010, 0x1020), 0, 2);
    stack_table_intern(&table, STACK(0x1800, 0x1020, 0x9000), 0, 2);
    for (uint32_t number = 1; number <= 2; number++) {
        fact.mark.at_ns = number;
        stack_table_tell(&table, number, &fact, PID, &facts, &unnamed);
    }
    assert_int_equal(unnamed.count, 4);
    symbols_request_all(symbols, &unnamed);
    assert_int_equal(unnamed.count, 0);
    assert_true(symbols_await(symbols, true, 120 * NS_PER_S));
    symbols_take(symbols, &facts);

    struct fact_table known = {0};
    struct event each;
    char text[TEXT_LIMIT_BYTES];
    for (struct reader reader = bytes_reader(&facts); fact_next(&reader, &each, text);)
        fact_table_put(&known, &each, text);
    struct call_stack stack;
    struct frame_table frames = {.facts = &known};
    call_stack_read(&frames, fact_find(&known, &fact), PID, &stack);
    call_stack_describe(&stack, text, sizeof text);
    assert_string_equal(text, "a.so+0x800 < a.so+0x20 < 0x9000");

    frame_table_clear(&frames);
    fact_table_free(&known);
    ARRAY_FREE(&facts);
    ARRAY_FREE(&unnamed);
    stack_table_free(&table);
    symbols_close(symbols);
}

RUN_TESTS(T(a_stack_keeps_its_number_when_the_table_is_full), T(a_frame_does_not_cancel_a_tag),
          T(the_stored_form_holds_only_whole_frames), T(a_told_stack_comes_back_with_names))
