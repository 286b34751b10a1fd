#include "decode/recording/last_values.h"

#include <string.h>

/* Far above a request and every measure for each CPU, and every class for each domain. */
enum { STANDING_LIMIT = 256 * 1024 };

static uint64_t identity_of(const struct event *event)
{
    uint64_t key = event->kind == EVENT_MEASURE ? event->measure.measure
                   : event->kind == EVENT_HWP_DOMAIN_REQUEST
                       ? (uint64_t)event->request.domain << 8 | event->request.qos_class
                       : 0;
    return key << 24 | (uint64_t)event->cpu << 8 | event->kind;
}

bool standing_put(struct standing *standing, const struct event *event)
{
    uint32_t place = id_map_get(&standing->places, identity_of(event));
    if (place) {
        struct event *old = &standing->events.items[place - 1];
        bool differs = memcmp(old->words, event->words, sizeof old->words) != 0;
        *old = *event;
        return differs;
    }
    if (standing->events.count < STANDING_LIMIT) {
        *ARRAY_PUSH(&standing->events) = *event;
        id_map_put(&standing->places, identity_of(event), (uint32_t)standing->events.count);
    }
    return true;
}

const struct event *standing_find(const struct standing *standing, const struct event *like)
{
    uint32_t place = id_map_get(&standing->places, identity_of(like));
    return place ? &standing->events.items[place - 1] : NULL;
}

void standing_free(struct standing *standing)
{
    ARRAY_FREE(&standing->events);
    id_map_free(&standing->places);
}
