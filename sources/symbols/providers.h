/* The table of the kinds of symbol file. */
#pragma once

#include "sources/symbols/provider.h"

struct symbol_file {
    const struct symbol_provider *provider; /* NULL when the module has no symbols */
    void *state;
};

/* By the first provider that can. */
struct symbol_file providers_open(const struct module *module);
/* Whether any on this system has `find_member`. */
bool providers_read_types(void);
