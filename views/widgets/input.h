/* Keys and the mouse, as screens and widgets get them. */
#pragma once

#include "views/widgets/grid.h"

/* Printable keys are their code points. */
enum key {
    KEY_CODE_TAB = '\t',
    KEY_CODE_ENTER = '\r',
    KEY_CODE_CONTROL_L = 12,
    KEY_CODE_ESCAPE = 27,
    KEY_CODE_LEFT = 0x110000,
    KEY_CODE_RIGHT,
    KEY_CODE_UP,
    KEY_CODE_DOWN,
    KEY_CODE_SHIFT_LEFT,
    KEY_CODE_SHIFT_RIGHT,
    KEY_CODE_PAGE_UP,
    KEY_CODE_PAGE_DOWN,
    KEY_CODE_HOME,
    KEY_CODE_END,
    KEY_CODE_BACK_TAB,
    KEY_CODE_BACKSPACE,
    KEY_CODE_F1,
    /* These come with a position. */
    KEY_CODE_MOUSE_DOWN,
    KEY_CODE_MOUSE_UP,
    KEY_CODE_WHEEL_UP,
    KEY_CODE_WHEEL_DOWN,
};

struct input {
    uint32_t key;
    int x, y;
};

static inline bool input_is_mouse(struct input input)
{
    return input.key >= KEY_CODE_MOUSE_DOWN;
}

static inline bool input_is_in(struct input input, struct area area)
{
    return input.x >= area.x && input.x < area.x + area.width && input.y >= area.y &&
           input.y < area.y + area.height;
}

/* Types a character into UTF-8 text, if all of it fits, or deletes the last one. False for any
 * other key. */
bool input_edit_text(char *text, size_t size, uint32_t key);
