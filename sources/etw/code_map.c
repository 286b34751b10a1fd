#include "sources/etw/code_map.h"

#include "decode/stacks/tenancy.h"
#include "decode/support/text.h"
#include "sources/etw/residents.h"
#include "sources/symbols/stores/candidate.h"

#include <inttypes.h>

#define COMPILED_LIMIT_BYTES (16 * MIB)

enum { GRANULE_SHIFT = 16, LINK_LIMIT = 4 * 1024 * 1024 };

struct managed_module {
    int64_t time_ns;
    bool is_unloading;
    uint32_t name_at, older; /* the second is one more than the last with the same id */
};

/* A process has too many methods for a tenancy, so one becomes a tenant only once it is known to
 * share its place. */
struct compiled_method {
    struct address_range range;
    uint64_t id, name_hash; /* the second is zero while it has no name */
    uint64_t tag_bits;
    int64_t from_ns, until_ns;
    bool is_tenant;
};

struct compiled_link {
    uint32_t method, older;
};

struct code_map {
    struct symbols *symbols;
    uint32_t symbol_pid;
    enum code_machine machine;
    struct residents residents;
    size_t placed_count; /* of their stays */
    struct tenancy tenancy;
    struct id_map tagged_granules; /* elsewhere, the tenancy need not be searched */

    ARRAY(struct managed_module) managed_modules;
    struct id_map newest_by_module_id;
    struct bytes module_names;
    ARRAY(struct compiled_method) methods;
    /* For each page, a list of the methods that touch it, from the newest back. */
    struct id_map newest_links;
    ARRAY(struct compiled_link) links;
};

struct code_map *code_map_open(struct symbols *symbols, uint32_t symbol_pid,
                               enum code_machine machine)
{
    struct code_map *map = array_allocate(1, sizeof *map);
    map->symbols = symbols;
    map->symbol_pid = symbol_pid;
    map->machine = machine;
    return map;
}

/* As tenancy_place. */
static bool place(struct code_map *map, struct module *module, int64_t from_ns)
{
    struct address_range range = module_range(module);
    bool is_new = tenancy_place(&map->tenancy, module, from_ns);
    for (uint64_t granule = range.from >> GRANULE_SHIFT;
         module->base != range.from && granule <= (range.to - 1) >> GRANULE_SHIFT; granule++)
        id_map_put(&map->tagged_granules, granule, true);
    return is_new;
}

/* False when the tenancy is full. */
static bool place_method(struct code_map *map, struct compiled_method *method)
{
    struct module module = {method->range.from, method->range.to - method->range.from, .path = "",
                            .identity.local_id = (uint64_t)(method - map->methods.items) + 1};
    if (method->is_tenant)
        return true;
    method->is_tenant = place(map, &module, method->from_ns);
    method->tag_bits = module.base ^ method->range.from;
    return method->is_tenant;
}

static void place_new_stays(struct code_map *map)
{
    while (map->placed_count < map->residents.stays.count) {
        const struct resident_stay *stay = &map->residents.stays.items[map->placed_count++];
        struct resident *resident = &map->residents.all.items[stay->resident];
        struct module module = resident->module;
        resident->is_settled = true;
        ARRAY_EACH (method, &map->methods)
            if (ranges_overlap(method->range, module_range(&module)))
                place_method(map, method);
        /* Nothing could prove that this machine's file of that path is the one that ran. */
        if (map->machine == CODE_OF_ANY_MACHINE && !candidate_can_match(&module))
            module.path = module_name(&module);
        if (place(map, &module, stay->from_ns))
            symbols_add_module(map->symbols, map->symbol_pid, &module);
    }
}

static void see_managed_module(struct code_map *map, const struct etw_sighting *seen,
                               const char *path, int64_t time_ns)
{
    const char *name = text_base_name(path);
    if (map->module_names.count > COMPILED_LIMIT_BYTES)
        return;
    *ARRAY_PUSH(&map->managed_modules) = (struct managed_module){
        time_ns, seen->moment == SEEN_UNLOADING, (uint32_t)map->module_names.count,
        id_map_get(&map->newest_by_module_id, seen->managed.module_id)};
    bytes_put(&map->module_names, name, strlen(name) + 1);
    id_map_put(&map->newest_by_module_id, seen->managed.module_id,
               (uint32_t)map->managed_modules.count);
}

