/* Looks into the user's folders. Each is listed once for the whole program. Any thread may call
 * these, and they block. */
#pragma once

#include "sources/symbols/stores/system.h"

#include "decode/image/module.h"

enum { FOLDER_DEPTH_LIMIT = 8, FOLDER_ENTRY_LIMIT = 100000 };

/* Returns false to end the visit. */
typedef bool folder_visitor(void *context, const char *path);

/* Finds what lies at `rest` within a folder, in whatever case it is spelt. */
bool folder_find(const char *folder, const char *rest, char out[PATH_LIMIT_BYTES]);

/* Visits every file in and below a folder that may be a program or have symbols, the upper ones
 * first. False when there are more than the limit of entries, so that some were left out. */
bool folder_visit(const char *folder, folder_visitor *visit, void *context);
/* Visits those ELF files or PDBs among them that were of the module's build when first read. */
void folder_visit_build(const char *folder, const struct module *module, folder_visitor *visit,
                        void *context);
