#include "decode/image/pdb/members.h"

#include "decode/support/text.h"

enum {
    LF_MODIFIER = 0x1001,
    LF_FIELDLIST = 0x1203,
    LF_BCLASS = 0x1400,
    LF_VBCLASS = 0x1401,
    LF_IVBCLASS = 0x1402,
    LF_INDEX = 0x1404,
    LF_VFUNCTAB = 0x1409,
    LF_FRIENDCLS = 0x140a,
    LF_VFUNCOFF = 0x140c,
    LF_FRIENDFCN = 0x150c,
    LF_MEMBER = 0x150d,
    LF_STMEMBER = 0x150e,
    LF_METHOD = 0x150f,
    LF_NESTTYPE = 0x1510,
    LF_ONEMETHOD = 0x1511,
    LF_NESTTYPEEX = 0x1512,
    LF_MEMBERMODIFY = 0x1513,
    LF_BINTERFACE = 0x151a,
    LF_PAD0 = 0xf0,
};

enum {
    METHOD_INTRODUCING = 4,
    METHOD_PURE_INTRODUCING = 6,
    FIELD_LIST_LIMIT = 1024, /* searched for one name; a damaged type may contain itself */
};

struct member_search {
    struct msf *msf;
    struct pdb_types *types;
    struct pdb_definitions *definitions;
};

struct type_field {
    uint16_t kind;
    uint32_t type;
    uint64_t offset;
    const char *name;
};

/* Lists that are still to be searched, each with the offset of what it describes. */
struct field_lists {
    struct field_list {
        uint32_t index;
        uint64_t offset;
    } * items;
    size_t count, capacity;
};

static void note_definition(struct member_search *search, uint64_t hash, uint32_t index,
                            uint64_t size)
{
    struct pdb_aggregate rival;
    uint32_t rival_index = id_map_get(&search->definitions->by_name, hash);
    if (rival_index == 0 ||
        (pdb_glimpse_aggregate(search->msf, search->types, rival_index, &rival) &&
         rival.size <= size))
        id_map_put(&search->definitions->by_name, hash, index);
}

static void list_definitions(struct member_search *search)
{
    struct pdb_aggregate type;
    pdb_types_open(search->msf, search->types);
    for (uint32_t i = MAX(search->types->first_index, 1); i < search->types->end_index; i++) {
        if (!pdb_glimpse_aggregate(search->msf, search->types, i, &type) ||
            type.is_forward_reference || type.is_enumeration)
            continue;
        uint64_t hash = hash_text(0, type.name), unique_hash = hash_text(0, type.unique_name);
        if (type.unique_name[0])
            note_definition(search, unique_hash, i, type.size);
        note_definition(search, hash, i, type.size);
    }
    search->definitions->is_listed = true;
    search->definitions->is_damaged = search->msf->damage != NULL;
}

static bool find_definition(struct member_search *search, const char *name,
                            struct pdb_aggregate *type)
{
    uint32_t index = id_map_get(&search->definitions->by_name, hash_text(0, name));
    return index != 0 && pdb_glimpse_aggregate(search->msf, search->types, index, type) &&
           (strcmp(type->name, name) == 0 || strcmp(type->unique_name, name) == 0);
}

/* Looks through `const` and `volatile`, and from a forward reference to its definition. */
static bool resolve(struct member_search *search, uint32_t index, struct pdb_aggregate *type)
{
    struct pdb_record record;
    if (index >= search->types->first_index &&
        pdb_type_record(search->msf, search->types, index, &record) && record.kind == LF_MODIFIER) {
        struct reader modifier = msf_glimpse(search->msf, record.body);
        index = read_u32(&modifier);
    }
    if (index < search->types->first_index ||
        !pdb_glimpse_aggregate(search->msf, search->types, index, type) || type->is_enumeration)
        return false;
    if (!type->is_forward_reference)
        return true;
    char *name = text_duplicate(type->unique_name[0] ? type->unique_name : type->name);
    /* Many types share a name such as <unnamed-tag>. */
    bool is_defined =
        (type->unique_name[0] || !strstr(name, "<unnamed-")) && find_definition(search, name, type);
    free(name);
    return is_defined;
}