/* An id may be used again. A closing rundown lists a module only after its methods. */
static const char *managed_module_name(const struct code_map *map, uint64_t id, int64_t time_ns)
{
    const struct managed_module *found = NULL;
    for (uint32_t number = id_map_get(&map->newest_by_module_id, id); number != 0;) {
        const struct managed_module *module = &map->managed_modules.items[number - 1];
        bool is_earlier = module->time_ns <= time_ns;
        if (!found || !is_earlier || !module->is_unloading)
            found = module;
        number = is_earlier ? 0 : module->older;
    }
    return found ? (const char *)map->module_names.items + found->name_at : "";
}

/* The newest of those that touch the range, or NULL. With `places`, all of them become tenants. */
static struct compiled_method *find_rivals(struct code_map *map, struct address_range range,
                                           bool places)
{
    struct compiled_method *newest = NULL;
    for (uint64_t page = range.from / CODE_PAGE_BYTES; page <= (range.to - 1) / CODE_PAGE_BYTES;
         page++) {
        for (uint32_t link = id_map_get(&map->newest_links, page); link != 0;
             link = map->links.items[link - 1].older) {
            struct compiled_method *method = &map->methods.items[map->links.items[link - 1].method];
            if (!ranges_overlap(method->range, range))
                continue;
            newest = !newest || method > newest ? method : newest;
            if (!places)
                break;
            place_method(map, method);
        }
    }
    return newest;
}

static void link_newest_method(struct code_map *map, struct address_range range)
{
    for (uint64_t page = range.from / CODE_PAGE_BYTES; page <= (range.to - 1) / CODE_PAGE_BYTES;
         page++) {
        *ARRAY_PUSH(&map->links) = (struct compiled_link){(uint32_t)map->methods.count - 1,
                                                          id_map_get(&map->newest_links, page)};
        id_map_put(&map->newest_links, page, (uint32_t)map->links.count);
    }
}

/* NULL when there is no room to tell it from the others that lay there. */
static struct compiled_method *add_method(struct code_map *map, struct compiled_method added,
                                          bool shares_place)
{
    if (map->links.count >= LINK_LIMIT)
        return NULL;
    struct compiled_method *method = ARRAY_PUSH(&map->methods);
    *method = added;
    if (shares_place)
        find_rivals(map, added.range, true);
    if (shares_place && !place_method(map, method)) {
        map->methods.count--;
        return NULL;
    }
    link_newest_method(map, added.range);
    return method;
}

static bool is_same_method(const struct compiled_method *one, const struct compiled_method *other)
{
    return one->range.from == other->range.from && one->range.to == other->range.to &&
           one->id == other->id &&
           (one->name_hash == other->name_hash || !one->name_hash || !other->name_hash);
}

/* Without its name it goes by its token, which any disassembler finds in its module. */
static void tell_method(struct code_map *map, const struct etw_sighting *seen, const char *name,
                        uint64_t tag_bits, int64_t time_ns)
{
    char token[24] = "";
    uint64_t start = seen->base ^ tag_bits;
    if (!name[0] && seen->managed.token)
        text_append(token, sizeof token, "method 0x%08" PRIx32, seen->managed.token);
    symbols_add_method(map->symbols, map->symbol_pid,
                       &(struct method){{start, start + seen->size},
                                        name[0] ? name : token,
                                        managed_module_name(map, seen->managed.module_id, time_ns),
                                        0});
}

static void see_method(struct code_map *map, const struct etw_sighting *seen, const char *name,
                       int64_t time_ns)
{
    struct address_range range = {seen->base, seen->base + seen->size};
    if (range.to <= range.from || seen->size > COMPILED_LIMIT_BYTES)
        return;
    const struct resident_stay *stay = residents_stay_at(&map->residents, range, time_ns);
    if (stay && stay->until_ns > time_ns) { /* it was compiled ahead of time, into that module */
        tell_method(map, seen, name, code_map_tag(map, range.from, time_ns) ^ range.from, time_ns);
        return;
    }
    struct compiled_method *rival = find_rivals(map, range, false);
    int64_t vacated_ns =
        MAX(stay ? stay->until_ns : ALWAYS_NS, rival ? rival->until_ns : ALWAYS_NS);
    struct compiled_method method = {
        range, seen->managed.method_id, name[0] ? hash_text(0, name) | 1 : 0,
        .from_ns = arrival_ns(seen->moment, time_ns, vacated_ns),
        .until_ns = seen->moment == SEEN_UNLOADING ? time_ns + 1 : INT64_MAX};
    if (rival && rival->until_ns > time_ns && is_same_method(rival, &method)) {
        if (method.name_hash && !rival->name_hash)
            tell_method(map, seen, name, rival->tag_bits, time_ns);
        rival->name_hash |= method.name_hash;
        rival->until_ns = method.until_ns;
        return;
    }
    const struct compiled_method *added =
        add_method(map, method, rival || residents_stay_at(&map->residents, range, INT64_MAX));
    if (added) {
        tell_method(map, seen, name, added->tag_bits, time_ns);
    } else { /* a nameless one hides the older method, whose name would be wrong */
        uint64_t start = code_map_tag(map, range.from, time_ns);
        symbols_add_method(map->symbols, map->symbol_pid,
                           &(struct method){{start, start + seen->size}, "", "", 0});
    }
}

