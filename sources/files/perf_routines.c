#include "sources/files/perf_routines.h"

#include "decode/batch.h"
#include "decode/support/text.h"
#include "sources/files/recorded_kernel.h"

static const struct perf_mapping *module_at(const struct perf_data *data, uint64_t address)
{
    const struct perf_mapping *found = NULL;
    /* Without the right to see addresses, perf says that a module starts at zero. Old versions let
     * each reach to the end, so the nearest counts. */
    ARRAY_EACH (mapping, &data->mappings)
        if (mapping->pid == PERF_UNTOLD && mapping->range.from != 0 &&
            address >= mapping->range.from && address < mapping->range.to &&
            (!found || mapping->range.from > found->range.from))
            found = mapping;
    return found;
}

/* A module's path is "[name]" or that of its file, such as "name.ko.xz". */
static void put_symbol(struct bytes *facts, uint32_t number, const struct kernel_routine *routine,
                       const struct perf_mapping *module)
{
    char text[TEXT_LIMIT_BYTES] = "";
    const char *name =
        strcmp(module->path, PERF_KERNEL_NAME) == 0 ? "kernel" : base_name(module->path);
    name += name[0] == '[';
    text_append(text, sizeof text, "%s\n%.*s\n", routine->function, (int)strcspn(name, ".]\n"),
                name);
    struct event fact = event_make(FACT_SYMBOL, 0, 0);
    fact.symbol.address = number;
    fact.symbol.offset = routine->address - module->range.from;
    fact_put(facts, &fact, text);
}

void perf_name_routines(const struct perf_data *data, struct id_map *routines, struct bytes *facts)
{
    size_t count = routines->count;
    struct kernel_routine *all = allocate_zeroed(count + 1, sizeof *all);
    for (size_t i = 0; i < routines->capacity; i++)
        if (routines->slots[i].value)
            all[routines->slots[i].value - 1].address = routines->slots[i].id;
    os_name_recorded_routines(data, all, count);
    id_map_free(routines);
    for (uint32_t i = 0; i < count; i++) {
        const struct perf_mapping *module = module_at(data, all[i].address);
        if (!module)
            continue;
        put_symbol(facts, i + 1, &all[i], module);
        id_map_put(routines, all[i].address, i + 1);
    }
    free(all);
}
