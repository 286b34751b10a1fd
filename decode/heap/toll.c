#include "decode/heap/toll.h"

enum { DEAR_PERIOD_LIMIT = 4 };

/* A process that mostly sleeps may spend most of its CPU time in probes, and be no later for it. */
static enum toll_verdict judge(struct toll_period period)
{
    bool is_always_runnable = period.running_ns + period.waiting_ns > period.length_ns / 5 * 4;
    if (period.probes_ns > period.length_ns / 4)
        return TOLL_TAKES_CPU;
    if (is_always_runnable && period.probes_ns > period.running_ns / 2)
        return TOLL_STARVES;
    return period.has_lost_calls ? TOLL_LOSES_CALLS : TOLL_BEARABLE;
}

enum toll_verdict toll_add(struct toll *toll, struct toll_period period)
{
    enum toll_verdict verdict = judge(period);
    double share = (double)(period.probes_ns + toll->last.probes_ns) /
                   (double)(period.length_ns + toll->last.length_ns);
    toll->cost_permille = (uint16_t)MIN(to_count(1000 * share), UINT16_MAX);
    toll->last = period;
    toll->dear_periods = verdict == TOLL_BEARABLE ? 0 : toll->dear_periods + 1;
    return toll->dear_periods < DEAR_PERIOD_LIMIT ? TOLL_BEARABLE : verdict;
}
