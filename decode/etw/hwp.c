#include "decode/etw/hwp.h"

bool etw_place_mask(const struct payload *payload, unsigned group, uint64_t mask,
                    struct cpu_masks *cpus)
{
    for (unsigned cpu; mask; mask &= mask - 1) {
        if (!payload_place_cpu(payload, group, (unsigned)__builtin_ctzll(mask), &cpu))
            return false;
        cpus->bits[cpu / 64] |= UINT64_C(1) << cpu % 64;
        cpus->first = MIN(cpus->first, cpu);
        cpus->end = MAX(cpus->end, cpu + 1);
    }
    return true;
}

bool etw_read_group_masks(struct payload *payload, unsigned count, struct cpu_masks *cpus)
{
    *cpus = NO_CPUS;
    for (unsigned i = 0; i < count && !payload->bytes.overrun; i++) {
        unsigned group = read_u16(&payload->bytes);
        if (!etw_place_mask(payload, group, read_u64(&payload->bytes), cpus))
            return false;
    }
    return true;
}

bool etw_read_own_group_mask(struct payload *payload, struct cpu_masks *cpus)
{
    const struct etw_decoder *decoder = payload->decoder;
    unsigned own_group = 0;
    for (unsigned group = 1; group < PROCESSOR_GROUP_LIMIT && decoder->cpu_slot[group][0]; group++)
        if (decoder->cpu_slot[group][0] <= payload->record->cpu + 1u)
            own_group = group;
    *cpus = NO_CPUS;
    return etw_place_mask(payload, own_group, read_u64(&payload->bytes), cpus);
}

struct event *etw_event_about(struct payload *payload, enum event_kind kind, unsigned cpu)
{
    struct event *event = payload_event(payload, kind);
    event->about = (uint16_t)cpu;
    return event;
}

struct event *etw_put_measure(struct payload *payload, unsigned cpu, enum measure measure,
                              uint32_t value)
{
    struct event *event = etw_event_about(payload, EVENT_MEASURE, cpu);
    event->measure.measure = (uint8_t)measure;
    event->measure.value = value;
    return event;
}

void etw_put_nominal(struct payload *payload, unsigned cpu, uint32_t mhz)
{
    struct event fact = payload_fact(payload, FACT_NOMINAL, cpu);
    fact.nominal.mhz = mhz;
    if (mhz == 0)
        return;
    etw_event_about(payload, EVENT_SETUP, cpu)->setup.nominal_mhz = mhz;
    fact_put(&payload->out->facts, &fact, NULL);
}

void etw_skip_until(struct payload *payload, size_t offset)
{
    size_t read = payload->record->payload.left - payload->bytes.left;
    read_skip(&payload->bytes, offset - MIN(read, offset));
}
