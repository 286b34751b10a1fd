/* Which file lies where in each process, and what the files say. It does the work of symbols.h,
 * whose contracts hold here too. Everything here may block. */
#pragma once

#include "decode/image/module.h"
#include "sources/symbols/name.h"

/* A zeroed one is ready. */
struct resolver {
    ARRAY(struct known_file) files;
    ARRAY(struct known_process) processes; /* by pid */
    uint64_t
        round; /* until the caller raises it, an unknown address has modules listed only once */
};

void resolver_follow(struct resolver *resolver, uint32_t pid);
void resolver_add_module(struct resolver *resolver, uint32_t pid, const struct module *module);
void resolver_forget(struct resolver *resolver, uint32_t pid);
/* False when the address lies in no module. `offset` gets its distance from the module's base. */
bool resolver_name(struct resolver *resolver, uint32_t pid, uint64_t address,
                   struct symbol_name *name, uint64_t *offset);
void resolver_name_in(struct resolver *resolver, const struct module *module, uint64_t address,
                      struct symbol_name *name);
bool resolver_find_member(struct resolver *resolver, const struct module *module, const char *type,
                          const char *member, uint32_t *bytes);
void resolver_free(struct resolver *resolver);
