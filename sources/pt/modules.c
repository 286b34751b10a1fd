#include "sources/pt/modules.h"

#include "sources/symbols/modules.h"

static void add_module(void *snapshot, const struct module *module)
{
    struct module clipped = *module; /* the kernel's reaches the very end */
    clipped.size = MIN(module->size, UINT64_MAX - module->base);
    pt_snapshot_add_module(snapshot, &clipped);
}

void pt_add_live_modules(struct pt_snapshot *snapshot, uint32_t pid)
{
    os_list_modules(pid, (struct module_sink){add_module, snapshot});
}
