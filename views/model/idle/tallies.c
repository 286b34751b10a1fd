#include "views/model/idle/tallies.h"

#include "decode/hwp/measure.h"

struct in_force {
    uint32_t disabled, machine_us, own_us;
};

static void add_time(struct lane_tallies *lane, enum tally_kind kind, uint32_t id, int64_t time_ns)
{
    figures_add_tally(lane, (struct tally){.key = tally_key(kind, id), .sum = (uint64_t)time_ns});
}

static void add_stretch(struct lane_tallies *lane, struct in_force limits, struct span stretch)
{
    int64_t length_ns = span_length_ns(stretch);
    uint32_t limit_us = MIN(limits.machine_us, limits.own_us);
    if (length_ns > 0 && limits.disabled != MEASURE_WITHDRAWN)
        add_time(lane, TALLY_DISABLED, limits.disabled, length_ns);
    if (length_ns > 0 && limit_us < INT32_MAX)
        add_time(lane, TALLY_LATENCY_LIMIT, limit_us << 1 | (limit_us < limits.machine_us),
                 length_ns);
}

void idle_add_limit_tallies(struct lane_tallies *lane, const struct event_list *events,
                            struct span span)
{
    struct in_force limits = {MEASURE_WITHDRAWN, MEASURE_WITHDRAWN, MEASURE_WITHDRAWN};
    int64_t since_ns = span.from_ns;
    ARRAY_EACH (event, events) {
        if (!is_idle_limit(event))
            continue;
        int64_t until_ns = CLAMP(event->time_ns, since_ns, span.to_ns);
        add_stretch(lane, limits, (struct span){since_ns, until_ns});
        since_ns = until_ns;
        if (event->measure.measure == MEASURE_DISABLED_STATES)
            limits.disabled = event->measure.value;
        else if (event->measure.measure == MEASURE_LATENCY_LIMIT_US)
            limits.machine_us = event->measure.value;
        else
            limits.own_us = event->measure.value;
    }
    add_stretch(lane, limits, (struct span){since_ns, span.to_ns});
}

struct latency_limit idle_limit_in(const struct tally *tally)
{
    return (struct latency_limit){
        tally_id(tally) == TALLY_OTHERS ? TIME_LIMIT_NS : (tally_id(tally) >> 1) * NS_PER_US,
        to_ns(tally->sum, 1), tally_id(tally) & 1};
}
