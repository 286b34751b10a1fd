#include "decode/image/functions.h"

#include "decode/image/demangle.h"

enum { UNSIZED_FUNCTION_BYTES = 64 * 1024, NAMES_LIMIT_BYTES = 256 * 1024 * 1024 };

static void set_name(struct function_table *table, struct image_function *function,
                     const char *name)
{
    size_t size = 0;
    while (name[size] && size < MANGLED_LIMIT_BYTES)
        size++;
    function->name = table->names.count + 1;
    bytes_put(&table->names, name, size);
    bytes_put_u8(&table->names, 0);
}

static struct image_function *add(struct function_table *table, uint64_t address, uint64_t size,
                                  const char *name)
{
    struct image_function *function = ARRAY_PUSH(&table->all);
    *function = (struct image_function){.address = address, .size = size};
    if (name && name[0] && table->names.count < NAMES_LIMIT_BYTES)
        set_name(table, function, name);
    return function;
}

void functions_add(struct function_table *table, uint64_t address, uint64_t size, const char *name)
{
    add(table, address, size, name);
}

void functions_add_symbol(struct function_table *table, uint64_t base,
                          const struct image_symbol *symbol)
{
    if (symbol->kind != SYMBOL_DATA)
        add(table, base + symbol->offset, symbol->size, symbol->name)->is_entry_only =
            symbol->kind == SYMBOL_ENTRY;
}

void functions_add_part(struct function_table *table, uint64_t address, uint64_t size,
                        uint64_t whole)
{
    add(table, address, size, NULL)->whole = whole;
}

const struct image_function *functions_find(const struct function_table *table, uint64_t address)
{
    size_t count = ARRAY_UP_TO(&table->all, address);
    const struct image_function *last = count > 0 ? &table->all.items[count - 1] : NULL;
    return last && range_holds(function_range(last), address) ? last : NULL;
}

struct address_range functions_stretch_at(const struct function_table *table, uint64_t address)
{
    size_t count = ARRAY_UP_TO(&table->all, address);
    struct address_range last =
        count > 0 ? function_range(&table->all.items[count - 1]) : (struct address_range){0};
    uint64_t next = count < table->all.count ? table->all.items[count].address : UINT64_MAX;
    return range_holds(last, address) ? last : (struct address_range){last.to, next};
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

static void name_parts(struct function_table *table)
{
    ARRAY_EACH (part, &table->all) {
        const struct image_function *whole =
            part->whole ? functions_find(table, part->whole) : NULL;
        if (whole && whole->address == part->whole && !part->name)
            part->name = whole->name;
    }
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
        first->whole = MAX(first->whole, all[i].whole);
        first->is_entry_only &= all[i].is_entry_only;
        if (obscurity(function_name(table, &all[i])) < obscurity(function_name(table, first)))
            first->name = all[i].name;
    }
    table->all.count = kept;
    for (size_t i = 0; i < kept; i++) {
        uint64_t room = (i + 1 < kept ? all[i + 1].address : UINT64_MAX) - all[i].address;
        all[i].size = MIN(all[i].size ? all[i].size : UNSIZED_FUNCTION_BYTES, room);
    }
    name_parts(table);
}

void functions_free(struct function_table *table)
{
    ARRAY_FREE(&table->all);
    ARRAY_FREE(&table->names);
}
