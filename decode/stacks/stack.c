#include "decode/stacks/stack.h"

#include <inttypes.h>
#include <stdio.h>

size_t stack_write(struct stack stack, char text[TEXT_LIMIT_BYTES])
{
    size_t length = 0;
    text[0] = '\0';
    for (size_t i = 0; i < stack.depth && length + sizeof " 1234567812345678" <= TEXT_LIMIT_BYTES;
         i++)
        length += (size_t)snprintf(text + length, TEXT_LIMIT_BYTES - length, "%s%" PRIx64,
                                   i ? " " : "", stack.frames[i]);
    return length;
}

size_t stack_read(const char *text, uint64_t frames[FRAME_LIMIT])
{
    size_t depth = 0;
    for (char *end; depth < FRAME_LIMIT; text = end, depth++) {
        frames[depth] = strtoull(text, &end, 16);
        if (end == text)
            break;
    }
    return depth;
}
