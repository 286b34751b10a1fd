#include "sources/symbols/providers.h"

extern const struct symbol_provider dbghelp_provider, elf_provider, kallsyms_provider;

/* Best first. */
static const struct symbol_provider *const providers[] = {
#ifdef _WIN32
    &dbghelp_provider,
#else
    &kallsyms_provider,
    &elf_provider,
#endif
};

struct symbol_file providers_open(const struct module *module)
{
    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        void *state = providers[i]->open(module);
        if (state)
            return (struct symbol_file){providers[i], state};
    }
    return (struct symbol_file){0};
}

bool providers_read_types(void)
{
    for (size_t i = 0; i < COUNT_OF(providers); i++)
        if (providers[i]->find_member)
            return true;
    return false;
}
