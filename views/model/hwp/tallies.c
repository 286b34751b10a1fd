#include "views/model/hwp/tallies.h"

#include <string.h>

static void add_sum(struct lane_tallies *lane, enum tally_kind kind, uint32_t id, uint64_t sum)
{
    figures_add_tally(lane, (struct tally){.key = tally_key(kind, id), .count = 1, .sum = sum});
}

static void add_events(struct lane_tallies *lane, const struct event_list *events,
                       struct span times)
{
    const struct event *request = NULL;
    ARRAY_EACH (event, events) {
        bool is_change = event->kind == EVENT_HWP_REQUEST && request &&
                         memcmp(request->words, event->words, sizeof event->words) != 0;
        request = event->kind == EVENT_HWP_REQUEST ? event : request;
        if (event->time_ns < times.from_ns || event->time_ns >= times.to_ns)
            continue;
        if (is_change) {
            add_sum(lane, TALLY_REQUEST_CHANGE, 0, 0);
        } else if (event->kind == EVENT_CONCURRENCY) {
            add_sum(lane, TALLY_SAMPLED_CONCURRENCY, event->concurrency.busy_cores,
                    event->concurrency.ticks);
        } else if (event->kind == EVENT_UTILITY) {
            add_sum(lane, TALLY_UTILITY, UTILITY_BUSY, event->utility.busy);
            add_sum(lane, TALLY_UTILITY, UTILITY_WHOLE, event->utility.busy + event->utility.idle);
            if (event->utility.delivered_percent)
                add_sum(lane, TALLY_UTILITY, UTILITY_WEIGHED_BUSY,
                        event->utility.busy * (event->utility.delivered_percent - 1u));
        }
    }
}

static bool is_delivery(const struct event *event)
{
    return event->kind == EVENT_MEASURE && event->measure.measure == MEASURE_DELIVERED_PERCENT;
}

/* For a source that logs what is delivered, but no utility of its own. */
static void add_weighed_time(struct lane_tallies *lane, const struct track *track, struct span span)
{
    const struct step *step = track->steps.items, *end = step + track->steps.count;
    const struct event *event = track->events->items, *last = event + track->events->count,
                       *delivered = NULL;
    uint64_t known_us = 0, weighed_us = 0;
    for (int64_t at_ns = span.from_ns, until_ns; at_ns < span.to_ns; at_ns = until_ns) {
        while (step + 1 < end && step[1].time_ns <= at_ns)
            step++;
        for (; event < last && (!is_delivery(event) || event->time_ns <= at_ns); event++)
            delivered = is_delivery(event) ? event : delivered;
        until_ns = MIN(MIN(step + 1 < end ? step[1].time_ns : span.to_ns,
                           event < last ? event->time_ns : span.to_ns),
                       span.to_ns);
        uint64_t length_us = (uint64_t)(until_ns / NS_PER_US - at_ns / NS_PER_US);
        if (delivered && (step->activity == ACTIVITY_BUSY || is_idle(step->activity)))
            known_us += length_us;
        if (delivered && step->activity == ACTIVITY_BUSY)
            weighed_us += length_us * delivered->measure.value;
    }
    if (known_us > 0) {
        add_sum(lane, TALLY_UTILITY, UTILITY_TIMED_WHOLE, known_us);
        add_sum(lane, TALLY_UTILITY, UTILITY_TIMED_WEIGHED_BUSY, weighed_us);
    }
}

/* A lane weighs 1 while busy. While any is unknown, the total passes every count of CPUs. Those
 * that are offline are counted above all that. */
enum { UNKNOWN_WEIGHT = 2 * CPU_LIMIT };
#define OFFLINE_WEIGHT (INT64_C(1) << 32)

struct concurrency_step {
    int64_t time_ns;
    int64_t weight;
};

static int64_t weight_of(const struct step *step)
{
    if (step->activity == ACTIVITY_OFFLINE)
        return OFFLINE_WEIGHT;
    return step->activity == ACTIVITY_UNKNOWN ? UNKNOWN_WEIGHT : step->activity == ACTIVITY_BUSY;
}

/* Fills `out` with the lanes' changes in time order, and returns their count. */
static size_t merge_changes(const struct track *lanes, size_t count, struct concurrency_step *out,
                            struct concurrency_step *spare)
{
    if (count == 1) {
        const struct step *steps = lanes->steps.items;
        for (size_t i = 0; i < lanes->steps.count; i++)
            out[i] = (struct concurrency_step){i ? steps[i].time_ns : 0,
                                               weight_of(&steps[i]) -
                                                   (i ? weight_of(&steps[i - 1]) : 0)};
        return lanes->steps.count;
    }
    size_t middle = merge_changes(lanes, count / 2, spare, out);
    size_t end = middle + merge_changes(lanes + count / 2, count - count / 2, spare + middle, out);
    for (size_t a = 0, b = middle, at = 0; at < end; at++)
        out[at] = b == end || (a < middle && spare[a].time_ns <= spare[b].time_ns) ? spare[a++]
                                                                                   : spare[b++];
    return end;
}

static void add_concurrency(struct lane_tallies *all, const struct tracks *tracks, struct span span)
{
    size_t cpu_count = ARRAY_POSITION(&tracks->lanes, CPU_LIMIT), count = 0;
    for (size_t i = 0; i < cpu_count; i++)
        count += tracks->lanes.items[i].steps.count;
    struct concurrency_step *changes = array_allocate(2 * count + 1, sizeof *changes);
    uint64_t *times_ns = array_allocate(cpu_count + 1, sizeof *times_ns);
    merge_changes(tracks->lanes.items, cpu_count, changes, changes + count);
    changes[count] = (struct concurrency_step){span.to_ns, 0};

    int64_t weight = 0, since_ns = span.from_ns;
    for (size_t i = 0; i <= count; i++) {
        int64_t until_ns = CLAMP(changes[i].time_ns, span.from_ns, span.to_ns);
        int64_t busy = weight % OFFLINE_WEIGHT, offline = weight / OFFLINE_WEIGHT;
        if (busy <= (int64_t)cpu_count && offline < (int64_t)cpu_count)
            times_ns[busy] += (uint64_t)(until_ns - since_ns);
        since_ns = until_ns;
        weight += changes[i].weight;
    }
    for (uint32_t busy = 0; busy <= cpu_count; busy++)
        if (times_ns[busy] > 0)
            add_sum(all, TALLY_CONCURRENCY, busy, times_ns[busy]);
    free(changes);
    free(times_ns);
}

void hwp_add_tallies(struct figures *figures, const struct tracks *tracks, struct span span,
                     struct span times)
{
    bool has_any = false;
    ARRAY_EACH (track, &tracks->lanes) {
        if (!track->has_hwp)
            continue;
        struct lane_tallies *lane = figures_lane(figures, (unsigned)track->cpu);
        add_events(lane, track->events, times);
        add_weighed_time(lane, track, span);
        has_any = true;
    }
    if (has_any && tracks_find(tracks, CPU_ALL))
        add_concurrency(figures_lane(figures, CPU_ALL), tracks, span);
}
