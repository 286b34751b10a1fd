/* The names under which stores and servers keep a module's files. */
#pragma once

#include "decode/image/module.h"

enum key_kind { KEY_PE, KEY_PDB, KEY_ELF, KEY_DWARF };
enum { KEY_NAME_BYTES = 256, KEY_ID_BYTES = 2 * BUILD_ID_BYTES + 1, KEY_TIER_BYTES = 10 };

struct store_key {
    enum key_kind kind;
    char name[KEY_NAME_BYTES]; /* debuginfod's is the same for every ELF file */
    char id[KEY_ID_BYTES];
    char path[2 * KEY_NAME_BYTES + KEY_ID_BYTES]; /* within a store, with slashes */
};

/* For the module's image, or else for its debug file. False when the module lacks that identity, or
 * its name is not plain. */
bool key_make(struct store_key *key, const struct module *module, bool is_for_image);
/* Empty when the module lacks that identity. */
void key_format_id(enum key_kind kind, const struct module *module, char out[KEY_ID_BYTES]);

/* The folder that a two-tier store puts before the path, with its slash. */
void key_format_tier(const struct store_key *key, char out[KEY_TIER_BYTES]);

/* What a store may have in place of a PE file or PDB, and waketop does not read. */
enum stand_in { STAND_IN_CABINET, STAND_IN_POINTER, STAND_IN_COUNT };
/* Appends its path within the store. */
void key_append_stand_in(const struct store_key *key, enum stand_in kind, char *out, size_t size);
/* What follows the file's name in a clause for the user. */
const char *key_explain_stand_in(enum stand_in kind);

/* Whether a name from outside can only mean a file in the folder that it is joined to: on either
 * system, and on a server. */
bool key_is_plain_name(const char *name);

static inline bool key_is_for_windows(const struct store_key *key)
{
    return key->kind == KEY_PE || key->kind == KEY_PDB;
}
