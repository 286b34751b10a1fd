#include "decode/support/array.h"

#include <stdio.h>

static void *checked(void *memory)
{
    if (!memory) {
        fputs("waketop: out of memory; try a smaller --history\n", stderr);
        abort();
    }
    return memory;
}

void *array_allocate(size_t count, size_t item_bytes)
{
    return checked(calloc(MAX(count, 1), item_bytes));
}

void *array_duplicate(const void *data, size_t size)
{
    void *copy = checked(malloc(MAX(size, 1)));
    return size ? memcpy(copy, data, size) : copy;
}

void *array_grow(void *items, size_t *capacity, size_t wanted, size_t item_bytes)
{
    size_t grown = MAX(wanted, *capacity + *capacity / 2 + 4);
    *capacity = grown;
    return checked(grown > SIZE_MAX / item_bytes ? NULL : realloc(items, grown * item_bytes));
}

void array_open(void *items, size_t *count, size_t index, size_t item_bytes)
{
    char *place = (char *)items + index * item_bytes;
    memmove(place + item_bytes, place, (*count - index) * item_bytes);
    memset(place, 0, item_bytes);
    ++*count;
}

void array_close(void *items, size_t *count, size_t index, size_t how_many, size_t item_bytes)
{
    if (how_many == 0)
        return;
    char *place = (char *)items + index * item_bytes;
    *count -= how_many;
    memmove(place, place + how_many * item_bytes, (*count - index) * item_bytes);
}

size_t array_position(const void *items, size_t count, size_t item_bytes, int64_t key)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        int64_t found;
        memcpy(&found, (const char *)items + middle * item_bytes, sizeof found);
        if (found < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t array_count_up_to(const void *items, size_t count, size_t item_bytes, uint64_t address)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        uint64_t found;
        memcpy(&found, (const char *)items + middle * item_bytes, sizeof found);
        if (found <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
