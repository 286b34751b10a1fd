#include "decode/heap/overhead.h"

#include <string.h>

enum { LIMIT_PERMILLE = 250 };

/* A wait is counted only when it ends, so a period may have none or more than its own. */
static struct overhead_period sum_of(const struct overhead *overhead, size_t count)
{
    struct overhead_period sum = {0};
    for (const struct overhead_period *period = overhead->periods; count-- > 0; period++) {
        sum.length_ns += period->length_ns;
        sum.probes_ns += period->probes_ns;
        sum.running_ns += period->running_ns;
        sum.waiting_ns += MIN(period->waiting_ns, 2 * period->length_ns);
    }
    return sum;
}

static uint16_t permille(int64_t part_ns, int64_t whole_ns)
{
    return (uint16_t)MIN(to_count(1000 * (double)part_ns / (double)MAX(whole_ns, 1)), UINT16_MAX);
}

/* A process that mostly sleeps may spend most of its CPU time in probes, and be no later for it. */
static bool is_short_of_cpu(struct overhead_period sum)
{
    return sum.waiting_ns > sum.running_ns &&
           sum.running_ns + sum.waiting_ns > sum.length_ns / 3 * 2;
}

enum overhead_verdict overhead_add(struct overhead *overhead, struct overhead_period period)
{
    memmove(overhead->periods + 1, overhead->periods, sizeof overhead->periods - sizeof period);
    overhead->periods[0] = period;
    struct overhead_period latest = sum_of(overhead, 2),
                           all = sum_of(overhead, OVERHEAD_PERIOD_COUNT);
    overhead->cost_permille = permille(latest.probes_ns, latest.length_ns);
    overhead->own_permille = permille(all.probes_ns, all.running_ns);

    bool takes_cpu = permille(period.probes_ns, period.length_ns) > LIMIT_PERMILLE;
    overhead->expensive_periods =
        takes_cpu || period.has_lost_calls ? overhead->expensive_periods + 1 : 0;
    if (overhead->expensive_periods >= OVERHEAD_PERIOD_COUNT && takes_cpu)
        return OVERHEAD_TAKES_CPU;
    if (overhead->periods[OVERHEAD_PERIOD_COUNT - 1].length_ns > 0 && is_short_of_cpu(all) &&
        overhead->own_permille > LIMIT_PERMILLE)
        return OVERHEAD_STARVES;
    return overhead->expensive_periods >= OVERHEAD_PERIOD_COUNT ? OVERHEAD_LOSES_CALLS
                                                                : OVERHEAD_BEARABLE;
}
