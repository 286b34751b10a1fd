#include "sources/linux/symbols/function_index.h"

#include <malloc.h>

enum { NAME_POSITION_MASK = (1 << 30) - 1 };

void function_index_add(struct function_index *index, uint64_t offset, const char *name,
                        bool is_local)
{
    unsigned rank = (name[0] != '_') * 2u + !is_local;
    if (index->names.count > NAME_POSITION_MASK)
        return;
    *ARRAY_PUSH(&index->functions) = (struct indexed_function){
        (int64_t)offset, (unsigned)index->names.count & NAME_POSITION_MASK, rank & 3};
    bytes_put(&index->names, name, strlen(name) + 1);
}

static int by_offset(const void *one, const void *other)
{
    const struct indexed_function *a = one, *b = other;
    if (a->offset != b->offset)
        return ORDER(a->offset, b->offset);
    return a->rank != b->rank ? ORDER(a->rank, b->rank) : ORDER(b->name, a->name);
}

void function_index_sort(struct function_index *index)
{
    ARRAY_SORT(&index->functions, by_offset);
#ifdef __GLIBC__
    malloc_trim(0); /* what sorting took would stay resident */
#endif
}

const struct indexed_function *function_index_at(const struct function_index *index,
                                                 uint64_t offset)
{
    size_t after = ARRAY_POSITION(&index->functions, (int64_t)MIN(offset + 1, INT64_MAX));
    return after > 0 ? &index->functions.items[after - 1] : NULL;
}

const char *function_index_name(const struct function_index *index,
                                const struct indexed_function *function)
{
    return (const char *)index->names.items + function->name;
}

void function_index_free(struct function_index *index)
{
    ARRAY_FREE(&index->functions);
    ARRAY_FREE(&index->names);
}
