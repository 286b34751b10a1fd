/* A loaded module's dynamic section. This runs before our own imports can be trusted, so it calls
 * only _dl_find_object. */
#pragma once

#include "sources/linux/heap/preload/preload.h"

struct loaded_module {
    uintptr_t bias;
    const Elf64_Dyn *dynamic;
    struct extent extent;
};

/* All zero when the address lies in none. */
struct loaded_module dynamic_module_at(const void *address);
const Elf64_Sym *dynamic_symbols(const struct loaded_module *module, size_t *count);
const Elf64_Rela *dynamic_relocations(const struct loaded_module *module, bool of_calls,
                                      size_t *count);
/* The module's own definition, or NULL. Unlike dlsym, it does not allocate when it fails. */
const Elf64_Sym *dynamic_function(const struct loaded_module *module, const char *name);
/* Points our imports at the C library. A sanitizer or another preloaded library may stand in for
 * any of them: it has not started when we do, and later it may lock or allocate. */
void dynamic_bind_to_libc(void);
