/* A line of a perf map, in which a runtime names the code that it has compiled: "START SIZE NAME".
 * Linux describes it in tools/perf/Documentation/jit-interface.txt. */
#pragma once

#include "decode/image/address.h"

enum { JIT_MAP_LINE_BYTES = 4096 };

struct jit_entry {
    struct address_range range;
    char function[640];
    char source[128]; /* the file in which the function is defined, or empty */
    uint32_t line;    /* of its definition, or zero */
};

/* The line has no newline. Folders are dropped, wherever the name has them, and so are the marks
 * that V8 and Python put before a function. False for a line that names nothing. */
bool jit_map_read_line(const char *line, struct jit_entry *entry);
