/* Puts a file into a store on this machine: all of it, or nothing. It blocks. */
#pragma once

#include "sources/symbols/stores/keys.h"
#include "sources/symbols/stores/system.h"

/* These return zero, or a libuv error. */

/* Makes the store if need be. Close the draft with cache_end, unless this fails. */
int cache_begin(struct draft *draft, const char *store);
/* It replaces what has that name, unless that is whole and of the module's build. */
int cache_keep(struct draft *draft, const char *store, const struct store_key *key,
               const struct module *module);
void cache_end(struct draft *draft);
