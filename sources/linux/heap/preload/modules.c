#include "sources/linux/heap/preload/modules.h"

#include "sources/linux/heap/preload/log.h"
#include "sources/linux/heap/preload/process.h"

/* The headers and the build id lie within this much of a module's start. */
enum { STAMPED_WORDS = 128 };

_Atomic uint64_t modules_salt;

/* None overlap. One that is unloaded stays until another takes its place. */
static struct known_modules {
    size_t count;
    struct known_module {
        const struct link_map *map; /* NULL once it is unloaded */
        struct extent extent;
        uint64_t stamp, salt;
    } items[SHARED_MODULE_LIMIT];
} * known;

bool modules_begin(void)
{
    modules_salt = 0;
    known = process_renew_memory(known, sizeof *known, sizeof *known);
    return known != NULL;
}

static struct known_module *find(const void *map)
{
    for (size_t i = 0; i < known->count; i++)
        if (known->items[i].map == map)
            return &known->items[i];
    return NULL;
}

static uint64_t stamp_of(struct extent extent, const char *path)
{
    uint64_t stamp = 0;
    for (size_t i = 0; i < STAMPED_WORDS; i++)
        stamp = address_hash(stamp ^ ((const uint64_t *)extent.start)[i]);
    while (*path)
        stamp = address_hash(stamp ^ (uint8_t)*path++);
    return stamp;
}

static void log_module(const struct known_module *module, const char *path)
{
    size_t length = strnlen(path, MODULE_PATH_LIMIT - 1);
    uint32_t record = log_append(RECORD_MODULE, sizeof(struct shared_module) + length + 1);
    if (!record)
        return;
    struct shared_module *shared = record_at(record);
    shared->base = module->extent.start;
    shared->size = module->extent.size;
    shared->stamp = module->stamp;
    memcpy(shared->path, path, length);
    log_publish();
}

/* NULL when the table is full. */
static struct known_module *place(struct extent extent, const char *path)
{
    uint64_t stamp = stamp_of(extent, path), salt = 0;
    for (size_t i = known->count; i-- > 0;) {
        struct known_module *old = &known->items[i];
        if (old->extent.start == extent.start && old->stamp == stamp)
            return old;
        if (extent_holds(old->extent, (void *)extent.start) ||
            extent_holds(extent, (void *)old->extent.start)) {
            salt = address_hash(stamp ^ extent.start);
            *old = known->items[--known->count];
        }
    }
    if (known->count == SHARED_MODULE_LIMIT)
        return NULL;
    struct known_module *module = &known->items[known->count++];
    *module = (struct known_module){NULL, extent, stamp, salt};
    log_module(module, path);
    return module;
}

const uint8_t *modules_note(uintptr_t address)
{
    static struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return NULL;
    if (find(found.dlfo_link_map))
        return found.dlfo_eh_frame;
    bool is_program = extent_holds(setup.program, (void *)address);
    struct known_module *module =
        place(is_program ? setup.program : extent_found(&found),
              is_program ? setup.program_path : found.dlfo_link_map->l_name);
    if (!module)
        return NULL; /* its rules could outlast it */
    module->map = found.dlfo_link_map;
    modules_salt ^= module->salt;
    change_filter(module->map, 1);
    return found.dlfo_eh_frame;
}

bool modules_forget(const void *block)
{
    struct known_module *module = find(block);
    if (!module)
        return false;
    module->map = NULL;
    modules_salt ^= module->salt;
    change_filter(block, -1);
    return true;
}