/* Fields do not tell their lengths, so an unknown kind ends the list, as an overrun. */
static struct type_field read_field(struct reader *list)
{
    struct type_field field = {.kind = read_u16(list), .name = ""};
    unsigned method_kind = read_u16(list) >> 2 & 7;
    field.type = read_u32(list);
    switch (field.kind) {
    case LF_MEMBER:
        field.offset = pdb_read_number(list);
        field.name = pdb_read_name(list);
        break;
    case LF_BCLASS:
    case LF_BINTERFACE: field.offset = pdb_read_number(list); break;
    case LF_VBCLASS:
    case LF_IVBCLASS:
        read_skip(list, 4);
        pdb_read_number(list);
        pdb_read_number(list);
        break;
    case LF_ONEMETHOD:
        if (method_kind == METHOD_INTRODUCING || method_kind == METHOD_PURE_INTRODUCING)
            read_skip(list, 4);
        pdb_read_name(list);
        break;
    case LF_FRIENDFCN:
    case LF_STMEMBER:
    case LF_METHOD:
    case LF_NESTTYPE:
    case LF_NESTTYPEEX:
    case LF_MEMBERMODIFY: pdb_read_name(list); break;
    case LF_VFUNCOFF: read_skip(list, 4); break;
    case LF_INDEX:
    case LF_VFUNCTAB:
    case LF_FRIENDCLS: break;
    default: list->overrun = true;
    }
    while (list->left > 0 && *list->next >= LF_PAD0)
        read_skip(list, 1);
    list->overrun |= field.offset > UINT32_MAX;
    return field;
}

/* Adds the lists of bases and of unnamed members to `later`. A list that is too long for one
 * record ends with the index of another, which replaces its own; otherwise zero does. */
static bool search_record(struct member_search *search, struct field_list *list, const char *name,
                          struct field_lists *later, struct type_field *found)
{
    struct pdb_record record;
    struct pdb_aggregate inner;
    if (!pdb_type_record(search->msf, search->types, list->index, &record) ||
        record.kind != LF_FIELDLIST)
        return pdb_types_damaged(search->msf, search->types);
    struct bytes bytes = {0};
    struct reader fields = msf_load(search->msf, record.body, &bytes);
    bool is_found = false;
    list->index = 0;
    while (fields.left > 0 && !fields.overrun && !is_found) {
        struct type_field field = read_field(&fields);
        bool is_within = field.kind == LF_BCLASS || field.kind == LF_BINTERFACE ||
                         (field.kind == LF_MEMBER && !field.name[0]);
        *found = (struct type_field){.type = field.type, .offset = list->offset + field.offset};
        is_found = field.kind == LF_MEMBER && strcmp(field.name, name) == 0;
        if (field.kind == LF_INDEX)
            list->index = field.type;
        if (is_within && later->count < FIELD_LIST_LIMIT && resolve(search, field.type, &inner))
            *ARRAY_PUSH(later) = (struct field_list){inner.field_list, found->offset};
    }
    ARRAY_FREE(&bytes);
    return fields.overrun ? pdb_types_damaged(search->msf, search->types) : is_found;
}

/* Outer lists first, since a class's own member hides its base's. */
static bool find_field(struct member_search *search, struct field_list outermost, const char *name,
                       struct type_field *field)
{
    struct field_lists lists = {0};
    bool is_found = false;
    *ARRAY_PUSH(&lists) = outermost;
    for (size_t i = 0, searched = 0; i < lists.count; i++)
        for (struct field_list list = lists.items[i];
             list.index != 0 && !is_found && !search->msf->damage && searched < FIELD_LIST_LIMIT;
             searched++)
            is_found = search_record(search, &list, name, &lists, field);
    ARRAY_FREE(&lists);
    return is_found;
}

/* It cuts the path at its dots. */
static bool follow_path(struct member_search *search, struct pdb_aggregate type, char *path,
                        uint64_t *offset)
{
    for (struct type_field field = {0};;) {
        char *dot = strchr(path, '.');
        if (dot)
            *dot = '\0';
        if (!find_field(search, (struct field_list){type.field_list, field.offset}, path, &field))
            return false;
        *offset = field.offset;
        if (!dot)
            return true;
        if (!resolve(search, field.type, &type))
            return false;
        path = dot + 1;
    }
}

bool pdb_members_find(struct msf *msf, struct pdb_types *types, struct pdb_definitions *definitions,
                      const char *type, const char *member, uint32_t *bytes)
{
    struct member_search search = {msf, types, definitions};
    struct pdb_aggregate found;
    if (!definitions->is_listed)
        list_definitions(&search);
    if (definitions->is_damaged)
        return pdb_types_damaged(msf, types);
    if (!find_definition(&search, type, &found))
        return false;
    uint64_t value = found.size;
    char *path = text_duplicate(member);
    bool is_found = (!path || follow_path(&search, found, path, &value)) && value <= found.size &&
                    value <= UINT32_MAX;
    free(path);
    if (is_found)
        *bytes = (uint32_t)value;
    return is_found;
}
