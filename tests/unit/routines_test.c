/* Where probes go, in small functions whose every instruction is known. */
#include "decode/heap/routines.h"
#include "tests/support/check.h"

enum { BASE = 0x1000, SPACING = 0x20 };

struct bench {
    struct bytes code;
    struct routines routines;
};

/* Each text is a function, and they lie SPACING apart with `ret` bytes between them. */
static const struct routines *lay_out(struct bench *bench, const char *const *functions)
{
    *bench = (struct bench){0};
    for (; *functions; functions++) {
        size_t start = bench->code.count;
        put_hex(&bench->code, *functions);
        *ARRAY_PUSH(&bench->routines.extents) =
            (struct routine){(int64_t)(BASE + start), bench->code.count - start};
        while (bench->code.count % SPACING != 0)
            bytes_put_u8(&bench->code, 0xc3);
    }
    *ARRAY_PUSH(&bench->routines.parts) = (struct code_part){BASE, bytes_reader(&bench->code)};
    return &bench->routines;
}

#define FUNCTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void close_bench(struct bench *bench)
{
    routines_free(&bench->routines);
    ARRAY_FREE(&bench->code);
}

/* Of the first function, as offsets from it. A star marks one that passes its result on. */
static void assert_exits(struct bench *bench, const char *expected)
{
    exit_list exits = {0};
    struct bytes found = {0};
    bytes_printf(&found, "%s", "");
    routine_find_exits(&bench->routines, BASE, &exits);
    ARRAY_EACH (way_out, &exits)
        bytes_printf(&found, "%x%s ", (unsigned)(way_out->address - BASE),
                     way_out->is_passing ? "*" : "");
    assert_string_equal((const char *)found.items, expected);
    ARRAY_FREE(&found);
    ARRAY_FREE(&exits);
    close_bench(bench);
}

TEST(exits_are_found_through_jumps_and_stubs_but_not_calls)
{
    struct bench bench;
    lay_out(&bench, FUNCTIONS("b8c3c3c3c3 e876000000 7414 c3 eb31", /* mov, call, je, ret, jmp */
                              "c3 ebdd",                            /* ret, and a jump back */
                              "f30f1efa ff25b60f0000",              /* a stub for slot 0x2000 */
                              "90 c3", "c3"));
    *ARRAY_PUSH(&bench.routines.slots) = (struct routine_slot){0x2000, BASE + 3 * SPACING};
    assert_exits(&bench, "c 20 61 ");
}

TEST(a_jump_to_memset_is_an_exit_and_memset_gets_no_probe)
{
    struct bench bench;
    lay_out(&bench, FUNCTIONS("741e eb1c", "c3"));
    routines_add_passer(&bench.routines, BASE + SPACING);
    assert_exits(&bench, "2* ");
}

TEST(doubtful_code_gets_no_probe)
{
    /* An invalid instruction, one that runs past the end, and a jump to between the functions. */
    static const char *const functions[] = {"c3 06", "c3 b800", "eb10"};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        struct bench bench;
        lay_out(&bench, FUNCTIONS(functions[i]));
        assert_exits(&bench, "");
    }
}

TEST(an_entry_is_probed_where_that_is_cheap_and_nothing_has_changed)
{
    static const struct {
        const char *code;
        unsigned site, forwards_to;
    } cases[] = {
        {"f30f1efa 53 5b c3", 4, 0},       /* endbr64, push */
        {"4885ff 7400 c3", 3, 0},          /* test rdi, je */
        {"4889f8 53 5b 75fc c3", 0, 0},    /* a loop comes back to the push */
        {"4883ec08 53 c3", 0, 0},          /* the stack pointer moves */
        {"488907 53 c3", 0, 0},            /* memory is written */
        {"4889f7 eb1b", 0, BASE + SPACING} /* an argument changes, and then it jumps on */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct bench bench;
        const struct routines *routines = lay_out(&bench, FUNCTIONS(cases[i].code, "c3"));
        assert_int_equal(routine_entry_site(routines, BASE), BASE + cases[i].site);
        assert_int_equal(routine_forwards_to(routines, BASE), cases[i].forwards_to);
        close_bench(&bench);
    }
}

RUN_TESTS(T(exits_are_found_through_jumps_and_stubs_but_not_calls),
          T(a_jump_to_memset_is_an_exit_and_memset_gets_no_probe), T(doubtful_code_gets_no_probe),
          T(an_entry_is_probed_where_that_is_cheap_and_nothing_has_changed))
