/* A reader of one kind of symbol file. Everything here may block. */
#pragma once

#include "decode/image/module.h"
#include "sources/symbols/name.h"

struct symbol_provider {
    /* NULL when the module has no such file, or that is unreadable or of another build. */
    void *(*open)(const struct module *module);
    /* Fills in what it knows of the code at `offset` from the module's base, and leaves the rest.
     */
    void (*look_up)(void *file, uint64_t offset, struct symbol_name *name);
    /* Optional. A member's offset, or with a NULL member the type's size. */
    bool (*find_member)(void *file, const char *type, const char *member, uint32_t *bytes);
    void (*close)(void *file);
};
