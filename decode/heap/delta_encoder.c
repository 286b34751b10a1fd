#include "decode/heap/delta_encoder.h"

/* A trace may be silent for years. Of a longer silence, only the end has its repeats. */
#define LONGEST_CARRY_NS (400 * COMPLETE_READING_NS)

static void put_at(struct event_list *out, struct event event, int64_t time_ns)
{
    event.time_ns = time_ns;
    event.cpu = LANE_MEMORY;
    *ARRAY_PUSH(out) = event;
}

static void put_complete(struct meter *meter, struct event_list *out)
{
    meter->reading.reading.complete = true;
    meter->owes_complete = false;
    put_at(out, meter->reading, meter->reading.time_ns);
    ARRAY_EACH (level, &meter->levels)
        put_at(out, *level, meter->reading.time_ns);
}

void meter_carry(struct meter *meter, int64_t until_ns, struct event_list *out)
{
    if (!meter->reading.kind)
        return;
    int64_t from_ns = MAX(meter->reading.time_ns, until_ns - LONGEST_CARRY_NS);
    for (int64_t due_ns = round_up(from_ns + 1, COMPLETE_READING_NS); due_ns < until_ns;
         due_ns += COMPLETE_READING_NS) {
        meter->reading.time_ns = due_ns;
        put_complete(meter, out);
    }
}

static void put_changes(const struct event_list *before, const struct event_list *after,
                        int64_t time_ns, struct event_list *out)
{
    for (size_t old = 0, new = 0; old < before->count || new < after->count;) {
        int order = old == before->count ? 1
                    : new == after->count
                        ? -1
                        : ORDER(before->items[old].level.id, after->items[new].level.id);
        if (order < 0) {
            struct event gone = event_make(EVENT_LEVEL, 0, 0);
            gone.level.id = before->items[old].level.id;
            put_at(out, gone, time_ns);
        } else if (order > 0 || memcmp(before->items[old].words, after->items[new].words,
                                       sizeof after->items[new].words) != 0) {
            put_at(out, after->items[new], time_ns);
        }
        old += order <= 0;
        new += order >= 0;
    }
}

void meter_tell(struct meter *meter, struct event reading, struct event_list *levels,
                struct event_list *out)
{
    bool is_complete = !meter->reading.kind || meter->owes_complete;
    struct event_list before = meter->levels;
    meter_carry(meter, reading.time_ns + 1, out);
    reading.time_ns = MAX(reading.time_ns, meter->reading.time_ns);
    meter->reading = reading;
    meter->levels = *levels;
    if (is_complete) {
        put_complete(meter, out);
    } else {
        put_at(out, reading, reading.time_ns);
        put_changes(&before, levels, reading.time_ns, out);
    }
    *levels = before;
    levels->count = 0;
}

void meter_free(struct meter *meter)
{
    ARRAY_FREE(&meter->levels);
}
