#include "sources/symbols/stores/folder.h"

#include "decode/support/id_map.h"
#include "decode/support/text.h"
#include "sources/symbols/stores/candidate.h"

#include <stdio.h>
#include <sys/stat.h>

#ifdef _WIN32
enum { SYSTEM_IGNORES_CASE = true };
#else
enum { SYSTEM_IGNORES_CASE = false };
#endif

struct folder_entry {
    char *name;
    bool is_folder; /* and not a link to one, which could lead in a circle */
};

struct folder_file {
    char *path;
    bool was_read;
    struct candidate *candidate; /* NULL for any other kind of file */
};

struct folder {
    char *path;
    ARRAY(struct folder_entry) entries; /* by name, whatever its case */
    ARRAY(struct folder_file) files;    /* of its whole tree, once that has been walked */
    bool was_walked, is_too_large;
};

static struct {
    uv_mutex_t lock;
    ARRAY(struct folder *) folders;
    struct id_map by_hash;
} known;

static void make_lock(void)
{
    if (uv_mutex_init(&known.lock) != 0)
        abort();
}

static void lock(void)
{
    static uv_once_t once = UV_ONCE_INIT;
    uv_once(&once, make_lock);
    uv_mutex_lock(&known.lock);
}

static bool join(const char *folder, const char *rest, char out[PATH_LIMIT_BYTES])
{
    return snprintf(out, PATH_LIMIT_BYTES, "%s/%s", folder, rest) < PATH_LIMIT_BYTES;
}

/* Zero when there is nothing. */
static uint64_t type_at(const char *path)
{
    uv_fs_t request;
    uint64_t type = uv_fs_lstat(NULL, &request, path, NULL) == 0 ? request.statbuf.st_mode : 0;
    uv_fs_req_cleanup(&request);
    return type & S_IFMT;
}

static int by_name(const void *a, const void *b)
{
    const struct folder_entry *one = a, *other = b;
    int order = text_compare_ignoring_case(one->name, other->name);
    return order ? order : strcmp(one->name, other->name);
}

static void add_entry(struct folder *folder, const uv_dirent_t *entry)
{
    char path[PATH_LIMIT_BYTES];
    bool is_folder = entry->type == UV_DIRENT_UNKNOWN
                         ? join(folder->path, entry->name, path) && type_at(path) == S_IFDIR
                         : entry->type == UV_DIRENT_DIR;
    *ARRAY_PUSH(&folder->entries) = (struct folder_entry){text_duplicate(entry->name), is_folder};
}

static void read_entries(struct folder *folder)
{
    uv_fs_t request;
    uv_dirent_t entry;
    uv_dir_t *listing = uv_fs_opendir(NULL, &request, folder->path, NULL) == 0 ? request.ptr : NULL;
    uv_fs_req_cleanup(&request);
    if (!listing)
        return;
    listing->dirents = &entry;
    listing->nentries = 1;
    for (bool has_more = true; has_more && folder->entries.count <= FOLDER_ENTRY_LIMIT;) {
        has_more = uv_fs_readdir(NULL, &request, listing, NULL) > 0;
        if (has_more)
            add_entry(folder, &entry);
        uv_fs_req_cleanup(&request);
    }
    uv_fs_closedir(NULL, &request, listing, NULL);
    uv_fs_req_cleanup(&request);
    ARRAY_SORT(&folder->entries, by_name);
}

/* With the lock held. */
static struct folder *folder_at(const char *path)
{
    uint64_t hash = hash_text(0, path);
    for (uint32_t number; (number = id_map_get(&known.by_hash, hash)); hash++)
        if (strcmp(known.folders.items[number - 1]->path, path) == 0)
            return known.folders.items[number - 1];
    struct folder *folder = array_allocate(1, sizeof *folder);
    folder->path = text_duplicate(path);
    read_entries(folder);
    *ARRAY_PUSH(&known.folders) = folder;
    id_map_put(&known.by_hash, hash, (uint32_t)known.folders.count);
    return folder;
}

