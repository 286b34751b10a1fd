#include "tests/support/check.h"

#include "decode/support/text.h"
#include "sources/linux/symbols/perf_map.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static char path[64], other_path[64];
static struct method_source source;

static int open_source(void **state)
{
    struct perf_map_writer writer;
    (void)state;
    snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
    snprintf(other_path, sizeof other_path, "/tmp/perf-%d.other", (int)getpid());
    unlink(path);
    assert_true(perf_map_describe_writer((uint32_t)getpid(), &writer));
    source = perf_map_open(&writer);
    return 0;
}

static int close_source(void **state)
{
    (void)state;
    source.close(source.context);
    unlink(path);
    unlink(other_path);
    return 0;
}

static void put(const char *where, const char *mode, const char *text)
{
    FILE *file = fopen(where, mode);
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static void take_name(void *names, const struct method *method)
{
    text_append(names, 256, "%s;", method->name);
}

static void assert_new(const char *expected)
{
    char names[256] = "";
    source.read_new(source.context, (struct method_sink){take_name, names});
    assert_string_equal(names, expected);
}

TEST(a_line_waits_for_its_end)
{
    assert_new("");
    put(path, "w", "1000 10 first\n2000 10 sec");
    assert_new("first;");
    assert_new("");
    put(path, "a", "ond one\r\nnonsense\n\n3000 10 third\n");
    assert_new("second one;third;");
}

TEST(a_map_that_is_written_anew_is_read_anew)
{
    put(path, "w", "1000 10 first\n");
    assert_new("first;");
    put(path, "w", "1000 10 other\n2000 10 more\n");
    assert_new("other;more;");
    put(path, "w", "1 1 a\n");
    assert_new("a;");
}

TEST(what_an_earlier_process_left_is_not_read)
{
    put(path, "w", "1000 10 stale\n");
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){{1000, 0}, {1000, 0}}, 0), 0);
    assert_new("");
    put(path, "a", "2000 10 appended\n");
    assert_new("appended;");
}

TEST(of_a_huge_map_the_end_is_read)
{
    put(path, "w", "1000 10 oldest\n");
    assert_int_equal(truncate(path, (off_t)1 << 36), 0);
    put(path, "a", "1500 10 part of the long line\n2000 10 newest\n");
    assert_new("newest;");
}

TEST(what_is_planted_there_is_not_read)
{
    put(other_path, "w", "1000 10 planted\n");
    assert_int_equal(symlink(other_path, path), 0);
    assert_new("");
    assert_int_equal(unlink(path) | link(other_path, path), 0);
    assert_new("");
    assert_int_equal(unlink(path) | mkfifo(path, 0666), 0);
    assert_new("");
    assert_int_equal(rename(other_path, path), 0);
    assert_new("planted;");
}

TEST(another_user_s_map_is_not_read)
{
    put(path, "w", "1000 10 planted\n");
    if (geteuid() != 0)
        skip(); /* only root can give a file away */
    assert_int_equal(chown(path, NOBODY, NOBODY), 0);
    assert_new("");
}

#define WITH_SOURCE(test) cmocka_unit_test_setup_teardown(test, open_source, close_source)

RUN_TESTS(WITH_SOURCE(a_line_waits_for_its_end),
          WITH_SOURCE(a_map_that_is_written_anew_is_read_anew),
          WITH_SOURCE(what_an_earlier_process_left_is_not_read),
          WITH_SOURCE(of_a_huge_map_the_end_is_read),
          WITH_SOURCE(what_is_planted_there_is_not_read),
          WITH_SOURCE(another_user_s_map_is_not_read))
