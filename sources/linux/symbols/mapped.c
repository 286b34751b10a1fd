#include "sources/linux/symbols/mapped.h"

#include "decode/support/bytes.h"
#include "decode/support/id_map.h"
#include "decode/support/text.h"
#include "sources/linux/symbols/file_clock.h"
#include "sources/linux/symbols/kept.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

#define DELETED_MARK " (deleted)"
#define VDSO_LIMIT_BYTES MIB

/* One look for a mapping's file. */
struct file_hunt {
    uint32_t tid;
    struct process_owner owner;
    struct code_mapping mapping;
    bool is_deleted;
    struct loaded_image image;
    struct mapped_module *found;
};

static size_t read_file(void *context, uint64_t offset, void *out, size_t size)
{
    ssize_t length = pread(*(const int *)context, out, size, (off_t)offset);
    return (size_t)MAX(length, 0);
}

bool mapped_read_file(struct loaded_image *image, const int *file)
{
    return loaded_open(image, &(struct file_view){read_file, (void *)file, 0}, true);
}

struct build_identity mapped_identity(const struct loaded_image *image, int file)
{
    struct build_identity identity = image->identity;
    struct stat status;
    if (identity.build_id_bytes > 0 || fstat(file, &status) != 0)
        return identity;
    const uint64_t marks[] = {status.st_dev, status.st_ino, (uint64_t)status.st_mtim.tv_sec,
                              (uint64_t)status.st_mtim.tv_nsec};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        identity.local_id = hash_with(identity.local_id, marks[i]);
    return identity;
}

static size_t read_memory(void *context, uint64_t offset, void *out, size_t size)
{
    struct mapped_memory *memory = context;
    return read_file(&memory->file, memory->base + offset, out, size);
}

bool mapped_open_memory(struct mapped_memory *memory, uint32_t pid, uint64_t base)
{
    memory->file = procfs_open_memory(pid, "mem");
    memory->base = base;
    return loaded_open(&memory->image, &(struct file_view){read_memory, memory, 0}, false);
}

void mapped_close_memory(struct mapped_memory *memory)
{
    if (memory->file >= 0)
        close(memory->file);
}

/* Every 64-bit process has the same, so ours serves once the other has ended. The kernel maps the
 * whole file, whose section headers come last. */
bool mapped_find_vdso(uint32_t pid, struct module *module)
{
    bool is_ours = sizeof(void *) == 8 && module->base > UINT32_MAX;
    struct mapped_memory memory;
    struct bytes contents = {0};
    module->path = VDSO_PATH;
    if (mapped_open_memory(&memory, is_ours ? (uint32_t)getpid() : pid,
                           is_ours ? getauxval(AT_SYSINFO_EHDR) : module->base)) {
        size_t size = (size_t)round_up((int64_t)MIN(memory.image.size, VDSO_LIMIT_BYTES) + 4096,
                                       CODE_PAGE_BYTES);
        module->identity = memory.image.identity;
        contents.count = read_memory(&memory, 0, bytes_put_space(&contents, size), size);
        kept_add_bytes(module, bytes_reader(&contents));
    }
    mapped_close_memory(&memory);
    ARRAY_FREE(&contents);
    return module->contents_path != NULL;
}

/* A plug-in may be written anew, into the same inode, as soon as it is unloaded. */
static bool was_written_since(const struct stat *status, int64_t unix_ns)
{
    int64_t written_ns = file_clock_ns(status->st_mtim);
    return unix_ns && written_ns > unix_ns && written_ns <= file_clock_ago_ns(0);
}

/* On an overlay, a file's inode may not be the one that its mapping shows. So a link of /proc's
 * that stands for this very mapping is also believed by its text. */
static bool is_the_mapped_one(const struct file_hunt *hunt, int place, bool is_its_link)
{
    struct stat status;
    char path[PATH_MAX] = "";
    if (fstat(place, &status) != 0 || was_written_since(&status, hunt->mapping.made_unix_ns))
        return false;
    return status.st_ino == hunt->mapping.inode ||
           (is_its_link && readlink(hunt->found->contents_path, path, sizeof path - 1) > 0 &&
            strcmp(path, hunt->mapping.path) == 0);
}

/* Takes over the place, to which the found `contents_path` leads. It is judged by its inode, until
 * the module has a build id. */
