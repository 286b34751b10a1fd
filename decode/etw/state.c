#include "decode/etw/state.h"

void etw_map_cpu(struct etw_decoder *decoder, unsigned group, unsigned number, unsigned cpu)
{
    if (group < PROCESSOR_GROUP_LIMIT && number < PROCESSOR_GROUP_SIZE && cpu < CPU_LIMIT)
        decoder->cpu_slot[group][number] = (uint16_t)(cpu + 1);
}
