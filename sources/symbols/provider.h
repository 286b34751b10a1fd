/* A reader of one kind of symbol file. Everything here may block, but not on the network. */
#pragma once

#include "sources/symbols/name.h"
#include "sources/symbols/search.h"

struct symbol_provider {
    /* The files are of the module's build. NULL when none is of this kind; or when it is
     * unreadable, and then `problem` says so, in a clause that names the file without its folder.
     */
    void *(*open)(const struct module *module, const struct symbol_files *files,
                  struct fault *problem);
    /* Adds the frames of the code at `offset` from the module's base, with their names still
     * mangled. It adds none rather than guess. `name` has the module's name already. */
    void (*look_up)(void *file, uint64_t offset, struct symbol_name *name);
    /* Optional. A member's offset, or with a NULL member the type's size. */
    bool (*find_member)(void *file, const char *type, const char *member, uint32_t *bytes);
    /* Optional. The offset from the module's base of a function or variable. */
    bool (*find_symbol)(void *file, const char *name, uint64_t *offset);
    void (*close)(void *file);
};
