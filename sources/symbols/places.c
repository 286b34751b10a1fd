#include "sources/symbols/places.h"

#include "decode/support/bytes.h"
#include "decode/support/text.h"
#include "sources/symbols/stores/candidate.h"
#include "sources/symbols/stores/system.h"

#include <stdatomic.h>
#include <sys/stat.h>

#ifdef _WIN32
enum { HAS_DRIVES = true };
#else
enum { HAS_DRIVES = false };
#endif

enum { VARIABLE_LIMIT_BYTES = 128 * 1024 };

static struct symbol_places places;
static ARRAY(struct given_file {
    const char *path;
    struct candidate candidate;
    atomic_bool is_accounted_for;
}) given_files;
static const char *common_cache; /* from the last cache*, for the servers that follow it */

/* A variable may be meant for another machine, so what is wrong in it is passed over. */
struct symbol_path {
    bool is_option;
    struct fault *fault;
};

/* Cuts off the next part of a list, without the spaces and quotes around it. After the last,
 * the list is NULL, and further parts are empty. */
static char *next_part(char **list, char separator)
{
    if (!*list)
        return "";
    char *part = *list, *end = strchr(part, separator);
    *list = end ? end + 1 : NULL;
    end = end ? end : part + strlen(part);
    while (part < end && strchr(" \t\r\n\"'", part[0]))
        part++;
    while (part < end && strchr(" \t\r\n\"'", end[-1]))
        end--;
    *end = '\0';
    return part;
}

static bool is_foreign_path(const char *path)
{
    return !HAS_DRIVES && (strchr(path, '\\') || path[0] == '%' || (path[0] && path[1] == ':'));
}

/* No shell expands a ~ that follows = or *. */
static char *expand(const char *path)
{
    char home[PATH_LIMIT_BYTES];
    struct bytes whole = {0};
    bool is_in_home = path[0] == '~' && strchr("/\\", path[1]) && os_find_home(home);
    bytes_printf(&whole, "%s%s", is_in_home ? home : "", path + is_in_home);
    return (char *)whole.items;
}

/* Returns the place's own copy of the path. */
static const char *add_local(enum place_kind kind, const char *given)
{
    char *path = expand(given);
    for (size_t i = 0; i < places.count; i++) {
        const struct symbol_place *place = &places.items[i];
        if (place->kind == kind && strcmp(place->path, path) == 0) {
            free(path);
            return place->path;
        }
    }
    *ARRAY_PUSH(&places) = (struct symbol_place){kind, .path = path};
    return path;
}

/* NULL when the user has no folder for caches. */
static const char *add_default_cache(void)
{
    char path[PATH_LIMIT_BYTES];
    if (uv_os_getenv("WAKETOP_SYMBOL_CACHE", path, &(size_t){sizeof path}) == 0 && path[0])
        return add_local(PLACE_STORE, path);
    if (!os_find_caches(path))
        return NULL;
    text_append(path, sizeof path, "/waketop/symbols");
    return add_local(PLACE_STORE, path);
}

static const char *add_cache(const char *path)
{
    return !path[0] || is_foreign_path(path) ? add_default_cache() : add_local(PLACE_STORE, path);
}

/* Returns the type of file, or a negative libuv error. */
static int type_at(const char *path)
{
    uv_fs_t request;
    int error = uv_fs_stat(NULL, &request, path, NULL);
    int type = error ? error : (int)(request.statbuf.st_mode & S_IFMT);
    uv_fs_req_cleanup(&request);
    return type;
}

static int try_to_list(const char *folder)
{
    uv_fs_t request;
    int error = uv_fs_opendir(NULL, &request, folder, NULL);
    uv_dir_t *listing = request.ptr;
    uv_fs_req_cleanup(&request);
    if (!error) {
        uv_fs_closedir(NULL, &request, listing, NULL);
        uv_fs_req_cleanup(&request);
    }
    return error;
}

static bool add_file(const char *path, struct fault *fault)
{
    struct candidate candidate;
    struct fault why = {"has gone"};
    if (!candidate_read_path(&candidate, path, &why))
        return fault_set(fault, "'%s' %s", path, why.text);
    if (candidate.is_cut)
        return fault_set(fault, "'%s' is cut short", path);
    const char *kept = add_local(PLACE_FILE, path);
    *ARRAY_PUSH(&given_files) = (struct given_file){kept, candidate, false};
    return true;
}

/* A folder becomes a place of that kind. */
static bool add_checked(enum place_kind kind, const char *given, struct fault *fault)
{
    char *path = expand(given);
    int type = type_at(path), error = type == S_IFDIR ? try_to_list(path) : MIN(type, 0);
    bool is_good = !error && (type == S_IFDIR || add_file(path, fault));
    if (is_good && type == S_IFDIR)
        add_local(kind, path);
    else if (error == UV_ENOENT) /* it may be a URL without its scheme, but with a password */
        fault_set(fault, "there is no file or folder '%s%s'", strchr(path, '@') ? "..." : "",
                  strchr(path, '@') ? strrchr(path, '@') : path);
    else if (error)
        fault_set(fault, "'%s' cannot be read: %s", path, uv_strerror(error));
    free(path);
    return is_good;
}

static bool add_folder(struct symbol_path *source, enum place_kind kind, const char *path)
{
    if (source->is_option)
        return add_checked(kind, path, source->fault);
    if (!is_foreign_path(path))
        add_local(PLACE_STORE, path);
    return true;
}

