/* A call stack as addresses, and its stored form: a fact's text that lists them in hex. */
#pragma once

#include "decode/event.h"

enum { FRAME_LIMIT = 64 };

struct stack {
    const uint64_t *frames; /* return addresses, innermost first */
    size_t depth;
};

/* Leaves out the outer frames that do not fit. Returns the text's length. */
size_t stack_write(struct stack stack, char text[TEXT_LIMIT_BYTES]);
/* Returns the depth. */
size_t stack_read(const char *text, uint64_t frames[FRAME_LIMIT]);
