#include "sources/files/recorded_kernel.h"

#include "decode/support/text.h"
#include "sources/symbols/kernel.h"

/* A module lies elsewhere each time that it is loaded, so the file must have the same one there. */
static const struct module *module_at(const struct perf_data *data, const char *name,
                                      uint64_t address)
{
    ARRAY_EACH (mapping, &data->mappings)
        if (mapping->pid == PERF_UNTOLD && kernel_module_is_at(name, mapping->module.path) &&
            range_holds(module_range(&mapping->module), address))
            return &mapping->module;
    return NULL;
}

/* Damage, which may be why a name is not there, is told when an address is looked up. */
static bool find_address(struct symbols *symbols, const struct module *file, const char *name,
                         uint64_t *address)
{
    if (symbols_find_address(symbols, file, name, address))
        return true;
    symbols_look_up(symbols, file, file->base);
    return false;
}

bool recorded_kernel_find(struct recorded_kernel *kernel, const struct perf_data *data,
                          struct symbols *symbols)
{
    const struct module *recorded = perf_data_kernel(data);
    uint64_t anchor_offset;
    if (recorded && module_has_build_id(recorded)) {
        kernel->image = os_describe_recorded_file(data, NULL, &recorded->identity);
        if (find_address(symbols, &kernel->image, data->kernel_symbol, &anchor_offset))
            kernel->image.base = data->kernel_symbol_address - anchor_offset;
        else
            module_free(&kernel->image);
    }
    return os_find_recorded_list(data, kernel) || kernel->image.path;
}

static void copy_frames(struct source_frames *to, const struct symbol_name *from)
{
    ARRAY_EACH (frame, &from->frames)
        frames_add(to, frame->function, frame->path, frame->line);
}

/* Where a module's sections lay is not recorded, so its function is found by name. */
static void add_module_frames(const struct perf_data *data, struct symbols *symbols,
                              const struct module *recorded, const char *function,
                              struct symbol_name *name)
{
    uint64_t address;
    if (!module_has_build_id(recorded))
        return;
    struct module file = os_describe_recorded_file(data, name->module, &recorded->identity);
    if (find_address(symbols, &file, function, &address))
        copy_frames(&name->frames, symbols_look_up(symbols, &file, address));
    module_free(&file);
}

static void add_listed_name(const struct recorded_kernel *kernel, const struct perf_data *data,
                            struct symbols *symbols, uint64_t address, struct symbol_name *name)
{
    bool is_in_kernel = range_holds(module_range(perf_data_kernel(data)), address);
    uint64_t moved = is_in_kernel ? address + kernel->shift : address;
    if (!range_holds(module_range(&kernel->list), moved))
        return;
    const struct symbol_name *listed = symbols_look_up(symbols, &kernel->list, moved);
    bool is_of_kernel = strcmp(listed->module, KERNEL_NAME) == 0;
    const struct module *module = is_of_kernel ? NULL : module_at(data, listed->module, address);
    if (listed->frames.count == 0 || (is_of_kernel ? !is_in_kernel : !module))
        return;
    char *function = text_duplicate(frames_function(&listed->frames));
    text_copy(name->module, sizeof name->module, listed->module);
    if (module)
        add_module_frames(data, symbols, module, function, name);
    kernel_set_function(&name->frames, function);
    free(function);
}

bool recorded_kernel_name(const struct recorded_kernel *kernel, const struct perf_data *data,
                          struct symbols *symbols, uint64_t address, struct symbol_name *name)
{
    *name = (struct symbol_name){.module = KERNEL_NAME};
    if (kernel->image.path && range_holds(module_range(perf_data_kernel(data)), address))
        copy_frames(&name->frames, symbols_look_up(symbols, &kernel->image, address));
    if (kernel->list.path)
        add_listed_name(kernel, data, symbols, address, name);
    return frames_function(&name->frames)[0] != '\0';
}

void recorded_kernel_free(struct recorded_kernel *kernel)
{
    module_free(&kernel->list);
    module_free(&kernel->image);
}
