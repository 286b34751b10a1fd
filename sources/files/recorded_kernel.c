#include "sources/files/recorded_kernel.h"

#include "decode/support/text.h"

/* A module's path is "[name]", or that of its file, which may have a dash for an underscore. */
static bool had_module_at(const struct perf_data *data, const char *module, uint64_t address)
{
    size_t length = strlen(module);
    ARRAY_EACH (mapping, &data->mappings) {
        const char *path = mapping->module.path;
        const char *name = path[0] == '[' ? path + 1 : text_base_name(path);
        size_t same = 0;
        while (same < length && (name[same] == '-' ? '_' : name[same]) == module[same])
            same++;
        if (mapping->pid == PERF_UNTOLD && same == length && strchr(".]", name[length]) &&
            range_holds(module_range(&mapping->module), address))
            return true;
    }
    return false;
}

/* A module lies elsewhere each time that it is loaded, so the file must have the same one there. */
const struct symbol_name *recorded_kernel_name(const struct recorded_kernel *kernel,
                                               const struct perf_data *data,
                                               struct symbols *symbols, uint64_t address)
{
    bool is_in_kernel = range_holds(module_range(perf_data_kernel(data)), address);
    uint64_t listed = is_in_kernel ? address + kernel->shift : address;
    if (!range_holds(module_range(&kernel->list), listed))
        return NULL;
    const struct symbol_name *name = symbols_look_up(symbols, &kernel->list, listed);
    bool is_right = strcmp(name->module, "kernel") == 0
                        ? is_in_kernel
                        : had_module_at(data, name->module, address);
    return name->frames.count > 0 && is_right ? name : NULL;
}
