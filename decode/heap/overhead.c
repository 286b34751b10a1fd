#include "decode/heap/overhead.h"

#include <string.h>

enum { LIMIT_PERMILLE = 250 };

/* A wait is counted only when it ends, so a period may have none or more than its own. */
static struct toll_period sum_of(const struct toll *toll, size_t count)
{
    struct toll_period sum = {0};
    for (const struct toll_period *period = toll->periods; count-- > 0; period++) {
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
static bool is_short_of_cpu(struct toll_period sum)
{
    return sum.waiting_ns > sum.running_ns &&
           sum.running_ns + sum.waiting_ns > sum.length_ns / 3 * 2;
}

enum toll_verdict toll_add(struct toll *toll, struct toll_period period)
{
    memmove(toll->periods + 1, toll->periods, sizeof toll->periods - sizeof period);
    toll->periods[0] = period;
    struct toll_period latest = sum_of(toll, 2), all = sum_of(toll, TOLL_PERIOD_COUNT);
    toll->cost_permille = permille(latest.probes_ns, latest.length_ns);
    toll->own_permille = permille(all.probes_ns, all.running_ns);

    bool takes_cpu = permille(period.probes_ns, period.length_ns) > LIMIT_PERMILLE;
    toll->dear_periods = takes_cpu || period.has_lost_calls ? toll->dear_periods + 1 : 0;
    if (toll->dear_periods >= TOLL_PERIOD_COUNT && takes_cpu)
        return TOLL_TAKES_CPU;
    if (toll->periods[TOLL_PERIOD_COUNT - 1].length_ns > 0 && is_short_of_cpu(all) &&
        toll->own_permille > LIMIT_PERMILLE)
        return TOLL_STARVES;
    return toll->dear_periods >= TOLL_PERIOD_COUNT ? TOLL_LOSES_CALLS : TOLL_BEARABLE;
}
