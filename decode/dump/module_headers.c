#include "decode/dump/module_headers.h"

#include "decode/dump/memory.h"
#include "decode/image/image.h"

struct module_memory {
    struct dump *dump;
    uint64_t base;
};

static size_t read_loaded(void *context, uint64_t offset, void *out, size_t size)
{
    const struct module_memory *loaded = context;
    return dump_read(loaded->dump, loaded->base + offset, out, size);
}

void dump_identify_module(struct dump *dump, size_t index)
{
    struct module *module = &dump->modules.items[index];
    struct build_identity *identity = &module->identity;
    struct file_view memory = {read_loaded, &(struct module_memory){dump, module->base},
                               module->size};
    struct image image;
    struct fault unused;
    if (identity_has_pdb(identity))
        return;
    /* Headers that contradict the loader's list are not this module's. */
    if (image_open(&image, memory, true, &unused) && identity_has_pdb(&image.identity) &&
        image.identity.timestamp == identity->timestamp)
        identity_set_pdb(identity, image.identity.pdb_guid, image.identity.pdb_age,
                         image.identity.pdb_name);
    image_close(&image);
}
