#include "sources/pt/modules.h"

#include "sources/symbols/symbol_files.h"

static void add_module(void *snapshot, const struct symbol_module *module)
{
    uint64_t size = MIN(module->size, UINT64_MAX - module->base);
    pt_snapshot_add_module(snapshot, (struct address_range){module->base, module->base + size}, 0,
                           module->path);
}

void pt_add_live_modules(struct pt_snapshot *snapshot, uint32_t pid)
{
    os_list_modules(pid, (struct module_sink){add_module, snapshot});
}
