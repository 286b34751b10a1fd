#include "decode/heap/delta_encoder.h"

/* A trace may be silent for years. Of a longer silence, only the end has its repeats. */
#define LONGEST_CARRY_NS (400 * COMPLETE_SAMPLE_NS)

static void put_at(struct event_list *out, struct event event, int64_t time_ns)
{
    event.time_ns = time_ns;
    event.cpu = LANE_MEMORY;
    *ARRAY_PUSH(out) = event;
}

static void put_complete(struct delta_encoder *encoder, struct event_list *out)
{
    encoder->sample.memory_sample.complete = true;
    encoder->owes_complete = false;
    put_at(out, encoder->sample, encoder->sample.time_ns);
    ARRAY_EACH (value, &encoder->values)
        put_at(out, *value, encoder->sample.time_ns);
}

void delta_encoder_carry(struct delta_encoder *encoder, int64_t until_ns, struct event_list *out)
{
    if (!encoder->sample.kind)
        return;
    int64_t from_ns = MAX(encoder->sample.time_ns, until_ns - LONGEST_CARRY_NS);
    for (int64_t due_ns = round_up(from_ns + 1, COMPLETE_SAMPLE_NS); due_ns < until_ns;
         due_ns += COMPLETE_SAMPLE_NS) {
        encoder->sample.time_ns = due_ns;
        put_complete(encoder, out);
    }
}

static void put_changes(const struct event_list *before, const struct event_list *after,
                        int64_t time_ns, struct event_list *out)
{
    for (size_t old = 0, new = 0; old < before->count || new < after->count;) {
        int order = old == before->count  ? 1
                    : new == after->count ? -1
                                          : ORDER(before->items[old].memory_value.id,
                                                  after->items[new].memory_value.id);
        if (order < 0) {
            struct event gone = event_make(EVENT_MEMORY_VALUE, 0, 0);
            gone.memory_value.id = before->items[old].memory_value.id;
            put_at(out, gone, time_ns);
        } else if (order > 0 || memcmp(before->items[old].words, after->items[new].words,
                                       sizeof after->items[new].words) != 0) {
            put_at(out, after->items[new], time_ns);
        }
        old += order <= 0;
        new += order >= 0;
    }
}

void delta_encoder_put(struct delta_encoder *encoder, struct event sample,
                       struct event_list *values, struct event_list *out)
{
    bool is_complete = !encoder->sample.kind || encoder->owes_complete;
    struct event_list before = encoder->values;
    delta_encoder_carry(encoder, sample.time_ns + 1, out);
    sample.time_ns = MAX(sample.time_ns, encoder->sample.time_ns);
    encoder->sample = sample;
    encoder->values = *values;
    if (is_complete) {
        put_complete(encoder, out);
    } else {
        put_at(out, sample, sample.time_ns);
        put_changes(&before, values, sample.time_ns, out);
    }
    *values = before;
    values->count = 0;
}

void delta_encoder_free(struct delta_encoder *encoder)
{
    ARRAY_FREE(&encoder->values);
}