static bool try_place(struct file_hunt *hunt, struct process_owner reader, int place,
                      bool is_its_link)
{
    struct mapped_module *found = hunt->found;
    const struct module *wanted = &found->module;
    if (place >= 0 && !module_has_build_id(wanted) &&
        !is_the_mapped_one(hunt, place, is_its_link)) {
        close(place);
        return false;
    }
    found->file = owner_open_file(reader, place);
    if (found->file < 0)
        return false;
    found->is_elf = mapped_read_file(&hunt->image, &found->file);
    if (!module_has_build_id(wanted) || module_build_id_is(wanted, &hunt->image.identity))
        return true;
    close(found->file);
    found->file = -1;
    return found->is_elf = false;
}

/* What the process maps or runs is its own to see, so we read it with our own rights. */
static bool try_mapping(struct file_hunt *hunt, struct address_range range)
{
    char *link = hunt->found->contents_path;
    snprintf(link, PATH_MAX, "/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, hunt->tid,
             range.from, range.to);
    return try_place(hunt, (struct process_owner){0}, open(link, O_PATH | O_CLOEXEC), true);
}

static bool try_link(struct file_hunt *hunt, struct process_owner reader, const char *folder,
                     const char *name)
{
    char *link = hunt->found->contents_path;
    snprintf(link, PATH_MAX, "/proc/%" PRIu32 "/%s%s", hunt->tid, folder, name);
    return try_place(hunt, reader, open(link, O_PATH | O_CLOEXEC), false);
}

static bool try_path(struct file_hunt *hunt, const char *root)
{
    struct mapped_module *found = hunt->found;
    snprintf(found->contents_path, sizeof found->contents_path, "%s%s", root, found->path);
    return try_place(hunt, hunt->owner,
                     owner_open_place(hunt->owner, root[0] ? root : "/", found->path, 0), false);
}

/* A memory file is loaded through a descriptor, which often stays open. */
static bool try_descriptors(struct file_hunt *hunt)
{
    char path[PATH_MAX];
    bool is_found = false;
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/fd", hunt->tid);
    DIR *files = opendir(path);
    for (const struct dirent *entry; files && !is_found && (entry = readdir(files));) {
        ssize_t length = readlinkat(dirfd(files), entry->d_name, path, sizeof path - 1);
        path[MAX(length, 0)] = '\0';
        is_found = strcmp(path, hunt->mapping.path) == 0 &&
                   try_link(hunt, hunt->owner, "fd/", entry->d_name);
    }
    if (files)
        closedir(files);
    return is_found;
}

/* The loader first maps a whole module at once, and then parts it. */
static void try_if_at_start(void *context, const struct code_mapping *mapping)
{
    struct file_hunt *hunt = context;
    if (hunt->found->file < 0 && mapping->range.from == hunt->mapping.range.from)
        try_mapping(hunt, mapping->range);
}

/* Only root may open map_files. /proc spells a path from our root, and perf from the process's. */
static bool find_file(struct file_hunt *hunt)
{
    struct mapped_module *found = hunt->found;
    if (try_mapping(hunt, hunt->mapping.range) ||
        (found->module.root && try_path(hunt, found->root)) || try_path(hunt, "") ||
        try_link(hunt, (struct process_owner){0}, "", "exe") ||
        (hunt->is_deleted && try_descriptors(hunt)))
        return true;
    procfs_list_code(hunt->tid, (struct code_mapping_sink){try_if_at_start, hunt});
    return found->file >= 0;
}

static bool place_by_segments(struct module *module, const struct loaded_image *image,
                              const struct code_mapping *mapping)
{
    if (!loaded_find_base(image, mapping->range.from, mapping->file_offset, &module->base))
        return false;
    module->size = image->size;
    return true;
}

/* A small file may have its first page mapped several times, and only the first is its base. */
static void describe_from_memory(struct file_hunt *hunt)
{
    struct module *module = &hunt->found->module;
    struct mapped_memory memory;
    hunt->found->is_elf = mapped_open_memory(&memory, hunt->tid, hunt->mapping.header) &&
                          place_by_segments(module, &memory.image, &hunt->mapping);
    mapped_close_memory(&memory);
    if (!hunt->found->is_elf)
        return;
    if (mapped_open_memory(&memory, hunt->tid, module->base))
        module->identity = memory.image.identity;
    mapped_close_memory(&memory);
}

static void describe_from_file(struct file_hunt *hunt)
{
    struct mapped_module *found = hunt->found;
    found->is_elf = place_by_segments(&found->module, &hunt->image, &hunt->mapping);
    found->module.identity = mapped_identity(&hunt->image, found->file);
    int own = kept_open_own_place(found->file);
    if (own < 0)
        found->module.contents_path = found->contents_path;
    else
        close(own);
}

