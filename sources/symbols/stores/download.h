/* Brings a module's file from the user's servers into a cache. */
#pragma once

#include "decode/support/fault.h"
#include "sources/symbols/stores/keys.h"

#include <stdatomic.h>

/* Whether the user has named a server for that kind of file. */
bool download_is_possible(const struct store_key *key);
/* It blocks. A file enters the cache only whole, and proved to be of the module's build. After a
 * failure, `problem` tells of the first thing that went wrong, unless it is set already. */
bool download_file(const struct store_key *key, const struct module *module,
                   const atomic_bool *cancelled, struct fault *problem);
