#include "decode/pipeline/merge.h"

enum {
    BURST_LIMIT = 256, /* so that each step finds a burst still in the processor's cache */
    LONG_BURST = 16,   /* one that gets this far is likely to reach the limit */
};

static struct merge_lane *lane_of(struct merge *merge, unsigned cpu)
{
    while (merge->lanes.count <= cpu)
        *ARRAY_PUSH(&merge->lanes) = (struct merge_lane){0};
    if (cpu < CPU_LIMIT)
        merge->cpu_count = MAX(merge->cpu_count, cpu + 1);
    return &merge->lanes.items[cpu];
}

int64_t merge_appendable_ns(struct merge *merge, unsigned cpu)
{
    const struct event_list *waiting = &lane_of(merge, cpu)->waiting;
    return MAX(merge->released_ns, waiting->count ? waiting->items[waiting->count - 1].time_ns : 0);
}

void merge_append(struct merge *merge, const struct event *events, size_t count)
{
    struct event_list *waiting = &merge->lanes.items[events->cpu].waiting;
    ARRAY_RESERVE(waiting, waiting->count + count);
    memcpy(waiting->items + waiting->count, events, count * sizeof *events);
    waiting->count += count;
}

void merge_add(struct merge *merge, const struct event *event)
{
    struct merge_lane *lane = lane_of(merge, event->cpu);
    int64_t time_ns = MAX(event->time_ns, merge->released_ns);

    struct event *place = ARRAY_PUSH(&lane->waiting);
    for (; place > lane->waiting.items + lane->first && place[-1].time_ns > time_ns; place--)
        *place = place[-1];
    *place = *event;
    place->time_ns = time_ns;
}

struct event *merge_find_newest(struct merge *merge, unsigned cpu, enum event_kind kind)
{
    if (cpu >= merge->lanes.count)
        return NULL;
    struct merge_lane *lane = &merge->lanes.items[cpu];
    for (size_t i = lane->waiting.count; i-- > lane->first;)
        if (lane->waiting.items[i].kind == kind)
            return &lane->waiting.items[i];
    return NULL;
}

static int64_t next_time_ns(const struct merge_lane *lane)
{
    return lane->first < lane->waiting.count ? lane->waiting.items[lane->first].time_ns : INT64_MAX;
}

/* Plays an entrant's matches up to the final. The lower CPU wins a tie. Who wins is as good as
 * random, so this chooses without branching. */
static void replay(struct merge_head *heads, size_t at, struct merge_head winner)
{
    for (; at > 1; at /= 2) {
        heads[at] = winner;
        struct merge_head rival = heads[at ^ 1];
        size_t rival_mask = -(size_t)(rival.time_ns - (int64_t)(at & 1) < winner.time_ns);
        winner.entrant ^= (winner.entrant ^ rival.entrant) & rival_mask;
        winner.time_ns = MIN(winner.time_ns, rival.time_ns);
    }
    heads[1] = winner;
}

static void enter_lanes(struct merge *merge, size_t from, size_t to, int64_t watermark_ns)
{
    for (size_t i = from; i < to; i++)
        if (next_time_ns(&merge->lanes.items[i]) < watermark_ns)
            *ARRAY_PUSH(&merge->entrants) = &merge->lanes.items[i];
}

/* Returns the place of the first entrant's head. */
static size_t draw_tournament(struct merge *merge, int64_t watermark_ns)
{
    merge->entrants.count = 0;
    enter_lanes(merge, 0, merge->cpu_count, watermark_ns);
    enter_lanes(merge, CPU_LIMIT, merge->lanes.count, watermark_ns);
    size_t places = 1;
    while (places < merge->entrants.count)
        places *= 2;
    ARRAY_RESERVE(&merge->heads, 2 * places);
    struct merge_head *heads = merge->heads.items;
    for (size_t i = 0; i < places; i++)
        heads[places + i] = (struct merge_head){
            i < merge->entrants.count ? next_time_ns(merge->entrants.items[i]) : INT64_MAX, i};
    for (size_t at = places - 1; at > 0; at--)
        heads[at] = heads[2 * at + (heads[2 * at + 1].time_ns < heads[2 * at].time_ns)];
    return places;
}

static int64_t runner_up_ns(const struct merge_head *heads, size_t winner_at)
{
    int64_t time_ns = INT64_MAX;
    for (; winner_at > 1; winner_at /= 2)
        time_ns = MIN(time_ns, heads[winner_at ^ 1].time_ns);
    return time_ns;
}

/* Passes on the lane's next event, and those after it up to `until_ns`. */
static void release_burst(struct merge_lane *lane, int64_t until_ns, struct burst_sink sink)
{
    const struct event *first = lane->waiting.items + lane->first, *next = first + 1;
    const struct event *end = first + MIN(lane->waiting.count - lane->first, BURST_LIMIT);
    while (next < end && next->time_ns < until_ns)
        next = next - first == LONG_BURST && end[-1].time_ns < until_ns ? end : next + 1;
    lane->first += (size_t)(next - first);
    sink.take(sink.context, first, (size_t)(next - first));
}

/* Moves what is left to the front once that is cheap, which keeps the total cost linear. */
static void compact(struct merge_lane *lane)
{
    if (lane->first >= lane->waiting.count / 4 * 3) {
        ARRAY_REMOVE(&lane->waiting, 0, lane->first);
        lane->first = 0;
    }
}

void merge_release(struct merge *merge, int64_t watermark_ns, struct burst_sink sink)
{
    if (watermark_ns <= merge->released_ns)
        return;
    merge->released_ns = watermark_ns;
    size_t first_place = draw_tournament(merge, watermark_ns);
    struct merge_head *heads = merge->heads.items;
    while (heads[1].time_ns < watermark_ns) {
        size_t entrant = heads[1].entrant;
        struct merge_lane *lane = merge->entrants.items[entrant];
        release_burst(lane, MIN(runner_up_ns(heads, first_place + entrant), watermark_ns), sink);
        replay(heads, first_place + entrant, (struct merge_head){next_time_ns(lane), entrant});
    }
    ARRAY_EACH (lane, &merge->entrants)
        compact(*lane);
}

void merge_free(struct merge *merge)
{
    ARRAY_EACH (lane, &merge->lanes)
        ARRAY_FREE(&lane->waiting);
    ARRAY_FREE(&merge->lanes);
    ARRAY_FREE(&merge->entrants);
    ARRAY_FREE(&merge->heads);
}
