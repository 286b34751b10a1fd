#include "decode/image/functions.h"

enum { UNSIZED_FUNCTION_BYTES = 64 * 1024 };

static void set_name(struct function_table *table, struct image_function *function,
                     const char *name)
{
    function->name = table->names.count + 1;
    bytes_put(&table->names, name, strlen(name) + 1);
}

void functions_add(struct function_table *table, uint64_t address, uint64_t size, const char *name)
{
    struct image_function *function = ARRAY_PUSH(&table->all);
    *function = (struct image_function){address, size, 0};
    if (name && name[0])
        set_name(table, function, name);
}

const char *function_name(const struct function_table *table, const struct image_function *function)
{
    return function->name ? (const char *)table->names.items + function->name - 1 : NULL;
}

static int by_address(const void *a, const void *b)
{
    const struct image_function *one = a, *other = b;
    return one->address != other->address ? ORDER(one->address, other->address)
                                          : ORDER(one->name, other->name);
}

/* Of aliases such as malloc and __libc_malloc, people know the plainer one. */
static size_t obscurity(const char *name)
{
    return name ? strspn(name, "_") * 1024 + strlen(name) : SIZE_MAX;
}

void functions_settle(struct function_table *table)
{
    struct image_function *all = table->all.items;
    size_t kept = 0;
    ARRAY_SORT(&table->all, by_address);
    for (size_t i = 0; i < table->all.count; i++) {
        if (kept == 0 || all[kept - 1].address != all[i].address) {
            all[kept++] = all[i];
            continue;
        }
        struct image_function *first = &all[kept - 1];
        first->size = MAX(first->size, all[i].size);
        if (obscurity(function_name(table, &all[i])) < obscurity(function_name(table, first)))
            first->name = all[i].name;
    }
    table->all.count = kept;
    for (size_t i = 0; i < kept; i++) {
        uint64_t room = (i + 1 < kept ? all[i + 1].address : UINT64_MAX) - all[i].address;
        all[i].size = MIN(all[i].size ? all[i].size : UNSIZED_FUNCTION_BYTES, room);
    }
}

void functions_free(struct function_table *table)
{
    ARRAY_FREE(&table->all);
    ARRAY_FREE(&table->names);
}
