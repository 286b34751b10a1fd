/* cmocka with the headers that it needs first, and a few checks of our own. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "decode/support/bytes.h"

#define TEST(name) static void name(void **state __attribute__((unused)))
#define T(name) cmocka_unit_test(name)
#define RUN_TESTS(...)                                                                             \
    int main(void)                                                                                 \
    {                                                                                              \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                           \
        return cmocka_run_group_tests(tests, NULL, NULL);                                          \
    }

#define assert_contains(text, part) check_contains(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) check_contains(text, part, false, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, bool wanted, const char *file, int line);

/* Compares text with tests/expected/NAME. With UPDATE_EXPECTED set, it writes that file first. */
#define assert_matches_file(text, name) check_matches_file(text, name, __FILE__, __LINE__)
void check_matches_file(const char *text, const char *name, const char *file, int line);

/* Appends the bytes of text such as "01 ff 0002". */
void put_hex(struct bytes *out, const char *hex);
/* A file under tests/, with a NUL past its end. The caller frees it. */
struct bytes read_test_file(const char *name);

/* A seeded generator, the same on every system: a number below `limit`. */
uint64_t random_below(uint64_t *seed, uint64_t limit);
