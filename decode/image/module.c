#include "decode/image/module.h"

#include "decode/support/array.h"
#include "decode/support/text.h"

struct module module_copy(const struct module *module)
{
    struct module copy = *module;
    copy.path = text_duplicate(module->path);
    return copy;
}

void module_free(struct module *copy)
{
    free((char *)copy->path);
    copy->path = NULL;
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

bool module_has_build_id(const struct module *module)
{
    return memcmp(module->identity.build_id, (uint8_t[BUILD_ID_BYTES]){0}, BUILD_ID_BYTES) != 0;
}

bool module_build_id_is(const struct module *module, const struct build_identity *identity)
{
    return module_has_build_id(module) &&
           memcmp(module->identity.build_id, identity->build_id, BUILD_ID_BYTES) == 0;
}
