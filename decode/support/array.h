/* Growable arrays. A zeroed array is empty and valid.
 *
 * Every size that comes from outside is capped before it gets here, so a failed allocation means
 * that the machine is out of memory: it aborts, and the crash handler restores the terminal. */
#pragma once

#include "decode/support/basics.h"

#include <stdlib.h>
#include <string.h>

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

#define ARRAY_RESERVE(array, wanted)                                                               \
    ((wanted) > (array)->capacity                                                                  \
         ? (void)((array)->items = array_grow((array)->items, &(array)->capacity, (wanted),        \
                                              sizeof *(array)->items))                             \
         : (void)0)

/* Appends one uninitialised item and yields its address. */
#define ARRAY_PUSH(array)                                                                          \
    (ARRAY_RESERVE(array, (array)->count + 1), &(array)->items[(array)->count++])

/* Opens a zeroed place at index and yields its address. */
#define ARRAY_INSERT(array, index)                                                                 \
    (ARRAY_RESERVE(array, (array)->count + 1),                                                     \
     array_open((array)->items, &(array)->count, (index), sizeof *(array)->items),                 \
     &(array)->items[index])

#define ARRAY_REMOVE(array, index, how_many)                                                       \
    array_close((array)->items, &(array)->count, (index), (how_many), sizeof *(array)->items)

#define ARRAY_FREE(array)                                                                          \
    (free((array)->items), (array)->items = NULL, (array)->count = (array)->capacity = 0)

#define ARRAY_EACH(item, array)                                                                    \
    for (__typeof__(*(array)->items) *(item) = (array)->items;                                     \
         (item) && (item) < (array)->items + (array)->count; (item)++)

#define ARRAY_SORT(array, compare)                                                                 \
    ((array)->count > 1 ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare)   \
                        : (void)0)

/* In an array sorted by its items' first member, an int64_t: the first index not below key. */
#define ARRAY_POSITION(array, key)                                                                 \
    ((array)->count                                                                                \
         ? array_position((array)->items, (array)->count, sizeof *(array)->items, (key))           \
         : 0)

/* In one sorted by a first member that is an address: how many items start at or before this. */
#define ARRAY_UP_TO(array, address)                                                                \
    array_count_up_to((array)->items, (array)->count, sizeof *(array)->items, (address))

/* The result of a comparison function, without the overflow of a subtraction. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

void *array_allocate(size_t count, size_t item_bytes) __attribute__((returns_nonnull));
void *array_duplicate(const void *data, size_t size) __attribute__((returns_nonnull));
void *array_grow(void *items, size_t *capacity, size_t wanted, size_t item_bytes)
    __attribute__((returns_nonnull));
void array_open(void *items, size_t *count, size_t index, size_t item_bytes);
void array_close(void *items, size_t *count, size_t index, size_t how_many, size_t item_bytes);
size_t array_position(const void *items, size_t count, size_t item_bytes, int64_t key);
size_t array_count_up_to(const void *items, size_t count, size_t item_bytes, uint64_t address);
