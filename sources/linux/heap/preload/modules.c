/* The modules that stacks pass through. The loader finds one by its address without any lock. */
#include "sources/linux/heap/preload/preload.h"

/* The headers and the build id lie within this much of a module's start. */
enum { STAMPED_WORDS = 128 };

static struct known_modules {
    size_t count;
    const struct link_map *items[SHARED_MODULE_LIMIT];
} * known;

bool modules_begin(void)
{
    known = renew_memory(known, sizeof *known, sizeof *known);
    return known != NULL;
}

static size_t position_of(const void *module)
{
    size_t at = 0;
    while (at < known->count && known->items[at] != module)
        at++;
    return at;
}

static void log_module(struct extent extent, const char *path)
{
    size_t length = strnlen(path, MODULE_PATH_LIMIT - 1);
    uint32_t record = log_append(RECORD_MODULE, sizeof(struct shared_module) + length + 1);
    if (!record)
        return;
    struct shared_module *module = record_at(record);
    uint64_t stamp = 0;
    for (size_t i = 0; i < STAMPED_WORDS; i++)
        stamp = address_hash(stamp ^ ((const uint64_t *)extent.start)[i]);
    module->base = extent.start;
    module->size = extent.size;
    module->stamp = stamp;
    memcpy(module->path, path, length);
    log_publish();
}

const uint8_t *modules_note(uintptr_t address)
{
    static struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0)
        return NULL;
    const struct link_map *map = found.dlfo_link_map;
    if (position_of(map) < known->count)
        return found.dlfo_eh_frame;
    if (known->count == SHARED_MODULE_LIMIT)
        return NULL; /* its rules could outlast it */
    known->items[known->count++] = map;
    change_filter(map, 1);
    if (extent_holds(setup.program, (void *)address))
        log_module(setup.program, setup.program_path);
    else
        log_module(extent_found(&found), map->l_name);
    return found.dlfo_eh_frame;
}

/* Another module may be loaded where this one was. This sees every unloading, which a hook on
 * dlclose would not: the C library unloads its own modules. */
void modules_forget(const void *block)
{
    bool is_locked = take_lock(&process.table_lock);
    size_t at = is_locked ? position_of(block) : 0;
    if (!is_locked || at < known->count)
        walk_forget_rules();
    if (!is_locked)
        return;
    if (at < known->count) {
        known->items[at] = known->items[--known->count];
        change_filter(block, -1);
    }
    drop_lock(&process.table_lock);
}
