#include "sources/linux/symbols/entry_names.h"

#include "decode/support/bytes.h"
#include "decode/support/text.h"

#include <dwarf.h>

/* A damaged file may refer in circles. */
enum { REFERENCE_LIMIT = 16, SCOPE_LIMIT = 64 };

struct inner_scope {
    uint64_t from, to; /* where it and its children lie in memory */
    Dwarf_Die entry;
};

struct inner_scopes {
    struct inner_scope *items;
    size_t count, capacity;
};

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static bool follow(Dwarf_Die *entry, unsigned reference)
{
    Dwarf_Attribute attribute;
    Dwarf_Die target;
    if (!dwarf_formref_die(dwarf_attr(entry, reference, &attribute), &target))
        return false;
    *entry = target;
    return true;
}

/* Only the declaration is sure to lie within its scopes. It may be in another unit or file. */
static Dwarf_Die declaration_of(Dwarf_Die entry)
{
    for (unsigned i = 0; i < REFERENCE_LIMIT; i++)
        if (!follow(&entry, DW_AT_abstract_origin) && !follow(&entry, DW_AT_specification) &&
            !follow(&entry, DW_AT_signature))
            break;
    return entry;
}

static const struct inner_scopes *scopes_in(struct entry_names *names, Dwarf_Die *outer)
{
    uint32_t number = id_map_get(&names->scopes_by_entry, (uintptr_t)outer->addr);
    if (number)
        return &names->scopes.items[number - 1];
    struct inner_scopes scopes = {0};
    Dwarf_Die child, next;
    for (bool has_more = dwarf_child(outer, &child) == 0; has_more; child = next) {
        next = child;
        has_more = dwarf_siblingof(&next, &next) == 0;
        if (dwarf_haschildren(&child) > 0)
            *ARRAY_PUSH(&scopes) = (struct inner_scope){
                (uintptr_t)child.addr, has_more ? (uintptr_t)next.addr : UINT64_MAX, child};
    }
    *ARRAY_PUSH(&names->scopes) = scopes;
    id_map_put(&names->scopes_by_entry, (uintptr_t)outer->addr, (uint32_t)names->scopes.count);
    return &names->scopes.items[names->scopes.count - 1];
}

/* What stands for a scope without a name. NULL for an entry that is no part of a name. */
static const char *unnamed_scope(Dwarf_Die *entry)
{
    switch (dwarf_tag(entry)) {
    case DW_TAG_namespace: return "(anonymous namespace)";
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type: return "{unnamed type}";
    case DW_TAG_subprogram: return "{unnamed function}";
    default: return NULL;
    }
}

bool entry_names_are_flat(Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11;
}

/* Replaces a declaration with that of the scope around it. False when there is none. */
static bool step_out(struct entry_names *names, Dwarf_Die *entry)
{
    uint64_t place = (uintptr_t)entry->addr;
    bool is_found = false;
    Dwarf_Die outer;
    if (!dwarf_diecu(entry, &outer, NULL, NULL) || entry_names_are_flat(&outer))
        return false;
    for (unsigned depth = 0; depth < SCOPE_LIMIT; depth++) {
        const struct inner_scopes *scopes = scopes_in(names, &outer);
        size_t count = ARRAY_UP_TO(scopes, place - 1);
        if (count == 0 || place >= scopes->items[count - 1].to)
            break;
        outer = scopes->items[count - 1].entry;
        if (unnamed_scope(&outer)) {
            *entry = declaration_of(outer);
            is_found = true;
        }
    }
    return is_found;
}

static char *qualified_name(struct entry_names *names, Dwarf_Die *function, const char *plain)
{
    const char *scopes[SCOPE_LIMIT];
    size_t count = 0;
    struct bytes text = {0};
    for (Dwarf_Die entry = declaration_of(*function);
         count < SCOPE_LIMIT && step_out(names, &entry) && unnamed_scope(&entry); count++) {
        const char *name = text_of(&entry, DW_AT_name);
        bool is_lambda = count == 0 && text_starts_with(plain, "operator()");
        scopes[count] = name ? name : is_lambda ? "{lambda}" : unnamed_scope(&entry);
    }
    while (count > 0)
        bytes_printf(&text, "%s::", scopes[--count]);
    bytes_printf(&text, "%s", plain);
    return (char *)text.items;
}

static char *make_name(struct entry_names *names, Dwarf_Die *function)
{
    const char *name = text_of(function, DW_AT_linkage_name);
    if (name || (name = text_of(function, DW_AT_MIPS_linkage_name)))
        return text_duplicate(name);
    name = text_of(function, DW_AT_name);
    return name ? qualified_name(names, function, name) : text_duplicate("");
}

const char *entry_names_get(struct entry_names *names, Dwarf_Die *function)
{
    Dwarf_Die origin = *function;
    if (dwarf_tag(function) == DW_TAG_inlined_subroutine) /* all its copies share the name */
        follow(&origin, DW_AT_abstract_origin);
    uint32_t number = id_map_get(&names->text_by_entry, (uintptr_t)origin.addr);
    if (!number) {
        char *text = make_name(names, &origin);
        *ARRAY_PUSH(&names->texts) = text;
        number = (uint32_t)names->texts.count;
        id_map_put(&names->text_by_entry, (uintptr_t)origin.addr, number);
    }
    return names->texts.items[number - 1];
}

void entry_names_free(struct entry_names *names)
{
    ARRAY_EACH (text, &names->texts)
        free(*text);
    ARRAY_EACH (scopes, &names->scopes)
        ARRAY_FREE(scopes);
    ARRAY_FREE(&names->texts);
    ARRAY_FREE(&names->scopes);
    id_map_free(&names->text_by_entry);
    id_map_free(&names->scopes_by_entry);
}
