#include "sources/symbols/resolver.h"

#include "decode/fact.h"
#include "decode/stacks/tenancy.h"
#include "decode/support/text.h"
#include "sources/symbols/modules.h"

struct file_mapping {
    struct address_range range;
    struct catalog_entry *file;
    bool was_told;
};

struct known_process {
    int64_t pid;
    ARRAY(struct file_mapping) mappings;
    bool is_followed;
    uint64_t listed_in_round;

    struct method_table methods;
    struct method_source method_source; /* zeroed when it has none */
    uint64_t read_in_round;
    ARRAY(uint64_t) unnamed; /* only where it has a source */
    bool has_new_methods;    /* since those were last tried */
};

struct provisional_answer {
    struct code_address code;
    uint32_t number;
    struct file_mapping mapping;
};

struct module_listing {
    struct resolver *resolver;
    struct known_process *process;
};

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
    struct catalog *catalog = &listing->resolver->catalog;
    struct file_mapping added = {module_range(module), catalog_add(catalog, module), false};
    catalog_map(catalog, added.file);
    for (size_t i = process->mappings.count; i-- > 0;) {
        const struct file_mapping *old = &process->mappings.items[i];
        if (!ranges_overlap(old->range, added.range))
            continue;
        added.was_told |= old->was_told && old->file == added.file &&
                          old->range.from == added.range.from && old->range.to == added.range.to;
        catalog_unmap(catalog, old->file);
        ARRAY_REMOVE(&process->mappings, i, 1);
    }
    *ARRAY_PUSH(&process->mappings) = added;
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

static void take_method(void *context, const struct method *method)
{
    struct known_process *process = context;
    methods_add(&process->methods, method);
    process->has_new_methods = true;
}

void resolver_add_method(struct resolver *resolver, uint32_t pid, const struct method *method)
{
    take_method(process_of(resolver, pid), method);
}

static void close_method_source(struct known_process *process)
{
    if (process->method_source.close)
        process->method_source.close(process->method_source.context);
}

void resolver_add_method_source(struct resolver *resolver, uint32_t pid,
                                struct method_source source)
{
    struct known_process *process = process_of(resolver, pid);
    close_method_source(process);
    process->method_source = source;
    process->read_in_round = 0;
}

static void read_methods(struct resolver *resolver, struct known_process *process)
{
    struct method_source source = process->method_source;
    if (!source.read_new || process->read_in_round == resolver->round)
        return;
    process->read_in_round = resolver->round;
    source.read_new(source.context, (struct method_sink){take_method, process});
}

static struct file_mapping *mapping_at(const struct known_process *process, uint64_t address)
{
    ARRAY_EACH (mapping, &process->mappings)
        if (range_holds(mapping->range, address))
            return mapping;
    return NULL;
}

static void tell_module(struct resolver *resolver, uint32_t pid, const struct file_mapping *mapping)
{
    struct module module = {mapping->range.from, mapping->range.to - mapping->range.from,
                            .path = mapping->file->module.path,
                            .identity = mapping->file->found.identity};
    names_put_module(&resolver->facts, pid, &module);
}

/* Returns whether it has a function. */
static bool answer_from_file(struct resolver *resolver, struct code_address code, uint32_t number,
                             struct file_mapping *mapping)
{
    uint64_t offset = code.address - mapping->range.from;
    const struct symbol_name *name = catalog_look_up(&resolver->catalog, mapping->file, offset);
    if (name->obstacle)
        fact_put_note(&resolver->facts, NOTE_NO_NAMES, "%s", name->obstacle);
    if (number) {
        code.address = number;
        offset = 0;
    } else if (!mapping->was_told) {
        tell_module(resolver, code.pid, mapping);
        mapping->was_told = true;
    }
    names_put_frames(&resolver->facts, code, offset, name->module, &name->frames);
    for (size_t i = 0; i + 1 < name->frames.count; i++)
        resolver->inlined_bytes += FACT_COST_BYTES + strlen(name->frames.items[i].function);
    return frames_function(&name->frames)[0] != '\0';
}

static bool answer_from_methods(struct resolver *resolver, const struct known_process *process,
                                uint64_t address)
{
    struct method method;
    struct source_frames frames = {0};
    /* Code that is compiled where a module lay has a tag, which a runtime's map lacks. */
    bool is_listed_plain = process->method_source.read_new && !mapping_at(process, address);
    uint64_t listed = is_listed_plain ? tenancy_plain(address) : address;
    if (!methods_find(&process->methods, listed, &method))
        return false;
    frames_add(&frames, method.name, method.line ? method.module : NULL, method.line);
    names_put_frames(&resolver->facts, (struct code_address){(uint32_t)process->pid, address},
                     listed - method.range.from, text_base_name(method.module), &frames);
    frames_free(&frames);
    return true;
}