static size_t position_of(const struct folder *folder, const char *name)
{
    size_t low = 0;
    for (size_t high = folder->entries.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (text_compare_ignoring_case(folder->entries.items[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A folder may hold several spellings of a name, and only one of them the rest of the path. */
static bool find_in_any_case(const struct folder *folder, const char *rest,
                             char out[PATH_LIMIT_BYTES])
{
    char name[PATH_LIMIT_BYTES] = "";
    size_t length = strcspn(rest, "/");
    text_append(name, sizeof name, "%.*s", (int)length, rest);
    for (size_t at = position_of(folder, name); at < folder->entries.count; at++) {
        const char *spelt = folder->entries.items[at].name;
        if (!text_equal_ignoring_case(spelt, name) || !join(folder->path, spelt, out))
            break;
        if (!rest[length] || find_in_any_case(folder_at(out), rest + length + 1, out))
            return true;
    }
    return false;
}

/* The exact spelling comes first, which also finds what is newer than a listing. */
bool folder_find(const char *folder, const char *rest, char out[PATH_LIMIT_BYTES])
{
    if (join(folder, rest, out) && type_at(out))
        return true;
    if (SYSTEM_IGNORES_CASE)
        return false;
    lock();
    bool is_found = find_in_any_case(folder_at(folder), rest, out);
    uv_mutex_unlock(&known.lock);
    return is_found;
}

static bool has_ending(const char *path, const char *ending)
{
    const char *dot = strrchr(path, '.');
    return dot && text_equal_ignoring_case(dot + 1, ending);
}

/* Most of a build tree need not be opened. */
static bool may_have_symbols(const char *name)
{
    static const char *const others[] = {"a",   "c",   "cc",   "cmake", "cpp", "d",   "dwo",
                                         "h",   "hpp", "html", "json",  "lib", "md",  "o",
                                         "obj", "py",  "rlib", "rmeta", "rs",  "txt", NULL};
    const char *dot = strrchr(name, '.');
    return !dot || !text_is_among(dot + 1, others);
}

static void walk(struct folder *top)
{
    ARRAY(struct pending_folder {
        const struct folder *parent;
        const char *name;
        unsigned depth;
    }) pending = {0};
    char path[PATH_LIMIT_BYTES] = "";
    size_t entry_count = 0;
    *ARRAY_PUSH(&pending) = (struct pending_folder){0};
    for (size_t i = 0; i < pending.count && !top->is_too_large; i++) {
        struct pending_folder next = pending.items[i];
        if (next.parent && !join(next.parent->path, next.name, path))
            continue;
        const struct folder *folder = next.parent ? folder_at(path) : top;
        ARRAY_EACH (entry, &folder->entries) {
            if (entry->is_folder && next.depth < FOLDER_DEPTH_LIMIT &&
                strcmp(entry->name, ".git") != 0)
                *ARRAY_PUSH(&pending) =
                    (struct pending_folder){folder, entry->name, next.depth + 1};
            if (!entry->is_folder && may_have_symbols(entry->name) &&
                join(folder->path, entry->name, path))
                *ARRAY_PUSH(&top->files) = (struct folder_file){.path = text_duplicate(path)};
        }
        entry_count += folder->entries.count;
        top->is_too_large = entry_count > FOLDER_ENTRY_LIMIT;
    }
    ARRAY_FREE(&pending);
    top->was_walked = true;
}

/* The list of its files never changes after this, so reading that needs no lock. */
static struct folder *walked_folder(const char *path)
{
    lock();
    struct folder *folder = folder_at(path);
    if (!folder->was_walked)
        walk(folder);
    uv_mutex_unlock(&known.lock);
    return folder;
}

bool folder_visit(const char *folder, folder_visitor *visit, void *context)
{
    const struct folder *tree = walked_folder(folder);
    ARRAY_EACH (file, &tree->files)
        if (!visit(context, file->path))
            break;
    return !tree->is_too_large;
}

static const struct candidate *candidate_of(struct folder_file *file)
{
    struct candidate read;
    struct fault ignored;
    lock();
    if (!file->was_read && candidate_read_path(&read, file->path, &ignored))
        file->candidate = array_duplicate(&read, sizeof read);
    file->was_read = true;
    uv_mutex_unlock(&known.lock);
    return file->candidate;
}

void folder_visit_build(const char *folder, const struct module *module, folder_visitor *visit,
                        void *context)
{
    struct fault ignored;
    bool seeks_pdb = identity_has_pdb(&module->identity);
    if (!seeks_pdb && !module_has_build_id(module))
        return;
    struct folder *tree = walked_folder(folder);
    ARRAY_EACH (file, &tree->files) {
        const struct candidate *candidate =
            has_ending(file->path, "pdb") == seeks_pdb ? candidate_of(file) : NULL;
        if (candidate && candidate_matches(candidate, module, &ignored) &&
            !visit(context, file->path))
            break;
    }
}
