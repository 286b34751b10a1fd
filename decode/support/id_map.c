#include "decode/support/id_map.h"

static void grow(struct id_map *map)
{
    struct id_map old = *map;
    map->capacity = MAX(16, 2 * old.capacity);
    map->slots = array_allocate(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *id_map_slot(map, old.slots[i].id) = old.slots[i];
    free(old.slots);
}

void id_map_put(struct id_map *map, uint64_t id, uint32_t value)
{
    if (3 * map->count >= 2 * map->capacity)
        grow(map);
    struct id_slot *slot = id_map_slot(map, id);
    map->count += slot->value == 0;
    *slot = (struct id_slot){id, value};
}

void id_map_free(struct id_map *map)
{
    free(map->slots);
    *map = (struct id_map){0};
}
