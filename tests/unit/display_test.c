/* How keys reach the loop. */
#include "tests/support/check.h"
#include "tui/display.h"

static int sent, first_click;

/* Keys, and then the mouse without end. */
static bool flood(struct input *input)
{
    *input = (struct input){sent < first_click ? 'j' : KEY_CODE_WHEEL_DOWN, sent, 0};
    sent++;
    return true;
}

TEST(a_turn_ends_at_its_limit_whatever_stands_there)
{
    struct input keys[DISPLAY_TURN_KEYS];
    for (first_click = 0; first_click <= DISPLAY_TURN_KEYS + 1; first_click++) {
        sent = 0;
        assert_int_equal(display_read_turn(flood, keys), DISPLAY_TURN_KEYS);
        assert_int_equal(display_read_turn(flood, keys), DISPLAY_TURN_KEYS);
        assert_int_equal(keys[0].x, DISPLAY_TURN_KEYS);
    }
}

RUN_TESTS(T(a_turn_ends_at_its_limit_whatever_stands_there))
