#include "decode/heap/delta_decoder.h"

/* Far above what any source tells; only a hostile file gets here. */
enum { TARGET_LIMIT = 8192, LEVEL_LIMIT = 2 * 1024 * 1024 };

static struct target_levels *find_target(struct readings *readings, const struct event *reading)
{
    size_t at = ARRAY_POSITION(&readings->targets, reading->reading.target);
    if (at < readings->targets.count &&
        readings->targets.items[at].target == reading->reading.target) {
        struct target_levels *target = &readings->targets.items[at];
        return reading->reading.complete || !target->has_gap ? target : NULL;
    }
    if (!reading->reading.complete || readings->targets.count == TARGET_LIMIT)
        return NULL;
    struct target_levels *target = ARRAY_INSERT(&readings->targets, at);
    target->target = reading->reading.target;
    return target;
}

static void merge_changes(const struct event_list *before, const struct event_list *changes,
                          size_t room, struct event_list *after)
{
    size_t old = 0;
    int64_t last_id = -1;
    ARRAY_EACH (change, changes) {
        if (change->level.id <= last_id)
            continue;
        last_id = change->level.id;
        for (; old < before->count && before->items[old].level.id <= last_id; old++)
            if (before->items[old].level.id < last_id)
                *ARRAY_PUSH(after) = before->items[old];
        if ((change->level.bytes || change->level.blocks || change->level.allocations) &&
            after->count < room)
            *ARRAY_PUSH(after) = *change;
    }
    for (; old < before->count; old++)
        *ARRAY_PUSH(after) = before->items[old];
}

const struct target_levels *readings_apply(struct readings *readings,
                                           const struct event_list *events, size_t *next)
{
    const struct event *reading = &events->items[(*next)++];
    struct event_list changes = {.items = events->items + *next};
    for (; *next < events->count && events->items[*next].kind == EVENT_LEVEL; ++*next)
        changes.count++;
    struct target_levels *target =
        reading->kind == EVENT_READING ? find_target(readings, reading) : NULL;
    if (!target)
        return NULL;

    readings->level_count -= target->levels.count;
    if (reading->reading.complete)
        target->levels.count = 0;
    readings->scratch.count = 0;
    merge_changes(&target->levels, &changes, LEVEL_LIMIT - MIN(readings->level_count, LEVEL_LIMIT),
                  &readings->scratch);
    target->levels.count = 0;
    ARRAY_EACH (level, &readings->scratch)
        *ARRAY_PUSH(&target->levels) = *level;
    readings->level_count += target->levels.count;
    target->reading = *reading;
    target->has_gap = false;
    return target;
}

void readings_apply_until(struct readings *readings, const struct segment *segment,
                          int64_t until_ns)
{
    const struct segment_lane *lane = segment_find(segment, LANE_MEMORY);
    for (size_t next = 0;
         lane && next < lane->events.count && lane->events.items[next].time_ns < until_ns;)
        readings_apply(readings, &lane->events, &next);
}

void readings_note_gap(struct readings *readings)
{
    ARRAY_EACH (target, &readings->targets)
        target->has_gap = true;
}

void readings_open_segment(struct readings *readings, struct segment *segment)
{
    size_t at = ARRAY_POSITION(&segment->lanes, LANE_MEMORY);
    if (readings->targets.count > 0 && segment_find(segment, LANE_MEMORY)) {
        struct event_list *later = &segment->lanes.items[at].events, events = {0};
        ARRAY_EACH (target, &readings->targets) {
            target->reading.reading.complete = true;
            *ARRAY_PUSH(&events) = target->reading;
            ARRAY_EACH (level, &target->levels)
                *ARRAY_PUSH(&events) = *level;
        }
        ARRAY_EACH (event, &events)
            event->time_ns = segment->span.from_ns;
        ARRAY_EACH (event, later)
            *ARRAY_PUSH(&events) = *event;
        free(later->items);
        *later = events;
    }
    readings_free(readings);
}

void readings_free(struct readings *readings)
{
    ARRAY_EACH (target, &readings->targets)
        ARRAY_FREE(&target->levels);
    ARRAY_FREE(&readings->targets);
    ARRAY_FREE(&readings->scratch);
    readings->level_count = 0;
}
