/* Where the functions of some code lie, and their names. */
#pragma once

#include "decode/image/address.h"
#include "decode/support/bytes.h"

struct image_function {
    uint64_t address, size;
    size_t name;        /* an offset in `names`, plus one; zero when it has none */
    uint64_t whole;     /* of a part that lies apart, the address of its function; or else zero */
    bool is_entry_only; /* it starts here, but code of unlisted functions may follow */
};

/* A name in a file's tables. The text lasts only for the call to a sink. */
struct image_symbol {
    enum { SYMBOL_DATA, SYMBOL_ENTRY, SYMBOL_FUNCTION } kind;
    const char *name;
    uint64_t offset, size; /* from the image's base; a size of zero is not known */
};

struct symbol_sink {
    void (*take)(void *context, const struct image_symbol *symbol);
    void *context;
};

struct function_table {
    ARRAY(struct image_function) all;
    struct bytes names;
};

/* A size of zero reaches to the next function. `name` may be NULL. */
void functions_add(struct function_table *table, uint64_t address, uint64_t size, const char *name);
/* Data is left out. */
void functions_add_symbol(struct function_table *table, uint64_t base,
                          const struct image_symbol *symbol);
/* A part gets its function's name when the table is settled. */
void functions_add_part(struct function_table *table, uint64_t address, uint64_t size,
                        uint64_t whole);
/* Sorts them, keeps the best of those that start together, and cuts each short of the next. */
void functions_settle(struct function_table *table);
/* In a settled table, the one that holds the address, or NULL. */
const struct image_function *functions_find(const struct function_table *table, uint64_t address);
/* The range of that one, or else the gap around the address. */
struct address_range functions_stretch_at(const struct function_table *table, uint64_t address);
/* NULL when it has none. */
const char *function_name(const struct function_table *table,
                          const struct image_function *function);
void functions_free(struct function_table *table);

static inline struct address_range function_range(const struct image_function *function)
{
    return (struct address_range){function->address, function->address + function->size};
}