/* V8 maps a part of its own code again, among the code that it generates. No image lies around that
 * part, and a module there would give its names to the neighbours. */
static bool is_stray_part(const struct file_hunt *hunt)
{
    const struct module *module = &hunt->found->module;
    struct mapped_memory memory;
    if (hunt->found->file < 0 ||
        !loaded_holds_code(&hunt->image, hunt->mapping.range.from - module->base - 1))
        return false;
    bool has_image = mapped_open_memory(&memory, hunt->tid, module->base);
    mapped_close_memory(&memory);
    return !has_image && memory.file >= 0;
}

bool mapped_drop_deleted_mark(char *path)
{
    char *mark = path + strlen(path) - MIN(strlen(path), strlen(DELETED_MARK));
    bool is_there = strcmp(mark, DELETED_MARK) == 0;
    if (is_there)
        *mark = '\0';
    return is_there;
}

bool mapped_find(uint32_t tid, struct process_owner owner, const struct code_mapping *mapping,
                 struct mapped_module *mapped)
{
    struct file_hunt hunt = {tid, owner, *mapping, .found = mapped};
    struct module *module = &mapped->module;
    uint64_t base = mapping->header ? mapping->header : mapping->range.from - mapping->file_offset;
    *module = (struct module){base, mapping->range.to - base, .path = mapped->path};
    mapped->file = -1;
    mapped->is_elf = strcmp(mapping->path, VDSO_PATH) == 0;
    if (mapped->is_elf) {
        module->base = mapping->range.from;
        module->size = mapping->range.to - module->base;
        if (mapped_find_vdso(tid, module))
            mapped->file = open(module->contents_path, O_RDONLY | O_CLOEXEC);
    }
    if (mapping->path[0] != '/' || mapping->path[1] == '/') /* perf writes "//anon" */
        return mapped->is_elf;

    text_copy(mapped->path, sizeof mapped->path, mapping->path);
    hunt.is_deleted = mapped_drop_deleted_mark(mapped->path);
    module->root = owner_find_root(tid, mapped->root) ? mapped->root : NULL;
    if (!find_file(&hunt) && mapping->header) {
        describe_from_memory(&hunt);
        if (module_has_build_id(module)) /* any file of that build will do */
            find_file(&hunt);
    }
    mapped->is_elf |= module_has_build_id(module);
    if (mapped->file >= 0)
        describe_from_file(&hunt);
    else
        kept_do_without(module);
    /* Runtimes map their code twice, from a memory file, to write it in one place. */
    bool is_module =
        mapped->is_elf || !hunt.is_deleted || (mapped->file < 0 && mapping->file_offset > 0);
    if (is_module && !is_stray_part(&hunt))
        return true;
    if (mapped->file >= 0)
        close(mapped->file);
    mapped->file = -1;
    return false;
}

struct mapped_listing {
    uint32_t tid;
    struct process_owner owner;
    struct address_range range; /* that is wanted, or that of the last module */
    uint64_t inode;             /* of that module */
    bool is_found;
    struct mapped_module *mapped;
    struct mapped_sink sink;
};

static void find_if_in_range(void *context, const struct code_mapping *mapping)
{
    struct mapped_listing *listing = context;
    if (!listing->is_found && range_holds(listing->range, mapping->range.from))
        listing->is_found = mapped_find(listing->tid, listing->owner, mapping, listing->mapped);
}

bool mapped_find_in(uint32_t tid, struct process_owner owner, struct address_range range,
                    struct mapped_module *mapped)
{
    struct mapped_listing listing = {tid, owner, range, .mapped = mapped};
    procfs_list_code(tid, (struct code_mapping_sink){find_if_in_range, &listing});
    return listing.is_found;
}

static void list_if_new(void *context, const struct code_mapping *mapping)
{
    struct mapped_listing *listing = context;
    struct mapped_module mapped;
    if ((range_holds(listing->range, mapping->range.from) && mapping->inode == listing->inode) ||
        !mapped_find(listing->tid, listing->owner, mapping, &mapped))
        return;
    listing->range = module_range(&mapped.module);
    listing->inode = mapping->inode;
    listing->sink.take(listing->sink.context, &mapped);
    if (mapped.file >= 0)
        close(mapped.file);
}

void mapped_list(uint32_t pid, struct mapped_sink sink)
{
    struct mapped_listing listing = {.tid = procfs_living_thread(pid), .sink = sink};
    if (owner_read(listing.tid, &listing.owner))
        procfs_list_code(listing.tid, (struct code_mapping_sink){list_if_new, &listing});
}
