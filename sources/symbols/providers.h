/* The table of the kinds of symbol file. */
#pragma once

#include "sources/symbols/provider.h"

struct symbol_reader {
    const struct symbol_provider *provider; /* NULL when the module has no symbols */
    void *state;
};

/* By the first provider that can. `problem` may be set even so, by a better one that could not. */
struct symbol_reader providers_open(const struct module *module, const struct symbol_files *files,
                                    struct fault *problem);
