#include "sources/symbols/search.h"

#include "decode/support/text.h"
#include "sources/symbols/places.h"
#include "sources/symbols/stores/choice.h"
#include "sources/symbols/stores/download.h"
#include "sources/symbols/stores/folder.h"
#include "sources/symbols/stores/keys.h"

#include <stdarg.h>
#include <stdio.h>

#define DEBUG_FOLDER "/usr/lib/debug"

/* The image comes first, since it may be what identifies the debug file. */
struct search {
    struct file_choice choice;
    bool is_for_image;
    bool is_in_places;               /* which the user chose, whereas a module may point anywhere */
    char own_path[PATH_LIMIT_BYTES]; /* where the module would lie on this machine, or empty */
    struct store_key key;
    bool has_key;
};

static bool goes_on(const struct search *search)
{
    return search->is_for_image ? !search->choice.image_path : search->choice.detail < DETAIL_LINES;
}

static bool may_open(struct search *search, enum concern concern, const char *path)
{
    if (search->is_in_places || os_may_follow(search->choice.module.root, path))
        return true;
    choice_refuse(&search->choice, concern, text_base_name(path),
                  "is not read, since the user who points to it cannot reach it; give it to "
                  "--symbols");
    return false;
}

PRINTF_LIKE(3, 4)
static void offer(struct search *search, enum concern concern, const char *format, ...)
{
    char path[PATH_LIMIT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (length < PATH_LIMIT_BYTES && goes_on(search) && may_open(search, concern, path))
        choice_offer(&search->choice, path, concern);
}

/* With its last separator. */
static int folder_length(const char *path)
{
    return (int)(text_base_name(path) - path);
}

static enum concern concern_at(const char *path)
{
    return os_is_system_path(path) ? CONCERN_SYSTEM : CONCERN_LOCAL;
}

/* Once a module has contents or a root of its own, what lies at its path may be anything. */
static void seek_own_image(struct search *search)
{
    struct file_choice *choice = &search->choice;
    const struct module *module = &choice->module;
    char rooted[PATH_LIMIT_BYTES];
    if (module->contents_path)
        choice_offer_own(choice, module->contents_path, CONCERN_NONE);
    if (!search->own_path[0] || (module->contents_path && !candidate_can_match(module)))
        return;
    enum concern concern = concern_at(search->own_path);
    if (module->root && goes_on(search) &&
        snprintf(rooted, sizeof rooted, "%s%s", module->root, search->own_path) <
            PATH_LIMIT_BYTES &&
        may_open(search, concern, rooted))
        choice_offer_own(choice, rooted, concern);
    concern = module->root ? CONCERN_NONE : concern;
    if (goes_on(search) && (!module->root || candidate_can_match(module)) &&
        may_open(search, concern, search->own_path))
        choice_offer_own(choice, search->own_path, concern);
}

/* The name that the module gives its debug file, or NULL. */
static const char *debug_name(const struct file_choice *choice)
{
    const char *name = identity_has_pdb(&choice->module.identity) ? choice->module.identity.pdb_name
                                                                  : choice->image.link;
    return key_is_plain_name(name) ? name : NULL;
}

static void seek_beside(struct search *search, const char *root, const char *image)
{
    const char *name = debug_name(&search->choice);
    char folder[PATH_LIMIT_BYTES] = "", found[PATH_LIMIT_BYTES];
    enum concern concern = concern_at(image);
    if (!name || !image[0] || !goes_on(search))
        return;
    text_append(folder, sizeof folder, "%s%.*s.", root, folder_length(image), image);
    if (!identity_has_pdb(&search->choice.module.identity)) {
        offer(search, concern, "%s/%s", folder, name);
        offer(search, concern, "%s/.debug/%s", folder, name);
        offer(search, CONCERN_SYSTEM, "%s" DEBUG_FOLDER "%.*s%s", root, folder_length(image), image,
              name);
    } else if (folder_find(folder, name, found)) {
        offer(search, concern, "%s", found);
    }
}

/* Both the system's layout and perf's, which has a folder where the other has a file. */
static void seek_by_build_id(struct search *search, enum concern concern, const char *root,
                             const char *folder)
{
    static const char *const endings[][3] = {{".debug", "/debug", "/elf"}, {"/elf", "/vdso", ""}};
    const char *id = search->key.id;
    if (!search->has_key || key_is_for_windows(&search->key))
        return;
    for (size_t i = 0; i < COUNT_OF(endings[0]); i++) {
        const char *ending = endings[search->is_for_image][i];
        offer(search, ending[0] ? concern : CONCERN_NONE, "%s%s/.build-id/%.2s/%s%s", root, folder,
              id, id + 2, ending);
    }
}

/* Under sudo, perf may have run as either user. */
static void seek_in_perf_cache(struct search *search)
{
    char home[PATH_LIMIT_BYTES] = "", other[PATH_LIMIT_BYTES];
    if (!module_has_build_id(&search->choice.module) || !goes_on(search))
        return;
    if (os_find_home(home))
        seek_by_build_id(search, CONCERN_NONE, home, "/.debug");
    if (uv_os_homedir(other, &(size_t){sizeof other}) == 0 && strcmp(home, other) != 0)
        seek_by_build_id(search, CONCERN_NONE, other, "/.debug");
}

static void seek_near_image(struct search *search)
{
    const struct file_choice *choice = &search->choice;
    char linked[PATH_LIMIT_BYTES];
    if (choice->module.root)
        seek_beside(search, choice->module.root, search->own_path);
    seek_beside(search, "", search->own_path);
    if (choice->image_path && strcmp(choice->image_path, search->own_path) != 0)
        seek_beside(search, "", choice->image_path);
    if (choice->image.kind == CANDIDATE_PE && goes_on(search) &&
        os_find_local_path(choice->image.link, false, linked))
        offer(search, CONCERN_LOCAL, "%s", linked);
}

static void seek_on_system(struct search *search)
{
    if (search->choice.module.root)
        seek_by_build_id(search, CONCERN_SYSTEM, search->choice.module.root, DEBUG_FOLDER);
    seek_by_build_id(search, CONCERN_SYSTEM, "", DEBUG_FOLDER);
    seek_in_perf_cache(search);
}

static void offer_in_any_case(struct search *search, const char *folder, const char *start,
                              const char *rest)
{
    char joined[PATH_LIMIT_BYTES] = "", found[PATH_LIMIT_BYTES];
    text_append(joined, sizeof joined, "%s%s", start, rest);
    if (goes_on(search) && folder_find(folder, joined, found))
        offer(search, CONCERN_NAMED, "%s", found);
}

static void seek_in_tier(struct search *search, const char *store, const char *tier)
{
    char path[PATH_LIMIT_BYTES], found[PATH_LIMIT_BYTES];
    offer_in_any_case(search, store, tier, search->key.path);
    for (enum stand_in kind = 0; kind < STAND_IN_COUNT && goes_on(search); kind++) {
        text_copy(path, sizeof path, tier);
        key_append_stand_in(&search->key, kind, path, sizeof path);
        if (folder_find(store, path, found))
            choice_refuse(&search->choice, CONCERN_NAMED, search->key.name,
                          key_explain_stand_in(kind));
    }
}

/* Besides a store's own layouts, there are those of Windows's debuggers, as in symbols/dll/. */
static void seek_windows_file(struct search *search, const char *store)
{
    const char *name =
        search->is_for_image ? module_name(&search->choice.module) : debug_name(&search->choice);
    const char *dot = strrchr(module_name(&search->choice.module), '.');
    char start[KEY_NAME_BYTES + sizeof "symbols/"] = "";
    if (search->has_key) {
        key_format_tier(&search->key, start);
        seek_in_tier(search, store, "");
        seek_in_tier(search, store, start);
    }
    if (!name || !key_is_plain_name(name))
        return;
    offer_in_any_case(search, store, "", name);
    if (dot && key_is_plain_name(dot + 1)) {
        snprintf(start, sizeof start, "symbols/%s/", dot + 1);
        offer_in_any_case(search, store, start + strlen("symbols/"), name);
        offer_in_any_case(search, store, start, name);
    }
}

static void seek_in_store(struct search *search, const char *store)
{
    if (module_has_build_id(&search->choice.module)) {
        offer(search, CONCERN_NAMED, "%s/%s", store, search->key.path);
        seek_by_build_id(search, CONCERN_NAMED, "", store);
    } else if (candidate_can_match(&search->choice.module)) {
        seek_windows_file(search, store);
    }
}

static bool visit_any(void *context, const char *path)
{
    offer(context, CONCERN_NONE, "%s", path);
    return goes_on(context);
}

static bool visit_namesake(void *context, const char *path)
{
    struct search *search = context;
    if (choice_is_namesake(&search->choice, text_base_name(path)))
        offer(search, CONCERN_NAMED, "%s", path);
    return goes_on(search);
}

/* Names come first, which in most cases spares reading every file. */
static void seek_in_tree(struct search *search, const char *folder)
{
    char why[80] = "";
    bool is_whole = folder_visit(folder, visit_namesake, search);
    if (goes_on(search) && !(search->is_for_image && search->key.kind == KEY_PE))
        folder_visit_build(folder, &search->choice.module, visit_any, search);
    text_append(why, sizeof why, "was searched only up to %d entries; name a smaller one",
                FOLDER_ENTRY_LIMIT);
    if (!is_whole && !search->is_for_image)
        choice_refuse(&search->choice, CONCERN_LOCAL, "a folder of symbols", why);
}

static void seek_in_places(struct search *search)
{
    const struct symbol_places *places = places_all();
    search->is_in_places = true;
    ARRAY_EACH (place, places) {
        if (place->kind == PLACE_FILE) {
            bool is_namesake = choice_is_namesake(&search->choice, text_base_name(place->path));
            offer(search, is_namesake ? CONCERN_NAMED : CONCERN_NONE, "%s", place->path);
            if (is_namesake && !search->is_for_image) {
                places_account_for(place->path);
                seek_beside(search, "", place->path);
            }
        } else if (place->kind != PLACE_SERVER && goes_on(search)) {
            seek_in_store(search, place->path);
        }
    }
    ARRAY_EACH (place, places)
        if (place->kind == PLACE_TREE && goes_on(search))
            seek_in_tree(search, place->path);
}

static void begin(struct search *search, bool is_for_image)
{
    search->is_for_image = is_for_image;
    search->is_in_places = false;
    search->has_key = key_make(&search->key, &search->choice.module, is_for_image);
}

static struct file_choice choose(const struct module *module)
{
    struct search search = {.choice.module = *module};
    if (!os_find_local_path(module->path, true, search.own_path))
        search.own_path[0] = '\0';
    begin(&search, true);
    seek_own_image(&search);
    seek_on_system(&search);
    seek_in_places(&search);
    if (search.choice.image_path)
        choice_forget_refusal(&search.choice);

    begin(&search, false);
    seek_near_image(&search);
    seek_on_system(&search);
    seek_in_places(&search);
    places_match(&search.choice.module);
    places_account_for(search.choice.debug_path);
    return search.choice;
}

static bool can_download(const struct file_choice *choice, bool is_for_image, struct store_key *key)
{
    return !(is_for_image && choice->image_path) && key_make(key, &choice->module, is_for_image) &&
           download_is_possible(key);
}

/* Only for a debug file that was downloaded: a package brings its shared file with it. */
static bool lacks_shared_dwarf(const struct file_choice *choice, struct file_choice *shared)
{
    struct module module = {.path = module_name(&choice->module)};
    if (!places_within_cache(choice->debug_path) ||
        !os_identify_shared_dwarf(choice->debug_path, &module.identity))
        return false;
    struct file_choice found = choose(&module);
    bool lacks_it = found.detail < DETAIL_LINES;
    choice_free(&found);
    *shared = (struct file_choice){.module = module};
    return lacks_it;
}

/* Once the symbols are here, a missing image is no reason to ask. */
static bool wants_download(const struct file_choice *choice)
{
    struct store_key key;
    struct file_choice shared;
    if (choice->detail < DETAIL_LINES)
        return can_download(choice, false, &key) || can_download(choice, true, &key);
    return lacks_shared_dwarf(choice, &shared) && can_download(&shared, false, &key);
}

void search_files(const struct module *module, struct symbol_files *files, struct fault *problem)
{
    struct store_key key;
    struct file_choice choice = choose(module);
    *files = (struct symbol_files){choice.image_path, choice.debug_path, choice.module.identity,
                                   wants_download(&choice), can_download(&choice, true, &key)};
    if (!choice.debug_path && choice.detail < DETAIL_LINES &&
        choice.concern >= (places_are_named() ? CONCERN_SYSTEM : CONCERN_LOCAL))
        *problem = choice.refusal;
}

static bool download(const struct file_choice *choice, bool is_for_image,
                     const atomic_bool *cancelled, struct fault *problem)
{
    struct store_key key;
    return can_download(choice, is_for_image, &key) &&
           download_file(&key, &choice->module, cancelled, problem);
}

/* An image may tell which PDB is its own, and a debug file where the rest of its DWARF is. */
static void download_linked(const struct module *module, bool knew_pdb,
                            const atomic_bool *cancelled, struct fault *problem)
{
    struct file_choice choice = choose(module), shared;
    if (!knew_pdb && identity_has_pdb(&choice.module.identity) && choice.detail < DETAIL_LINES)
        download(&choice, false, cancelled, problem);
    else if (lacks_shared_dwarf(&choice, &shared))
        download(&shared, false, cancelled, problem);
    choice_free(&choice);
}

/* Its files may have come meanwhile, for another module or another waketop. Beside a debug file, an
 * image is only for its code, and its failure is no problem. */
bool search_servers(const struct module *module, const atomic_bool *cancelled,
                    struct fault *problem)
{
    struct file_choice choice = choose(module);
    bool has_more = choice.detail == DETAIL_LINES || download(&choice, false, cancelled, problem);
    has_more |= download(&choice, true, cancelled, has_more ? &(struct fault){""} : problem);
    if (has_more)
        download_linked(module, identity_has_pdb(&choice.module.identity), cancelled, problem);
    choice_free(&choice);
    return has_more;
}

void search_free(struct symbol_files *files)
{
    free(files->image);
    free(files->debug);
    *files = (struct symbol_files){0};
}
