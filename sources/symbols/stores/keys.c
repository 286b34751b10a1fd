#include "sources/symbols/stores/keys.h"

#include "decode/support/text.h"

#include <inttypes.h>
#include <string.h>

/* perf pads the 8 or 16 bytes of some linkers to 20. */
static size_t unpadded_bytes(const struct build_identity *identity)
{
    enum { PADDED_BYTES = 20 };
    static const uint8_t zeros[PADDED_BYTES];
    for (size_t size = 8; identity->build_id_bytes == PADDED_BYTES && size <= 16; size += 8)
        if (memcmp(identity->build_id + size, zeros, PADDED_BYTES - size) == 0)
            return size;
    return identity->build_id_bytes;
}

/* The mixed case of the digits is symsrv's, and a server on Linux may insist on it. */
void key_format_id(enum key_kind kind, const struct module *module, char out[KEY_ID_BYTES])
{
    static const uint8_t guid_order[PDB_GUID_BYTES] = {3, 2, 1,  0,  5,  4,  7,  6,
                                                       8, 9, 10, 11, 12, 13, 14, 15};
    const struct build_identity *identity = &module->identity;
    out[0] = '\0';
    if (kind == KEY_PE && identity->timestamp) {
        text_append(out, KEY_ID_BYTES, "%08" PRIX32 "%" PRIx64, identity->timestamp, module->size);
    } else if (kind == KEY_PDB && identity_has_pdb(identity)) {
        for (size_t i = 0; i < PDB_GUID_BYTES; i++)
            text_append(out, KEY_ID_BYTES, "%02X", identity->pdb_guid[guid_order[i]]);
        text_append(out, KEY_ID_BYTES, "%" PRIx32, identity->pdb_age);
    } else if (kind == KEY_ELF || kind == KEY_DWARF) {
        for (size_t i = 0, size = unpadded_bytes(identity); i < size; i++)
            text_append(out, KEY_ID_BYTES, "%02x", identity->build_id[i]);
    }
}

bool key_make(struct store_key *key, const struct module *module, bool is_for_image)
{
    const char *name;
    if (module_has_build_id(module)) {
        *key = (struct store_key){.kind = is_for_image ? KEY_ELF : KEY_DWARF};
        name = is_for_image ? "executable" : "debuginfo";
    } else {
        *key = (struct store_key){.kind = is_for_image ? KEY_PE : KEY_PDB};
        name = is_for_image ? module_name(module) : module->identity.pdb_name;
    }
    key_format_id(key->kind, module, key->id);
    if (!key->id[0] || !key_is_plain_name(name))
        return false;
    text_copy(key->name, sizeof key->name, name);
    if (key_is_for_windows(key))
        text_append(key->path, sizeof key->path, "%s/", name);
    text_append(key->path, sizeof key->path, "%s/%s", key->id, name);
    return true;
}

void key_format_tier(const struct store_key *key, char out[KEY_TIER_BYTES])
{
    const char *end = key->name;
    text_next_code(&end);
    text_next_code(&end);
    out[0] = '\0';
    text_append(out, KEY_TIER_BYTES, "%.*s/", (int)(end - key->name), key->name);
}

void key_append_stand_in(const struct store_key *key, enum stand_in kind, char *out, size_t size)
{
    if (kind == STAND_IN_CABINET)
        text_append(out, size, "%.*s_", (int)strlen(key->path) - 1, key->path);
    else
        text_append(out, size, "%s/%s/file.ptr", key->name, key->id);
}

const char *key_explain_stand_in(enum stand_in kind)
{
    return kind == STAND_IN_CABINET
               ? "is in its store only in compressed form, which waketop does not read; unpack "
                 "it with expand or cabextract, and give it to --symbols"
               : "is in its store only as a file.ptr, which waketop does not follow; give the file "
                 "that this names to --symbols";
}

/* Windows takes these for devices in every folder, whatever ending follows. */
static bool is_device_name(const char *name)
{
    static const char *const alone[] = {"con", "prn", "aux", "nul", "conin$", "conout$"};
    static const char *const numbers[] = {"0", "1", "2", "3",      "4",      "5",      "6",
                                          "7", "8", "9", "\u00b9", "\u00b2", "\u00b3", NULL};
    char stem[KEY_NAME_BYTES] = "";
    size_t length = strcspn(name, ".");
    while (length > 0 && name[length - 1] == ' ')
        length--;
    memcpy(stem, name, length);
    for (size_t i = 0; i < COUNT_OF(alone); i++)
        if (text_equal_ignoring_case(stem, alone[i]))
            return true;
    if (!text_is_among(stem + 3, numbers))
        return false;
    stem[3] = '\0';
    return text_equal_ignoring_case(stem, "com") || text_equal_ignoring_case(stem, "lpt");
}

/* Windows drops a last dot or space, and some servers decode a percent sign twice. Others read
 * "..;" as "..". */
bool key_is_plain_name(const char *name)
{
    size_t length = strlen(name);
    if (length == 0 || length >= KEY_NAME_BYTES || strpbrk(name, "/\\:*?\"<>|%") ||
        strchr(". ", name[length - 1]) || text_starts_with(name, "..") || is_device_name(name))
        return false;
    for (uint32_t code; (code = text_next_code(&name));)
        if (!text_is_harmless(code) || code == REPLACEMENT_CHARACTER)
            return false;
    return true;
}
