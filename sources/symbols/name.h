/* What is known of the code at an address. */
#pragma once

#include "decode/stacks/names.h"

struct symbol_name {
    struct source_frames frames; /* none when nothing is known */
    char module[MODULE_NAME_BYTES];
    const char *obstacle; /* why nothing in its module can be named, as sentences; or NULL */
    const char *damage;   /* a clause on the part of the symbol file that was unreadable; or NULL */
};
