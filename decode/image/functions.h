/* Where the functions of some code lie, and their names. */
#pragma once

#include "decode/image/address.h"
#include "decode/support/bytes.h"

struct image_function {
    uint64_t address, size;
    size_t name; /* an offset in `names`, plus one; zero when it has none */
};

struct function_table {
    ARRAY(struct image_function) all;
    struct bytes names;
};

/* A size of zero reaches to the next function. `name` may be NULL. */
void functions_add(struct function_table *table, uint64_t address, uint64_t size, const char *name);
/* Sorts them, keeps the best of those that start together, and cuts each short of the next. */
void functions_settle(struct function_table *table);
/* NULL when it has none. */
const char *function_name(const struct function_table *table,
                          const struct image_function *function);
void functions_free(struct function_table *table);

static inline struct address_range function_range(const struct image_function *function)
{
    return (struct address_range){function->address, function->address + function->size};
}
