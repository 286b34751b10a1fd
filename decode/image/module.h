/* A file of code, where it lies in an address space: in a process, a trace or a dump. */
#pragma once

#include "decode/image/address.h"
#include "decode/image/identity.h"

struct module {
    uint64_t base, size;
    uint64_t file_offset; /* of `base`; zero unless this is only one mapping of the file */
    /* As its system spells it, so also \Device\HarddiskVolume1\... or \SystemRoot\... Only the
     * last part may reach an output: folders hold user names. */
    const char *path;
    struct build_identity identity;
    /* These two are optional, and only for a module that runs on this machine. The first leads to
     * its bytes where `path` does not, as for a deleted file. The second is the folder that its
     * process sees as the root, where that is not ours. */
    const char *contents_path, *root;
};

struct module_sink {
    void (*take)(void *context, const struct module *module); /* it lasts only for the call */
    void *context;
};

/* The copy owns its paths. */
struct module module_copy(const struct module *module);
void module_free(struct module *copy);

/* Without its folder. */
const char *module_name(const struct module *module);
/* By path and identity, wherever each lies. */
bool module_is_same_file(const struct module *one, const struct module *other);
uint64_t module_hash_file(const struct module *module);
bool module_has_build_id(const struct module *module);
/* False when it has none. */
bool module_build_id_is(const struct module *module, const struct build_identity *identity);

static inline struct address_range module_range(const struct module *module)
{
    return (struct address_range){module->base, module->base + module->size};
}
