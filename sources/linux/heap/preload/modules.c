#include "sources/linux/heap/preload/modules.h"

#include "decode/image/loaded.h"
#include "decode/stacks/return_site.h"
#include "sources/linux/heap/preload/log.h"
#include "sources/linux/heap/preload/process.h"

#include <time.h>

/* A module with more symbols gets none logged, and neither do those after the process's share. */
enum { LOGGED_SYMBOL_LIMIT = 1024, FUNCTIONS_LIMIT_BYTES = 128 * 1024 };

_Static_assert((int)SHARED_BUILD_ID_BYTES == (int)BUILD_ID_BYTES, "a build id is logged whole");

_Atomic uint64_t modules_salt;

/* None overlap. One that is unloaded stays until another takes its place. */
static struct known_modules {
    size_t count, functions_bytes;
    struct loaded_image image; /* the one that was last opened */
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

static size_t read_own_memory(void *base, uint64_t offset, void *out, size_t size)
{
    memcpy(out, (const char *)base + offset, size);
    return size;
}

static bool open_image(struct extent extent)
{
    static struct file_view memory = {.read_at = read_own_memory};
    memory.context = (void *)extent.start;
    return loaded_open(&known->image, &memory, false);
}

static void log_function(void *context, struct address_range range, const char *name)
{
    size_t length = strlen(name), size = sizeof(struct shared_function) + length + 1;
    uint32_t record =
        known->functions_bytes < FUNCTIONS_LIMIT_BYTES ? log_append(RECORD_FUNCTION, size) : 0;
    (void)context;
    if (!record)
        return;
    known->functions_bytes += (size_t)round_up((int64_t)size, UNIT_BYTES);
    struct shared_function *shared = record_at(record);
    shared->start = range.from;
    shared->end = range.to;
    memcpy(shared->name, name, length);
}

/* A library that was unpacked for the occasion may be deleted already, and the process over before
 * waketop can look into it. */
static void log_functions(struct extent extent, const char *path)
{
    if (strchr(path, '/') && !is_system_path(path) && extent.start != setup.program.start)
        loaded_list_functions(&known->image, extent.start, LOGGED_SYMBOL_LIMIT,
                              (struct function_sink){log_function, NULL});
}

/* Its image is the open one. */
static void log_module(struct extent extent, const char *path)
{
    static struct timespec now;
    const struct build_identity *identity = &known->image.identity;
    size_t length = strnlen(path, MODULE_PATH_LIMIT - 1);
    uint32_t record = log_append(RECORD_MODULE, sizeof(struct shared_module) + length + 1);
    if (!record)
        return;
    struct shared_module *shared = record_at(record);
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    shared->base = extent.start;
    shared->size = extent.size;
    shared->stamp = identity->local_id;
    shared->seen_unix_ns = now.tv_sec * NS_PER_S + now.tv_nsec;
    shared->build_id_bytes = identity->build_id_bytes;
    memcpy(shared->build_id, identity->build_id, sizeof shared->build_id);
    memcpy(shared->path, path, length);
    log_publish();
}

static uint64_t stamp_of(const char *path)
{
    const struct build_identity *identity = &known->image.identity;
    uint64_t stamp = identity->local_id ^ load_u64(identity->build_id);
    while (*path)
        stamp = address_hash(stamp ^ (uint8_t)*path++);
    return stamp;
}

/* NULL when the table is full. */
static struct known_module *place(struct extent extent, const char *path)
{
    open_image(extent);
    uint64_t stamp = stamp_of(path), salt = 0;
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
    log_functions(extent, path);
    log_module(extent, path);
    return module;
}

/* Generated code must not take the names of a module that lay there before. */
static void note_generated_code(uintptr_t address)
{
    process.shared->has_generated_code = true;
    for (size_t i = 0; i < known->count; i++) {
        struct known_module *old = &known->items[i];
        if (old->map || old->stamp == 0 || !extent_holds(old->extent, (void *)address))
            continue;
        old->stamp = 0;
        modules_salt ^= address_hash(old->extent.start);
        memset(&known->image, 0, sizeof known->image);
        log_module(old->extent, "");
    }
}

const uint8_t *modules_note(uintptr_t address)
{
    static struct dl_find_object found;
    if (_dl_find_object((void *)address, &found) != 0) {
        note_generated_code(address);
        return NULL;
    }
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

enum return_site modules_examine(uintptr_t return_address)
{
    static struct dl_find_object found;
    static uint8_t before[RETURN_SITE_BYTES_BEFORE];
    void *call = (void *)(return_address - 1);
    if (_dl_find_object(call, &found) != 0)
        return SITE_OUTSIDE_MODULES;
    struct extent extent = extent_holds(setup.program, call) ? setup.program : extent_found(&found);
    uint64_t offset = return_address - extent.start;
    if (!open_image(extent))
        return SITE_AFTER_CALL; /* for all that can be told */
    bool is_return = loaded_holds_code(&known->image, offset - 1) &&
                     (!loaded_read(&known->image, offset - sizeof before, before, sizeof before) ||
                      return_site_follows_call(before));
    return is_return ? SITE_AFTER_CALL : SITE_NO_RETURN;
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
