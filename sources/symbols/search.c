#include "sources/symbols/search.h"

#include "decode/support/bytes.h"
#include "decode/support/text.h"

void search_files(const struct module *module, struct symbol_files *files, struct fault *problem)
{
    (void)problem;
    const char *path = module->contents_path ? module->contents_path : module->path;
    *files =
        (struct symbol_files){.image = path == text_base_name(path) ? NULL : text_duplicate(path),
                              .identity = module->identity};
    if (files->image && identity_has_pdb(&module->identity)) {
        struct bytes beside = {0};
        bytes_printf(&beside, "%.*s%s", (int)(text_base_name(path) - path), path,
                     module->identity.pdb_name);
        files->debug = (char *)beside.items;
    }
}

bool search_servers(const struct module *module, const atomic_bool *cancelled,
                    struct fault *problem)
{
    (void)module, (void)cancelled, (void)problem;
    return false;
}

void search_free(struct symbol_files *files)
{
    free(files->image);
    free(files->debug);
    *files = (struct symbol_files){0};
}
