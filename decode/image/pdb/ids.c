#include "decode/image/pdb/ids.h"

#include "decode/support/text.h"

enum { LF_FUNC_ID = 0x1601, LF_MFUNC_ID = 0x1602, LF_SUBSTR_LIST = 0x1604, LF_STRING_ID = 0x1605 };

enum { SUBSTRING_LIMIT = 64, SCOPE_LIMIT_BYTES = 65536 };

/* Overrun unless it is of that kind. */
static struct reader glimpse_id(struct msf *msf, struct pdb_types *ids, uint32_t id, uint16_t kind)
{
    struct pdb_record record;
    return pdb_type_record(msf, ids, id, &record) && record.kind == kind
               ? msf_glimpse(msf, record.body)
               : (struct reader){.overrun = true};
}

static bool put_own_text(struct msf *msf, struct pdb_types *ids, uint32_t id, struct bytes *out)
{
    struct reader string = glimpse_id(msf, ids, id, LF_STRING_ID);
    read_skip(&string, 4);
    bytes_printf(out, "%s", pdb_read_name(&string));
    return !string.overrun && out->count <= SCOPE_LIMIT_BYTES;
}

/* A long string starts with a list of others. */
static bool put_string(struct msf *msf, struct pdb_types *ids, uint32_t id, struct bytes *out)
{
    struct reader string = glimpse_id(msf, ids, id, LF_STRING_ID);
    uint32_t list_id = read_u32(&string), parts[SUBSTRING_LIMIT], count = 0;
    if (list_id != 0) {
        struct reader list = glimpse_id(msf, ids, list_id, LF_SUBSTR_LIST);
        uint32_t listed = read_u32(&list);
        while (count < MIN(listed, SUBSTRING_LIMIT))
            parts[count++] = read_u32(&list);
        if (list.overrun || count < listed)
            return false;
    }
    for (uint32_t i = 0; i < count; i++)
        if (!put_own_text(msf, ids, parts[i], out))
            return false;
    return put_own_text(msf, ids, id, out);
}

static bool put_class(struct msf *msf, struct pdb_types *types, uint32_t index, struct bytes *out)
{
    struct pdb_aggregate class;
    if (!pdb_glimpse_aggregate(msf, types, index, &class))
        return false;
    bytes_printf(out, "%s", class.name);
    return true;
}

static bool put_function(struct msf *msf, struct pdb_types *ids, struct pdb_types *types,
                         uint32_t id, struct bytes *out)
{
    struct pdb_record record;
    if (!pdb_type_record(msf, ids, id, &record) ||
        (record.kind != LF_FUNC_ID && record.kind != LF_MFUNC_ID))
        return false;
    struct reader function = msf_glimpse(msf, record.body);
    uint32_t scope = read_u32(&function);
    read_skip(&function, 4); /* its type */
    char *name = text_duplicate(pdb_read_name(&function));
    bool is_whole = !function.overrun &&
                    (scope == 0 || (record.kind == LF_MFUNC_ID ? put_class(msf, types, scope, out)
                                                               : put_string(msf, ids, scope, out)));
    bytes_printf(out, "%s%s", out->count > 0 ? "::" : "", name);
    free(name);
    return is_whole;
}

char *pdb_function_name(struct msf *msf, struct pdb_types *ids, struct pdb_types *types,
                        uint32_t id)
{
    struct bytes name = {0};
    if (!pdb_types_open(msf, ids) || ids->first_index == ids->end_index)
        return NULL;
    if (!put_function(msf, ids, types, id, &name)) {
        pdb_types_damaged(msf, ids);
        ARRAY_FREE(&name);
    }
    return (char *)name.items;
}
