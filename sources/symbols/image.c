#include "sources/symbols/provider.h"

static void *open_file(const struct module *module, const struct symbol_files *files,
                       struct fault *problem)
{
    (void)module, (void)files, (void)problem;
    return NULL;
}

const struct symbol_provider image_provider = {.open = open_file};
