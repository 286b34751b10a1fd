#include "decode/heap/delta_decoder.h"

/* Far above what any source tells; only a hostile file gets here. */
enum { TARGET_LIMIT = 8192, VALUE_LIMIT = 2 * 1024 * 1024 };

static struct target_values *find_target(struct delta_decoder *decoder, const struct event *sample)
{
    size_t at = ARRAY_POSITION(&decoder->targets, sample->memory_sample.target);
    if (at < decoder->targets.count &&
        decoder->targets.items[at].target == sample->memory_sample.target) {
        struct target_values *target = &decoder->targets.items[at];
        return sample->memory_sample.complete || !target->has_gap ? target : NULL;
    }
    if (!sample->memory_sample.complete || decoder->targets.count == TARGET_LIMIT)
        return NULL;
    struct target_values *target = ARRAY_INSERT(&decoder->targets, at);
    target->target = sample->memory_sample.target;
    return target;
}

static void merge_changes(const struct event_list *before, const struct event_list *changes,
                          size_t room, struct event_list *after)
{
    size_t old = 0;
    int64_t last_id = -1;
    ARRAY_EACH (change, changes) {
        if (change->memory_value.id <= last_id)
            continue;
        last_id = change->memory_value.id;
        for (; old < before->count && before->items[old].memory_value.id <= last_id; old++)
            if (before->items[old].memory_value.id < last_id)
                *ARRAY_PUSH(after) = before->items[old];
        if ((change->memory_value.bytes || change->memory_value.blocks ||
             change->memory_value.allocations) &&
            after->count < room)
            *ARRAY_PUSH(after) = *change;
    }
    for (; old < before->count; old++)
        *ARRAY_PUSH(after) = before->items[old];
}

const struct target_values *delta_decoder_apply(struct delta_decoder *decoder,
                                                const struct event_list *events, size_t *next)
{
    const struct event *sample = &events->items[(*next)++];
    struct event_list changes = {.items = events->items + *next};
    for (; *next < events->count && events->items[*next].kind == EVENT_MEMORY_VALUE; ++*next)
        changes.count++;
    struct target_values *target =
        sample->kind == EVENT_MEMORY_SAMPLE ? find_target(decoder, sample) : NULL;
    if (!target)
        return NULL;

    decoder->value_count -= target->values.count;
    if (sample->memory_sample.complete)
        target->values.count = 0;
    decoder->scratch.count = 0;
    merge_changes(&target->values, &changes, VALUE_LIMIT - MIN(decoder->value_count, VALUE_LIMIT),
                  &decoder->scratch);
    target->values.count = 0;
    ARRAY_EACH (value, &decoder->scratch)
        *ARRAY_PUSH(&target->values) = *value;
    decoder->value_count += target->values.count;
    target->sample = *sample;
    target->has_gap = false;
    return target;
}

void delta_decoder_apply_until(struct delta_decoder *decoder, const struct segment *segment,
                               int64_t until_ns)
{
    const struct segment_lane *lane = segment_find(segment, LANE_MEMORY);
    for (size_t next = 0;
         lane && next < lane->events.count && lane->events.items[next].time_ns < until_ns;)
        delta_decoder_apply(decoder, &lane->events, &next);
}

void delta_decoder_note_gap(struct delta_decoder *decoder)
{
    ARRAY_EACH (target, &decoder->targets)
        target->has_gap = true;
}

void delta_decoder_open_segment(struct delta_decoder *decoder, struct segment *segment)
{
    size_t at = ARRAY_POSITION(&segment->lanes, LANE_MEMORY);
    if (decoder->targets.count > 0 && segment_find(segment, LANE_MEMORY)) {
        struct event_list *later = &segment->lanes.items[at].events, events = {0};
        ARRAY_EACH (target, &decoder->targets) {
            target->sample.memory_sample.complete = true;
            *ARRAY_PUSH(&events) = target->sample;
            ARRAY_EACH (value, &target->values)
                *ARRAY_PUSH(&events) = *value;
        }
        ARRAY_EACH (event, &events)
            event->time_ns = segment->span.from_ns;
        ARRAY_EACH (event, later)
            *ARRAY_PUSH(&events) = *event;
        free(later->items);
        *later = events;
    }
    delta_decoder_free(decoder);
}

void delta_decoder_free(struct delta_decoder *decoder)
{
    ARRAY_EACH (target, &decoder->targets)
        ARRAY_FREE(&target->values);
    ARRAY_FREE(&decoder->targets);
    ARRAY_FREE(&decoder->scratch);
    decoder->value_count = 0;
}
