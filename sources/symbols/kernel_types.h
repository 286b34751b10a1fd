/* The types of a dump's kernel, from its symbols. Each system supplies this; it may block. */
#pragma once

#include "decode/dump/dump.h"
#include "decode/dump/layout.h"

/* Set `dump`, and zero the rest. The symbols are looked for only when the first type is. */
struct kernel_symbols {
    const struct dump *dump;
    struct symbol_file *file;
    bool has_looked;
};

/* Its function is NULL on a system that cannot read Windows's symbols. */
struct kernel_types os_kernel_types(struct kernel_symbols *symbols);
