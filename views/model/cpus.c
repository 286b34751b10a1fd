#include "views/model/cpus.h"

void cpu_spread_add(struct cpu_spread *spread, unsigned cpu)
{
    if (spread->count > 0 && spread->newest == cpu)
        return;
    spread->lowest = spread->count ? MIN(spread->lowest, cpu) : cpu;
    spread->highest = MAX(spread->highest, cpu);
    spread->newest = cpu;
    spread->count++;
}

bool cpu_filter_passes(struct cpu_filter cpus, int64_t cpu)
{
    for (size_t i = 0; cpus.items && i < cpus.count; i++)
        if (cpus.items[i] == cpu)
            return true;
    return !cpus.items && cpu < CPU_LIMIT;
}
