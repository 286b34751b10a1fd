#include "sources/linux/heap/logged.h"

#include "decode/support/text.h"
#include "sources/linux/symbols/file_clock.h"
#include "sources/linux/symbols/kept.h"
#include "sources/linux/symbols/mapped.h"

#include <sys/stat.h>
#include <unistd.h>

#define LOADER_VDSO_NAME "linux-vdso.so.1"
#define NAMELESS_FILE "[unnamed file]"

enum { SYMBOL_LIMIT = 256 * 1024 };

struct logged_search {
    struct logged_module *logged;
    uint32_t tid;         /* zero once the process has ended */
    struct module module; /* the answer so far, which owns nothing */
    char root[ROOT_PATH_BYTES];
    struct mapped_module mapped;
};

void logged_add_function(struct logged_functions *functions, struct address_range range,
                         const char *name)
{
    *ARRAY_PUSH(functions) = (struct logged_function){range, text_duplicate(name)};
}

void logged_free_functions(struct logged_functions *functions)
{
    ARRAY_EACH (function, functions)
        free(function->name);
    ARRAY_FREE(functions);
}

/* A build id alone will do: the library changes the symbols of an allocator, and so its stamp. */
static bool is_logged_image(const struct logged_module *logged, const struct loaded_image *image)
{
    const struct module *module = &logged->module;
    return module_has_build_id(module) ? module_build_id_is(module, &image->identity)
                                       : module->identity.local_id == image->identity.local_id;
}

/* Without a build id, a file that was built anew may begin with the same bytes. */
static bool was_changed_since(const struct logged_module *logged, int file)
{
    struct stat status;
    return !module_has_build_id(&logged->module) &&
           (fstat(file, &status) != 0 ||
            file_clock_ns(status.st_ctim) - FILE_CLOCK_TICK_NS > logged->seen_unix_ns);
}

/* Closes the file, which may be negative. */
static bool try_file(struct logged_search *search, int file, bool is_by_path)
{
    struct loaded_image image;
    if (file < 0)
        return false;
    bool is_found = mapped_read_file(&image, &file) && is_logged_image(search->logged, &image) &&
                    !(is_by_path && was_changed_since(search->logged, file));
    if (is_found) {
        search->module.identity = mapped_identity(&image, file);
        kept_add_file(&search->module, file);
    }
    close(file);
    return is_found;
}

static bool try_path(struct logged_search *search, const char *root)
{
    struct process_owner owner = search->logged->owner;
    int place = root ? owner_open_place(owner, root, search->module.path, 0) : -1;
    return try_file(search, owner_open_file(owner, place), true);
}

static bool is_descriptor_path(const char *path)
{
    return text_starts_with(path, "/proc/") || text_starts_with(path, "/dev/fd/");
}

/* The loader's name stays, which is often that of a link: users know a library by it. */
static bool try_mapping(struct logged_search *search)
{
    struct mapped_module *mapped = &search->mapped;
    const char *path = search->module.path;
    if (!search->tid ||
        !mapped_find_in(search->tid, search->logged->owner, module_range(&search->module), mapped))
        return false;
    if (mapped->module.base != search->module.base) {
        if (mapped->file >= 0)
            close(mapped->file);
        return false;
    }
    if (is_descriptor_path(path) || strcmp(text_base_name(path), text_base_name(mapped->path)) == 0)
        search->module.path = mapped->path;
    bool is_found = try_file(search, mapped->file, false);
    if (!is_found && !module_build_id_is(&search->module, &mapped->module.identity))
        search->module.path = path; /* another module lies there by now */
    return is_found;
}

static size_t read_copy(void *context, uint64_t offset, void *out, size_t size)
{
    struct reader copy = *(const struct reader *)context;
    read_skip(&copy, offset);
    size = MIN(size, copy.left);
    if (size > 0)
        memcpy(out, copy.next, size);
    return size;
}

static bool try_copy(struct logged_search *search)
{
    const struct logged_module *logged = search->logged;
    struct module *module = &search->module;
    if (!logged->copy_number)
        return false;
    if (!module_has_build_id(module))
        module->identity.local_id = hash_with(module->identity.local_id, logged->copy_number);
    struct reader copy = bytes_reader(&logged->copy);
    struct loaded_image image;
    if (!loaded_open(&image, &(struct file_view){read_copy, &copy, 0}, true) ||
        !is_logged_image(logged, &image))
        return kept_recall(module);
    kept_add_bytes(module, copy);
    return true;
}

static bool find_file(struct logged_search *search)
{
    struct module *module = &search->module;
    if (strcmp(module->path, LOADER_VDSO_NAME) == 0)
        return mapped_find_vdso(search->logged->pid, module);
    if (is_descriptor_path(module->path))
        return try_mapping(search) || kept_recall(module) || try_copy(search);
    return kept_recall(module) || try_path(search, module->root) || try_path(search, "/") ||
           try_mapping(search) || try_copy(search);
}

static void take_function(void *functions, struct address_range range, const char *name)
{
    logged_add_function(functions, range, name);
}

static void read_loaded_functions(struct logged_module *logged)
{
    struct mapped_memory memory;
    if (mapped_open_memory(&memory, logged->pid, logged->module.base) &&
        is_logged_image(logged, &memory.image))
        loaded_list_functions(&memory.image, memory.base, SYMBOL_LIMIT,
                              (struct function_sink){take_function, &logged->functions});
    mapped_close_memory(&memory);
}

void logged_find(struct logged_module *logged)
{
    struct logged_search search = {logged, procfs_living_thread(logged->pid),
                                   .module = logged->module};
    if (logged->owner.uid == 0) /* it may have given up root since it began */
        owner_read(search.tid, &logged->owner);
    if (owner_find_root(search.tid, search.root))
        search.module.root = search.root;
    bool is_found = find_file(&search);
    if (is_descriptor_path(search.module.path))
        search.module.path = NAMELESS_FILE;
    if (!is_found)
        kept_do_without(&search.module);
    if (search.module.contents_path)
        logged_free_functions(&logged->functions);
    else if (search.tid)
        read_loaded_functions(logged);
    struct module settled = module_copy(&search.module);
    module_free(&logged->module);
    logged->module = settled;
    ARRAY_FREE(&logged->copy);
}

void logged_tell(const struct logged_module *logged, struct symbols *symbols, uint32_t symbol_pid)
{
    struct module module = logged->module;
    module.base ^= logged->tag_bits;
    symbols_add_module(symbols, symbol_pid, &module);
    ARRAY_EACH (function, &logged->functions) {
        struct method method = {.range = {function->range.from ^ logged->tag_bits,
                                          function->range.to ^ logged->tag_bits},
                                .name = function->name,
                                .module = module_name(&module)};
        symbols_add_method(symbols, symbol_pid, &method);
    }
}

void logged_free(struct logged_module *logged)
{
    module_free(&logged->module);
    logged_free_functions(&logged->functions);
    ARRAY_FREE(&logged->copy);
}
