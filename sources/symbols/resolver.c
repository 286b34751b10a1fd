#include "sources/symbols/resolver.h"

#include "decode/support/text.h"
#include "sources/symbols/modules.h"
#include "sources/symbols/providers.h"

/* Processes share these, so that each library is read once. */
struct known_file {
    struct module module; /* owns its path */
    struct symbol_file symbols;
    bool was_sought;
};

struct known_process {
    int64_t pid;
    ARRAY(struct file_mapping {
        uint64_t base;
        uint64_t size;
        size_t file;
    }) mappings;
    bool is_followed;
    uint64_t listed_in_round;
};

struct module_listing {
    struct resolver *resolver;
    struct known_process *process;
};

static size_t file_of(struct resolver *resolver, const struct module *module)
{
    for (size_t i = 0; i < resolver->files.count; i++)
        if (module_is_same_file(&resolver->files.items[i].module, module))
            return i;
    *ARRAY_PUSH(&resolver->files) = (struct known_file){.module = module_copy(module)};
    return resolver->files.count - 1;
}

/* A file is read only once an address in it is wanted. */
static const struct known_file *opened(struct resolver *resolver, size_t index)
{
    struct known_file *file = &resolver->files.items[index];
    if (!file->was_sought)
        file->symbols = providers_open(&file->module);
    file->was_sought = true;
    return file;
}

static struct known_process *process_of(struct resolver *resolver, uint32_t pid)
{
    size_t at = ARRAY_POSITION(&resolver->processes, pid);
    if (at >= resolver->processes.count || resolver->processes.items[at].pid != pid)
        ARRAY_INSERT(&resolver->processes, at)->pid = pid;
    return &resolver->processes.items[at];
}

static void add_mapping(void *context, const struct module *module)
{
    struct module_listing *listing = context;
    struct known_process *process = listing->process;
    for (size_t i = process->mappings.count; i-- > 0;) {
        const struct file_mapping *old = &process->mappings.items[i];
        if (module->base - old->base < old->size || old->base - module->base < module->size)
            ARRAY_REMOVE(&process->mappings, i, 1);
    }
    size_t file = file_of(listing->resolver, module);
    *ARRAY_PUSH(&process->mappings) = (struct file_mapping){module->base, module->size, file};
}

static void list_modules(struct resolver *resolver, struct known_process *process)
{
    process->listed_in_round = resolver->round;
    os_list_modules((uint32_t)process->pid,
                    (struct module_sink){add_mapping, &(struct module_listing){resolver, process}});
}

void resolver_follow(struct resolver *resolver, uint32_t pid)
{
    struct known_process *process = process_of(resolver, pid);
    process->is_followed = true;
    list_modules(resolver, process);
}

void resolver_add_module(struct resolver *resolver, uint32_t pid, const struct module *module)
{
    add_mapping(&(struct module_listing){resolver, process_of(resolver, pid)}, module);
}

void resolver_forget(struct resolver *resolver, uint32_t pid)
{
    struct known_process *process = process_of(resolver, pid);
    ARRAY_FREE(&process->mappings);
    ARRAY_REMOVE(&resolver->processes, (size_t)(process - resolver->processes.items), 1);
}

static const struct file_mapping *mapping_at(const struct known_process *process, uint64_t address)
{
    ARRAY_EACH (mapping, &process->mappings)
        if (address - mapping->base < mapping->size)
            return mapping;
    return NULL;
}

static void look_up(const struct known_file *file, uint64_t offset, struct symbol_name *name)
{
    *name = (struct symbol_name){0};
    text_copy(name->module, sizeof name->module, module_name(&file->module));
    if (file->symbols.provider)
        file->symbols.provider->look_up(file->symbols.state, offset, name);
}

bool resolver_name(struct resolver *resolver, uint32_t pid, uint64_t address,
                   struct symbol_name *name, uint64_t *offset)
{
    struct known_process *process = process_of(resolver, pid);
    if (!mapping_at(process, address) && process->is_followed &&
        process->listed_in_round != resolver->round)
        list_modules(resolver, process);
    const struct file_mapping *mapping = mapping_at(process, address);
    if (!mapping)
        return false;
    *offset = address - mapping->base;
    look_up(opened(resolver, mapping->file), *offset, name);
    return true;
}

void resolver_name_in(struct resolver *resolver, const struct module *module, uint64_t address,
                      struct symbol_name *name)
{
    look_up(opened(resolver, file_of(resolver, module)), address - module->base, name);
}

bool resolver_find_member(struct resolver *resolver, const struct module *module, const char *type,
                          const char *member, uint32_t *bytes)
{
    if (!providers_read_types()) /* then no file is opened in vain */
        return false;
    struct symbol_file file = opened(resolver, file_of(resolver, module))->symbols;
    return file.provider && file.provider->find_member &&
           file.provider->find_member(file.state, type, member, bytes);
}

void resolver_free(struct resolver *resolver)
{
    ARRAY_EACH (file, &resolver->files) {
        if (file->symbols.provider)
            file->symbols.provider->close(file->symbols.state);
        module_free(&file->module);
    }
    ARRAY_EACH (process, &resolver->processes)
        ARRAY_FREE(&process->mappings);
    ARRAY_FREE(&resolver->files);
    ARRAY_FREE(&resolver->processes);
}