bool resolver_download(struct resolver *resolver, struct catalog_entry *file)
{
    bool wants_image = file->needs_image && file->found.can_download_image;
    if (!(file->found.wants_download || wants_image) || file->was_downloaded)
        return false;
    if (!file->is_queued)
        *ARRAY_PUSH(&resolver->downloads) = file;
    file->is_queued = true;
    return true;
}

void resolver_answer(struct resolver *resolver, struct code_address code, uint32_t number)
{
    struct known_process *process = process_of(resolver, code.pid);
    if (!mapping_at(process, code.address) && process->is_followed &&
        process->listed_in_round != resolver->round)
        list_modules(resolver, process);
    struct file_mapping *mapping = mapping_at(process, code.address);
    bool is_named = mapping && answer_from_file(resolver, code, number, mapping);
    if (!is_named && !number) {
        read_methods(resolver, process);
        if (answer_from_methods(resolver, process, code.address))
            return;
        if (process->method_source.read_new) {
            *ARRAY_PUSH(&process->unnamed) = code.address;
            resolver->unnamed_count++;
        }
    }
    if (mapping && resolver_download(resolver, mapping->file))
        *ARRAY_PUSH(&resolver->provisional) = (struct provisional_answer){code, number, *mapping};
}

static void seek_methods_of(struct resolver *resolver, struct known_process *process)
{
    if (process->unnamed.count == 0)
        return;
    read_methods(resolver, process);
    if (!process->has_new_methods)
        return;
    process->has_new_methods = false;
    size_t kept = 0;
    ARRAY_EACH (address, &process->unnamed)
        if (!answer_from_methods(resolver, process, *address))
            process->unnamed.items[kept++] = *address;
    resolver->unnamed_count -= process->unnamed.count - kept;
    process->unnamed.count = kept;
}

void resolver_seek_methods(struct resolver *resolver)
{
    ARRAY_EACH (process, &resolver->processes)
        seek_methods_of(resolver, process);
}

static bool is_method(struct resolver *resolver, struct code_address code)
{
    size_t at = ARRAY_POSITION(&resolver->processes, code.pid);
    return at < resolver->processes.count && resolver->processes.items[at].pid == code.pid &&
           methods_find(&resolver->processes.items[at].methods, code.address, &(struct method){0});
}

void resolver_end_download(struct resolver *resolver, struct catalog_entry *file, bool has_more,
                           const struct fault *problem)
{
    catalog_map(&resolver->catalog, file); /* its processes may all have ended */
    catalog_end_download(&resolver->catalog, file, has_more, problem);
    struct address_range told = {0};
    uint32_t told_pid = 0;
    size_t kept = 0;
    ARRAY_EACH (answer, &resolver->provisional) {
        if (answer->mapping.file != file) {
            resolver->provisional.items[kept++] = *answer;
        } else if (has_more && !is_method(resolver, answer->code)) {
            /* A downloaded image may have added to the identity. */
            answer->mapping.was_told =
                told.to && told.from == answer->mapping.range.from && told_pid == answer->code.pid;
            answer_from_file(resolver, answer->code, answer->number, &answer->mapping);
            told = answer->mapping.range;
            told_pid = answer->code.pid;
        }
    }
    resolver->provisional.count = kept;
    catalog_unmap(&resolver->catalog, file);
}

static void free_process(struct resolver *resolver, struct known_process *process)
{
    resolver->unnamed_count -= process->unnamed.count;
    close_method_source(process);
    methods_free(&process->methods);
    ARRAY_EACH (mapping, &process->mappings)
        catalog_unmap(&resolver->catalog, mapping->file);
    ARRAY_FREE(&process->mappings);
    ARRAY_FREE(&process->unnamed);
}

void resolver_forget(struct resolver *resolver, uint32_t pid)
{
    struct known_process *process = process_of(resolver, pid);
    process->read_in_round = 0; /* a runtime may write its map only as it ends */
    seek_methods_of(resolver, process);
    free_process(resolver, process);
    ARRAY_REMOVE(&resolver->processes, (size_t)(process - resolver->processes.items), 1);
}

void resolver_free(struct resolver *resolver)
{
    ARRAY_EACH (process, &resolver->processes)
        free_process(resolver, process);
    catalog_free(&resolver->catalog);
    ARRAY_FREE(&resolver->processes);
    ARRAY_FREE(&resolver->facts);
    ARRAY_FREE(&resolver->provisional);
    ARRAY_FREE(&resolver->downloads);
}
