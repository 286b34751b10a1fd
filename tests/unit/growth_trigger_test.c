/* When the growth trigger fires, for known courses. */
#include "decode/support/text.h"
#include "tests/support/check.h"
#include "tests/support/memory_story.h"
#include "tests/support/watching.h"

/* clang-format off */
COURSE(shared, BASE, s * MIB)
COURSE(warm_up, BASE + MIN(s, 4) * 3 * MIB)
COURSE(late_warm_up, BASE + (CLAMP(s, 20, 28) - 20) * 3 * MIB)
COURSE(late_start, s < 20 ? 0 : (s - 19) * 3 * MIB)
COURSE(late_growth, BASE + (MAX(s, 20) - 20) * 3 * MIB)
COURSE(long_warm_up, BASE + MIN(s, 7) * 3 * MIB)
COURSE(warm_up_and_creep, BASE + MIN(s, 8) * 3 * MIB + s * 4 * KIB)
COURSE(jump_and_warm_up, BASE + (s > 0) * 8 * MIB + (CLAMP(s, 5, 13) - 5) * 3 * MIB)
COURSE(two_jumps, BASE + (s >= 10) * BASE + (s >= 22) * BASE)
COURSE(short_steps, BASE + s / 5 * 10 * MIB)
COURSE(long_steps, BASE + s / 17 * 34 * MIB)
COURSE(late_steps, BASE + (s - MIN(s, 200)) / 8 * 16 * MIB)
COURSE(started_steps, s ? 16 * MIB + (s - 1) / 8 * 16 * MIB : 4 * KIB)
COURSE(collected_steps, MIN(s, 3) * 18 * MIB + (s - MIN(s, 3)) * 2 / 13 * 12 * MIB + 4 * KIB)
COURSE(slow_steps, BASE + s / 17 * 6 * MIB)
COURSE(two_leaks, BASE + (MIN(s, 30) + s - MIN(s, 100)) * MIB)
COURSE(leak_then_jump, BASE + MIN(s, 60) * MIB + (s >= 75) * 20 * MIB)
COURSE(fast_teeth, BASE + s % 8 * 4 * MIB)
/* clang-format on */

/* The seconds in which it fires. */
static const char *firings(struct moment (*course)(uint64_t))
{
    static const struct trigger trigger = {TRIGGER_GROWTH, MIB / 2, "", NULL};
    static char log[64];
    struct watching watching;
    play_story(&(struct story){course, .seconds = 300}, watching_open(&watching, &trigger));
    log[0] = '\0';
    ARRAY_EACH (firing, &watching.firings)
        text_append(log, sizeof log, "%d;", (int)(firing->time_ns / NS_PER_S));
    watching_close(&watching);
    return log;
}

TEST(the_trigger_waits_for_ten_seconds_of_growth)
{
    assert_string_equal(firings(warm_up), "");
    assert_string_equal(firings(late_warm_up), "");
    assert_string_equal(firings(shared), "10;");
    assert_string_equal(firings(late_start), "30;");
    assert_string_equal(firings(late_growth), "30;");
    assert_string_equal(firings(long_warm_up), "");
    assert_string_equal(firings(warm_up_and_creep), "");
    assert_string_equal(firings(jump_and_warm_up), "");
    assert_string_equal(firings(two_jumps), "");
    assert_string_equal(firings(fast_teeth), "");
    assert_string_equal(firings(two_leaks), "10;110;");
    assert_string_equal(firings(leak_then_jump), "10;");
}

TEST(a_leak_in_steps_fires_once_at_its_third)
{
    assert_string_equal(firings(short_steps), "15;");
    assert_string_equal(firings(long_steps), "51;");
    assert_string_equal(firings(late_steps), "224;");
    assert_string_equal(firings(started_steps), "17;");
    assert_string_equal(firings(collected_steps), "16;");
    assert_string_equal(firings(slow_steps), "");
}

RUN_TESTS(T(the_trigger_waits_for_ten_seconds_of_growth),
          T(a_leak_in_steps_fires_once_at_its_third))
