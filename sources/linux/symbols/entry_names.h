/* The names of the functions that DWARF's entries stand for. */
#pragma once

#include "decode/support/id_map.h"

#include <elfutils/libdw.h>

/* A zeroed one is empty and valid. */
struct entry_names {
    ARRAY(char *) texts;
    struct id_map text_by_entry;
    /* An entry does not know its parent, so each scope that was searched lists its inner ones. */
    ARRAY(struct inner_scopes) scopes;
    struct id_map scopes_by_entry;
};

/* The linkage name; or else the plain one, after those of its namespaces, types and functions. It
 * is "" when there is none, and lasts as long as `names`. */
const char *entry_names_get(struct entry_names *names, Dwarf_Die *function);
void entry_names_free(struct entry_names *names);

/* Whether the unit is in C, where no type holds a function and no scope is part of a name. */
bool entry_names_are_flat(Dwarf_Die *unit);
