#include "sources/symbols/modules.h"
#include "sources/linux/symbols/kallsyms.h"
#include "sources/linux/symbols/kept.h"
#include "sources/linux/symbols/mapped.h"

/* Without a build id, nothing would tell later whether its path still leads to the same file. */
static void pass_on(void *context, struct mapped_module *mapped)
{
    const struct module_sink *sink = context;
    if (mapped->file >= 0 && !module_has_build_id(&mapped->module))
        kept_add_file(&mapped->module, mapped->file);
    sink->take(sink->context, &mapped->module);
}

void os_list_modules(uint32_t pid, struct module_sink sink)
{
    if (pid == 0)
        sink.take(sink.context, &(struct module){KERNEL_BASE, KERNEL_BASE, .path = KERNEL_PATH});
    else
        mapped_list(pid, (struct mapped_sink){pass_on, &sink});
}
