#include "decode/etw/payload.h"

bool payload_place_cpu(const struct payload *payload, unsigned group, unsigned number,
                       unsigned *cpu)
{
    if (group >= PROCESSOR_GROUP_LIMIT || number >= PROCESSOR_GROUP_SIZE)
        return false;
    unsigned slot = payload->decoder->cpu_slot[group][number];
    /* Without a map only the first group can be placed: groups differ in size. */
    *cpu = slot ? slot - 1 : number;
    return slot || (group == 0 &&
                    (payload->decoder->cpu_count == 0 || number < payload->decoder->cpu_count));
}

bool payload_read_cpu(struct payload *payload, unsigned *cpu)
{
    unsigned group = read_u16(&payload->bytes), number = read_u8(&payload->bytes);
    return payload_place_cpu(payload, group, number, cpu);
}
