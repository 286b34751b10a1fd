/* Where the user says that symbols are: with --symbols, and then in _NT_SYMBOL_PATH and its
 * alternates. It holds for the whole program. */
#pragma once

#include "decode/image/module.h"
#include "decode/support/array.h"
#include "decode/support/fault.h"
#include "sources/symbols/stores/url.h"

enum place_kind {
    PLACE_FILE,
    PLACE_TREE,  /* a folder, which may be a store, and all below it */
    PLACE_STORE, /* a folder in which files are sought only where stores and debuggers keep them */
    PLACE_SERVER,
};

struct symbol_place {
    enum place_kind kind;
    char *path; /* of all but a server */
    struct url *url;
    /* A server's: where its files go, best first. Each is also among the places. */
    ARRAY(const char *) caches;
    bool is_for_windows; /* only PE files and PDBs are asked of it */
    _Atomic(char *) failure;
};

struct symbol_places {
    struct symbol_place *items;
    size_t count, capacity;
};

/* Takes a value of --symbols, and checks that what it names is there. Call it before the others. */
bool places_add(const char *value, struct fault *fault);

/* Any thread may call these. The list never changes. */
const struct symbol_places *places_all(void);
/* Whether there is any. */
bool places_are_named(void);
/* The rest of a path that lies in a server's cache, or else NULL. The path may be NULL. */
const char *places_within_cache(const char *path);
/* Notes the files of --symbols that are of the module's build. It reads nothing. */
void places_match(const struct module *module);
/* Notes one that was taken, or refused with a reason, on other grounds. */
void places_account_for(const char *path);
/* Calls `tell` with the path of each of those files that neither has noted. */
void places_list_unmatched(void (*tell)(const char *path));
/* The server is not to be asked again in this run. The first reason stays. */
void places_give_up(const struct symbol_place *server, const char *why);
/* NULL while it may be asked. */
const char *places_why_given_up(const struct symbol_place *server);
