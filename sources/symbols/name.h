/* What is known of the code at an address. */
#pragma once

#include "decode/support/bytes.h"

/* What is not known is empty. Module and file come without their folders, which hold user names. */
struct symbol_name {
    char function[640], module[128], file[192]; /* together they fit a fact's text */
    uint32_t line;
    const char *obstacle; /* why nothing in its module can be named, for the user; or NULL */
};

/* Appends its FACT_SYMBOL, after a note if it has an obstacle. `offset` is within the module. */
void symbol_name_put(const struct symbol_name *name, uint32_t pid, uint64_t address,
                     uint64_t offset, struct bytes *facts);
