/* One record's payload, as its decoder sees it. */
#pragma once

#include "decode/batch.h"
#include "decode/etw/state.h"

struct payload {
    struct etw_decoder *decoder;
    const struct etw_record *record;
    struct reader bytes;
    struct batch *out;
    int64_t time_ns;
};

/* Returns false when the values make no sense. That, or reading past the end, undoes its output. */
typedef bool payload_decoder(struct payload *payload);

/* An event at the record's time, on the CPU that logged it. */
static inline struct event *payload_event(struct payload *payload, enum event_kind kind)
{
    return event_add(&payload->out->events, kind, payload->record->cpu, payload->time_ns);
}

static inline struct event payload_fact(const struct payload *payload, enum event_kind kind,
                                        unsigned cpu)
{
    return event_make(kind, cpu, payload->time_ns);
}

/* Reads a u16 group and a u8 number. False when no processor can have them. */
bool payload_read_cpu(struct payload *payload, unsigned *cpu);
/* The same for a group and a number that have been read. */
bool payload_place_cpu(const struct payload *payload, unsigned group, unsigned number,
                       unsigned *cpu);

/* Version 1 of events 37 and 55 counts Hyper-V's processors, of which Windows may have only some.
 */
static inline bool may_name_hypervisor_cpu(const struct payload *payload)
{
    return payload->record->version == 1;
}