/* `caches` holds the stores to its left. */
static bool add_server(struct symbol_path *source, const char *text,
                       const struct symbol_place *chain)
{
    struct url url = {0};
    if (!url_parse(&url, text))
        return !source->is_option ||
               fault_set(source->fault, "a server's URL has the form https://HOST[:PORT][/PATH], "
                                        "or the same with http");
    struct symbol_place server = {PLACE_SERVER, .url = array_duplicate(&url, sizeof url),
                                  .is_for_windows = !source->is_option};
    ARRAY_EACH (cache, &chain->caches)
        *ARRAY_PUSH(&server.caches) = *cache;
    const char *last_resorts[] = {common_cache, add_default_cache()};
    for (size_t i = 0; i < COUNT_OF(last_resorts); i++)
        if (last_resorts[i])
            *ARRAY_PUSH(&server.caches) = last_resorts[i];
    *ARRAY_PUSH(&places) = server;
    return true;
}

/* What follows srv*: stores and servers, of which each keeps what comes from those to its right. */
static bool add_chain(struct symbol_path *source, char *list)
{
    struct symbol_place chain = {0};
    bool is_good = true;
    while (list && is_good) {
        const char *store = next_part(&list, '*'), *cache;
        if (url_has_scheme(store))
            is_good = add_server(source, store, &chain);
        else if (!list && store[0])
            is_good = add_folder(source, PLACE_STORE, store);
        else if ((cache = add_cache(store)))
            *ARRAY_PUSH(&chain.caches) = cache;
    }
    ARRAY_FREE(&chain.caches);
    return is_good;
}

/* As in DEBUGINFOD_URLS, which has spaces between them. Any other space is part of a URL. */
static bool add_servers(struct symbol_path *source, char *list)
{
    for (char *space = list; (space = strchr(space, ' ')); space++)
        *space = url_has_scheme(space + 1) ? ';' : ' ';
    while (list)
        if (!add_server(source, next_part(&list, ';'), &(struct symbol_place){0}))
            return false;
    return true;
}

static bool add_element(struct symbol_path *source, char *element)
{
    if (url_has_scheme(element))
        return add_servers(source, element);
    if (!strchr(element, '*'))
        return !element[0] || add_folder(source, PLACE_TREE, element);
    const char *word = next_part(&element, '*');
    if (text_equal_ignoring_case(word, "cache")) {
        common_cache = add_cache(next_part(&element, '*'));
        return add_chain(source, element);
    }
    if (text_equal_ignoring_case(word, "symsrv"))
        next_part(&element, '*'); /* the name of a DLL, whose work waketop does itself */
    else if (!text_equal_ignoring_case(word, "srv"))
        return !source->is_option ||
               fault_set(source->fault, "a * belongs only after srv, symsrv or cache, as in "
                                        "srv*CACHE*URL; for several files, name their folder");
    return add_chain(source, element);
}

static bool add_list(struct symbol_path *source, char *list)
{
    while (list)
        if (!add_element(source, next_part(&list, ';')))
            return false;
    return true;
}

bool places_add(const char *value, struct fault *fault)
{
    if (!value[strspn(value, " \t\r\n\"';")])
        return fault_set(fault, "the place is empty");
    /* The name of a real file may hold any of a list's signs. */
    if (!strstr(value, "://") && type_at(value) >= 0)
        return add_checked(PLACE_TREE, value, fault);
    char *list = text_duplicate(value);
    bool is_good = add_list(&(struct symbol_path){true, fault}, list);
    free(list);
    return is_good;
}

static void add_variables(void)
{
    static const char *const names[] = {"_NT_SYMBOL_PATH", "_NT_ALT_SYMBOL_PATH",
                                        "_NT_ALTERNATE_SYMBOL_PATH"};
    char *list = array_allocate(VARIABLE_LIMIT_BYTES, 1);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (uv_os_getenv(names[i], list, &(size_t){VARIABLE_LIMIT_BYTES}) == 0)
            add_list(&(struct symbol_path){0}, list);
    free(list);
}

const struct symbol_places *places_all(void)
{
    static uv_once_t once = UV_ONCE_INIT;
    uv_once(&once, add_variables);
    return &places;
}

bool places_are_named(void)
{
    return places_all()->count > 0;
}

const char *places_within_cache(const char *path)
{
    const struct symbol_places *all = places_all();
    ARRAY_EACH (place, all)
        ARRAY_EACH (cache, &place->caches)
            if (path && text_starts_with(path, *cache) && path[strlen(*cache)] == '/')
                return path + strlen(*cache) + 1;
    return NULL;
}

void places_match(const struct module *module)
{
    struct fault ignored;
    ARRAY_EACH (file, &given_files)
        if (!file->is_accounted_for && candidate_matches(&file->candidate, module, &ignored))
            file->is_accounted_for = true;
}

void places_account_for(const char *path)
{
    ARRAY_EACH (file, &given_files)
        if (path && strcmp(file->path, path) == 0)
            file->is_accounted_for = true;
}

void places_list_unmatched(void (*tell)(const char *path))
{
    ARRAY_EACH (file, &given_files)
        if (!file->is_accounted_for)
            tell(file->path);
}

void places_give_up(const struct symbol_place *server, const char *why)
{
    char *copy = text_duplicate(why), *none = NULL;
    if (!atomic_compare_exchange_strong(&places.items[server - places.items].failure, &none, copy))
        free(copy);
}

const char *places_why_given_up(const struct symbol_place *server)
{
    return server->failure;
}
