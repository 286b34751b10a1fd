#include "sources/pt/names.h"

#include "decode/support/text.h"
#include "sources/symbols/symbols.h"

enum { FUNCTION_REACH_BYTES = 1024 * 1024 };

struct namer {
    struct pt_snapshot *snapshot;
    const struct pt_mapping *mapping;
    struct symbols *symbols;
    struct module module; /* without a path when no file may hold its names */
    struct function_table found;
};

struct function_name {
    char function[640];
};

static struct function_name name_at(const struct namer *namer, uint64_t address)
{
    struct function_name name = {""};
    if (namer->module.path && range_holds(namer->mapping->range, address))
        text_copy(
            name.function, sizeof name.function,
            frames_function(&symbols_look_up(namer->symbols, &namer->module, address)->frames));
    return name;
}

/* How far the name holds from `address`, in one direction. */
static uint64_t reach_of(const struct namer *namer, uint64_t address, int direction,
                         const char *name)
{
    uint64_t same = 0, other = FUNCTION_REACH_BYTES;
    while (other - same > 1) {
        uint64_t tried = MIN(2 * same + 16, (same + other) / 2);
        bool holds =
            strcmp(name_at(namer, address + (uint64_t)direction * tried).function, name) == 0;
        *(holds ? &same : &other) = tried;
    }
    return same;
}

static void keep_listed(struct namer *namer, const struct image_function *function)
{
    const char *name = function_name(&namer->found, function);
    struct function_name better = {0};
    if (!name || strncmp(name, "_Z", 2) == 0)
        better = name_at(namer, function->address);
    /* A name that also covers the byte before is only the nearest that the library knows. */
    if (better.function[0] && !strstr(name ? name : "", "@plt") &&
        strcmp(better.function, name_at(namer, function->address - 1).function) != 0)
        name = better.function;
    /* An unwinding table gives no ends, so what follows may be nameless code. */
    uint64_t size = function->size;
    if (name && name == better.function &&
        strcmp(name_at(namer, function->address + size - 1).function, name) != 0)
        size = MIN(size, reach_of(namer, function->address, 1, name) + 1);
    functions_add(&namer->snapshot->functions, function->address, size, name);
}

static int by_value(const void *a, const void *b)
{
    return ORDER(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void find_unlisted(struct namer *namer, const struct id_map *visited)
{
    const struct function_table *listed = &namer->found;
    ARRAY(uint64_t) addresses = {0};
    uint64_t covered_to = 0;
    for (size_t i = 0; i < visited->capacity; i++)
        if (visited->slots[i].value && range_holds(namer->mapping->range, visited->slots[i].id))
            *ARRAY_PUSH(&addresses) = visited->slots[i].id;
    ARRAY_SORT(&addresses, by_value);
    ARRAY_EACH (address, &addresses) {
        size_t after = ARRAY_UP_TO(&listed->all, *address);
        const struct image_function *before = after > 0 ? &listed->all.items[after - 1] : NULL;
        uint64_t free_from = MAX(covered_to, before ? before->address + before->size : 0);
        if (*address < free_from)
            continue;
        struct function_name name = name_at(namer, *address);
        if (!name.function[0])
            continue;
        uint64_t start = *address - reach_of(namer, *address, -1, name.function);
        if (start < free_from)
            continue;
        covered_to = *address + reach_of(namer, *address, 1, name.function) + 1;
        functions_add(&namer->snapshot->functions, start, covered_to - start, name.function);
    }
    ARRAY_FREE(&addresses);
}

static void name_module(struct pt_snapshot *snapshot, const struct pt_mapping *mapping,
                        const struct id_map *visited)
{
    struct namer namer = {
        snapshot, mapping, symbols_open(),
        .module = {mapping->base, mapping->range.to - mapping->base, .path = mapping->path}};
    if (mapping->image)
        image_list_functions(mapping->image, mapping->base, &namer.found);
    functions_settle(&namer.found);
    ARRAY_EACH (function, &namer.found.all) {
        if (!range_holds(mapping->range, function->address))
            continue;
        function->size = MIN(function->size, mapping->range.to - function->address);
        if (pt_snapshot_has_code_in(snapshot, function_range(function)))
            keep_listed(&namer, function);
    }
    if (mapping->path)
        find_unlisted(&namer, visited);
    symbols_close(namer.symbols); /* so that only one module's symbols are in memory */
    functions_free(&namer.found);
}

void pt_name_functions(const struct address_space *space, const struct id_map *visited)
{
    ARRAY_EACH (each, &space->mappings)
        if (pt_snapshot_has_code_in(space->snapshot, (*each)->range))
            name_module(space->snapshot, *each, visited);
    functions_settle(&space->snapshot->functions);
}
