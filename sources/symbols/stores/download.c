#include "sources/symbols/stores/download.h"

#include "decode/support/text.h"
#include "sources/files/io.h"
#include "sources/symbols/places.h"
#include "sources/symbols/stores/cache.h"
#include "sources/symbols/stores/candidate.h"
#include "sources/symbols/stores/transfer.h"

#include <ctype.h>

struct server_download {
    const struct symbol_place *server;
    const struct store_key *key;
    const struct module *module;
    const atomic_bool *cancelled;
    char name[KEY_NAME_BYTES + 32]; /* for the user */

    const char *cache; /* NULL until there is a draft */
    struct draft draft;
    uint64_t size;
    int cache_error;
};

static bool may_have(const struct symbol_place *place, const struct store_key *key)
{
    return place->kind == PLACE_SERVER && (key_is_for_windows(key) || !place->is_for_windows);
}

bool download_is_possible(const struct store_key *key)
{
    const struct symbol_places *places = places_all();
    ARRAY_EACH (place, places)
        if (may_have(place, key))
            return true;
    return false;
}

/* Only now, so that a server which has nothing leaves no folder behind. */
static bool begin_draft(struct server_download *download)
{
    download->cache_error = UV_ENOENT;
    ARRAY_EACH (cache, &download->server->caches) {
        download->cache_error = cache_begin(&download->draft, *cache);
        if (!download->cache_error) {
            download->cache = *cache;
            break;
        }
    }
    return download->cache != NULL;
}

static bool write_part(void *context, const void *data, size_t size)
{
    struct server_download *download = context;
    if (!download->cache && !begin_draft(download))
        return false;
    download->cache_error = io_write(download->draft.file, (int64_t)download->size, data, size);
    download->size += size;
    return !download->cache_error;
}

static bool note_presence(void *context, const void *data, size_t size)
{
    (void)data, (void)size;
    *(bool *)context = true;
    return false;
}

static enum transfer_outcome ask(const struct server_download *download, const char *path,
                                 struct transfer_order order, struct fault *problem)
{
    struct url url = *download->server->url;
    order.name = download->name;
    order.cancelled = download->cancelled;
    if (!url_descend(&url, path))
        return TRANSFER_MISSING;
    enum transfer_outcome outcome = transfer_run(&url, order, problem);
    if (outcome == TRANSFER_SERVER_FAILED)
        places_give_up(download->server, problem->text);
    return outcome;
}

/* Stores differ in the case of an age's digits, which matters to a server on Linux. */
static bool spell_in_capitals(const struct store_key *key, char *path)
{
    bool differs = false;
    for (char *digit = path + strlen(key->name) + 1; *digit != '/'; digit++) {
        differs |= islower(*digit) != 0;
        *digit = (char)toupper(*digit);
    }
    return differs;
}

static enum transfer_outcome ask_for_file(struct server_download *download, struct fault *problem)
{
    const struct store_key *key = download->key;
    struct transfer_order order = {.take = write_part, .context = download};
    char path[PATH_LIMIT_BYTES] = "";
    text_append(path, sizeof path, "%s%s", key_is_for_windows(key) ? "" : "buildid/", key->path);
    enum transfer_outcome outcome = ask(download, path, order, problem);
    if (outcome == TRANSFER_MISSING && key->kind == KEY_PDB && spell_in_capitals(key, path))
        outcome = ask(download, path, order, problem);
    return outcome;
}

/* So that a PDB which is there in another form does not pass for a missing one. */
static void ask_for_stand_ins(const struct server_download *download, struct fault *problem)
{
    enum transfer_outcome outcome = TRANSFER_MISSING;
    for (enum stand_in kind = 0; kind < STAND_IN_COUNT && outcome == TRANSFER_MISSING; kind++) {
        char path[PATH_LIMIT_BYTES] = "";
        bool is_there = false;
        key_append_stand_in(download->key, kind, path, sizeof path);
        outcome = ask(download, path,
                      (struct transfer_order){.take = note_presence, .context = &is_there},
                      &(struct fault){""});
        if (is_there)
            fault_set(problem, "%s %s", download->name, key_explain_stand_in(kind));
    }
}

static bool verify(struct server_download *download, struct fault *problem)
{
    struct candidate candidate;
    struct fault why = {"is empty"};
    if (download->size > 0 &&
        candidate_read(&candidate, io_view(&download->draft.file, download->size), &why) &&
        candidate_is_for_key(&candidate, download->key, download->module, &why))
        return true;
    return fault_set(problem, "%s from %s %s", download->name, download->server->url->host,
                     why.text);
}

static bool download_from(struct server_download *download, struct fault *problem)
{
    const char *failure = places_why_given_up(download->server);
    if (failure)
        return fault_set(problem, "%s", failure);
    enum transfer_outcome outcome = ask_for_file(download, problem);
    if (outcome == TRANSFER_MISSING && download->key->kind == KEY_PDB)
        ask_for_stand_ins(download, problem);
    bool is_good = outcome == TRANSFER_DONE && verify(download, problem);
    if (is_good)
        download->cache_error =
            cache_keep(&download->draft, download->cache, download->key, download->module);
    if (download->cache)
        cache_end(&download->draft);
    if (download->cache_error)
        return fault_set(problem,
                         "the cache of symbols cannot be written (%s); name another, as in "
                         "--symbols \"srv*FOLDER*URL\"",
                         uv_strerror(download->cache_error));
    return is_good;
}

bool download_file(const struct store_key *key, const struct module *module,
                   const atomic_bool *cancelled, struct fault *problem)
{
    const struct symbol_places *places = places_all();
    struct fault first = *problem;
    ARRAY_EACH (place, places) {
        if (!may_have(place, key))
            continue;
        struct server_download download = {place, key, module, .cancelled = cancelled};
        struct fault own = {""};
        text_append(download.name, sizeof download.name, "%s%s",
                    key->kind == KEY_PDB ? key->name : module_name(module),
                    key->kind == KEY_DWARF ? ".debug" : "");
        if (download_from(&download, &own))
            return true;
        first = fault_is_set(&first) ? first : own;
    }
    *problem = first;
    return false;
}