void code_map_take(struct code_map *map, struct sightings *sightings, const struct etw_clock *clock,
                   int64_t until_ns)
{
    size_t count = 0;
    sightings_sort(sightings);
    ARRAY_EACH (seen, &sightings->all) {
        int64_t time_ns = etw_clock_ns(clock, seen->ticks);
        if (time_ns >= until_ns)
            break;
        count++;
        if (seen->kind == SIGHTING_IMAGE)
            residents_see_image(&map->residents, sightings, seen, time_ns);
        else if (seen->kind == SIGHTING_MANAGED_MODULE)
            see_managed_module(map, seen, sighting_text(sightings, seen), time_ns);
    }
    place_new_stays(map);
    for (size_t i = 0; i < count; i++) {
        const struct etw_sighting *seen = &sightings->all.items[i];
        if (seen->kind == SIGHTING_METHOD)
            see_method(map, seen, sighting_text(sightings, seen), etw_clock_ns(clock, seen->ticks));
    }
    if (count == 0)
        return;
    struct sightings rest = {0};
    sightings_copy(&rest, sightings, count, sightings->all.count - count);
    sightings_free(sightings);
    *sightings = rest;
}

void code_map_add_module(struct code_map *map, const struct module *module, int64_t time_ns)
{
    residents_see(&map->residents, module, SEEN_IN_RUNDOWN, time_ns);
    place_new_stays(map);
}

uint64_t code_map_tag(const struct code_map *map, uint64_t address, int64_t time_ns)
{
    return id_map_get(&map->tagged_granules, address >> GRANULE_SHIFT)
               ? tenancy_tag(&map->tenancy, address, time_ns)
               : address;
}

static uint64_t tag(void *map, uint64_t address, int64_t time_ns)
{
    return code_map_tag(map, address, time_ns);
}

static bool has_tags(void *map)
{
    return ((const struct code_map *)map)->tenancy.last_tag != 0;
}

struct address_tagger code_map_tagger(struct code_map *map)
{
    return (struct address_tagger){tag, map, has_tags};
}

static uint64_t tag_and_ask(void *context, uint64_t address, int64_t time_ns)
{
    const struct code_map *map = context;
    uint64_t tagged = code_map_tag(map, address, time_ns);
    symbols_request(map->symbols, map->symbol_pid, tagged);
    return tagged;
}

struct address_tagger code_map_namer(struct code_map *kernel)
{
    return (struct address_tagger){tag_and_ask, kernel, has_tags};
}

void code_map_list_modules(const struct code_map *map, int64_t time_ns, struct module_sink sink)
{
    const struct residents *residents = &map->residents;
    ARRAY_EACH (stay, &residents->stays) {
        const struct module *module = &residents->all.items[stay->resident].module;
        /* One that has just gone may still be in a PT ring, so it counts until it is replaced. */
        if (stay->from_ns <= time_ns &&
            (map->tenancy.last_tag == 0 ||
             residents_stay_at(residents, module_range(module), time_ns) == stay))
            sink.take(sink.context, module);
    }
}

void code_map_close(struct code_map *map)
{
    if (!map)
        return;
    residents_free(&map->residents);
    tenancy_free(&map->tenancy);
    id_map_free(&map->tagged_granules);
    ARRAY_FREE(&map->managed_modules);
    id_map_free(&map->newest_by_module_id);
    ARRAY_FREE(&map->module_names);
    ARRAY_FREE(&map->methods);
    id_map_free(&map->newest_links);
    ARRAY_FREE(&map->links);
    free(map);
}
