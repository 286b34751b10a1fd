#include "decode/image/module.h"

#include "decode/support/id_map.h"
#include "decode/support/text.h"

struct module module_copy(const struct module *module)
{
    struct module copy = *module;
    copy.path = text_duplicate(module->path);
    copy.contents_path = text_duplicate(module->contents_path);
    copy.root = text_duplicate(module->root);
    return copy;
}

void module_free(struct module *copy)
{
    free((char *)copy->path);
    free((char *)copy->contents_path);
    free((char *)copy->root);
    copy->path = copy->contents_path = copy->root = NULL;
}

const char *module_name(const struct module *module)
{
    return text_base_name(module->path);
}

bool module_is_same_file(const struct module *one, const struct module *other)
{
    return memcmp(&one->identity, &other->identity, sizeof one->identity) == 0 &&
           strcmp(one->path, other->path) == 0;
}

uint64_t module_hash_file(const struct module *module)
{
    const uint8_t *identity = (const uint8_t *)&module->identity;
    uint64_t hash = hash_text(0, module->path);
    for (size_t at = 0; at < sizeof module->identity; at += sizeof(uint64_t))
        hash = hash_with(hash, load_u64(identity + at));
    return hash;
}

bool module_has_build_id(const struct module *module)
{
    return module->identity.build_id_bytes > 0;
}

/* perf pads a short one to 20 bytes without always saying so, and cuts a longer one there. */
bool module_build_id_is(const struct module *module, const struct build_identity *identity)
{
    return module_has_build_id(module) &&
           memcmp(module->identity.build_id, identity->build_id,
                  MAX(module->identity.build_id_bytes, MIN(identity->build_id_bytes, 20))) == 0;
}
