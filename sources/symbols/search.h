/* Finds the files that can name a module's code, and proves that they are of its build. Everything
 * here may block. A problem is a clause for the user, which names files without their folders. */
#pragma once

#include "decode/image/module.h"
#include "decode/support/fault.h"

#include <stdatomic.h>

struct symbol_files {
    char *image; /* the path of the program or library itself, or NULL */
    char *debug; /* that of its PDB, or of its DWARF where that is a file apart; or NULL */
    struct build_identity identity; /* the module's, with what its image adds */
    /* Whether a server that the user named may have better names; and the image that is lacking. */
    bool wants_download, can_download_image;
};

/* Looks on this machine alone: where the module lay, in the system's folders for debug files, and
 * in the user's places and caches. `problem` tells of a file that was refused, if none took its
 * place. A module's path that has no folder is only a name. */
void search_files(const struct module *module, struct symbol_files *files, struct fault *problem);
/* Asks the servers. Returns whether search_files will now find more. It ends soon after `cancelled`
 * is set. A server that merely lacks the file is no problem. */
bool search_servers(const struct module *module, const atomic_bool *cancelled,
                    struct fault *problem);
void search_free(struct symbol_files *files);
