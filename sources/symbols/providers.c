#include "sources/symbols/providers.h"

extern const struct symbol_provider elf_provider, image_provider, kallsyms_provider, pdb_provider;

/* Best first. */
static const struct symbol_provider *const providers[] = {
#ifndef _WIN32
    &kallsyms_provider,
    &elf_provider,
#endif
    &pdb_provider,
    &image_provider,
};

struct symbol_reader providers_open(const struct module *module, const struct symbol_files *files,
                                    struct fault *problem)
{
    for (size_t i = 0; i < COUNT_OF(providers); i++) {
        struct fault own = {""};
        void *state = providers[i]->open(module, files, &own);
        if (state)
            return (struct symbol_reader){providers[i], state};
        if (!fault_is_set(problem))
            *problem = own;
    }
    return (struct symbol_reader){0};
}
