#include "views/model/figures.h"

#include "decode/gauge.h"

struct lane_tallies *figures_lane(struct figures *figures, unsigned cpu)
{
    size_t at = ARRAY_POSITION(&figures->lanes, cpu);
    if (at == figures->lanes.count || figures->lanes.items[at].cpu != cpu)
        ARRAY_INSERT(&figures->lanes, at)->cpu = cpu;
    figures->lanes.items[at].waker_limit =
        CLAMP(WAKER_TALLY_BUDGET / figures->lanes.count, LEAST_WAKER_LIMIT, TALLY_LIMIT);
    return &figures->lanes.items[at];
}

/* The tallies of each cause's others, by bucket, have the ids from here on. */
#define OTHERS_WAKER_ID ((uint32_t)ID_SERIAL_OTHERS << (ID_KIND_BITS + WAKER_BUCKET_BITS))

static bool is_about_a_waker(const struct tally *tally)
{
    return tally_kind_of(tally) == TALLY_WAKER && tally_id(tally) < OTHERS_WAKER_ID;
}

static void insert_tally(struct lane_tallies *lane, struct tally tally)
{
    size_t at = ARRAY_POSITION(&lane->tallies, tally.key);
    if (at == lane->tallies.count || lane->tallies.items[at].key != tally.key)
        ARRAY_INSERT(&lane->tallies, at)->key = tally.key;
    tally_add(&lane->tallies.items[at], tally);
}

/* Merges at least half of the wakers' tallies, so that a heavy one that comes late has room. */
static void merge_light_wakers(struct lane_tallies *lane)
{
    uint64_t count = 0, others[~OTHERS_WAKER_ID + 1] = {0};
    ARRAY_EACH (tally, &lane->tallies)
        count += is_about_a_waker(tally);
    uint64_t heaviest_merged = 0;
    for (size_t light_ones = 0; light_ones < count / 2;) {
        heaviest_merged = 2 * heaviest_merged + 1;
        light_ones = 0;
        ARRAY_EACH (tally, &lane->tallies)
            light_ones += is_about_a_waker(tally) && tally->count <= heaviest_merged;
    }
    size_t kept = 0;
    ARRAY_EACH (tally, &lane->tallies) {
        if (!is_about_a_waker(tally) || tally->count > heaviest_merged)
            lane->tallies.items[kept++] = *tally;
        else
            others[tally_id(tally) & ~OTHERS_WAKER_ID] += tally->count;
    }
    lane->tallies.count = kept;
    for (uint32_t id = 0; id < COUNT_OF(others); id++)
        if (others[id] > 0)
            insert_tally(lane, (struct tally){.key = tally_key(TALLY_WAKER, OTHERS_WAKER_ID | id),
                                              .count = others[id]});
}

/* How many tallies of the kind the lane has, from that id on. */
static size_t count_from(const struct lane_tallies *lane, enum tally_kind kind, uint32_t id)
{
    return ARRAY_POSITION(&lane->tallies, tally_key(kind, TALLY_OTHERS) + 1) -
           ARRAY_POSITION(&lane->tallies, tally_key(kind, id));
}

/* A summary may be damaged, or a later version's. This keeps the ids of the kinds below few. */
static bool has_known_id(const struct lane_tallies *lane, const struct tally *tally)
{
    switch (tally_kind_of(tally)) {
    case TALLY_TIME:
    case TALLY_COUNTED_PERIODS: return tally_id(tally) < ACTIVITY_COUNT;
    case TALLY_PERIODS: return tally_id(tally) >> 8 < ACTIVITY_COUNT;
    case TALLY_GAUGE:
        return gauge_row_at((struct gauge_place){(unsigned)lane->cpu, tally_id(tally)}) != NULL;
    default: return true;
    }
}

/* Ids of these kinds are few, and mean nothing when counted together. */
static bool keeps_every_id(const struct tally *tally)
{
    switch (tally_kind_of(tally)) {
    case TALLY_TIME:
    case TALLY_PERIODS:
    case TALLY_COUNTED_PERIODS:
    case TALLY_GAUGE:
    case TALLY_WAKER: return true;
    default: return false;
    }
}

bool figures_is_idle_choice(const struct tally *tally)
{
    switch (tally_kind_of(tally)) {
    case TALLY_FAILED:
    case TALLY_EXPECTED:
    case TALLY_WAKE_REASON:
    case TALLY_CLOCK_OWNER:
    case TALLY_TARGET:
    case TALLY_SELECTION:
    case TALLY_VETO:
    case TALLY_DEEP_IDLE: return true;
    default: return false;
    }
}

void figures_add_tally(struct lane_tallies *lane, struct tally tally)
{
    if (tally_kind_of(&tally) == TALLY_TIMER_PERIOD) /* all that it tells is the summary's age */
        tally.key = tally_key(TALLY_TIMER_PERIOD, 0);
    uint16_t *hint = tally_hint(lane, tally.key);
    size_t at = *hint;
    if (at >= lane->tallies.count || lane->tallies.items[at].key != tally.key)
        at = ARRAY_POSITION(&lane->tallies, tally.key);
    if (at < lane->tallies.count && lane->tallies.items[at].key == tally.key) {
        *hint = (uint16_t)at;
        tally_add(&lane->tallies.items[at], tally);
        return;
    }
    if (!has_known_id(lane, &tally))
        return;
    if (lane->tallies.count < lane->waker_limit) { /* so no limit is near */
        *ARRAY_INSERT(&lane->tallies, at) = tally;
        *hint = (uint16_t)at;
        return;
    }
    /* Wakers have a limit of their own, so that they crowd out nothing else. */
    size_t of_wakers = count_from(lane, TALLY_WAKER, 0);
    if (is_about_a_waker(&tally)) {
        if (of_wakers - count_from(lane, TALLY_WAKER, OTHERS_WAKER_ID) >= lane->waker_limit)
            merge_light_wakers(lane);
    } else if (!keeps_every_id(&tally) && lane->tallies.count - of_wakers >= TALLY_LIMIT) {
        tally.key |= tally_kind_of(&tally) == TALLY_INTERRUPT
                         ? (uint32_t)ID_SERIAL_OTHERS << ID_KIND_BITS
                         : TALLY_OTHERS;
    }
    insert_tally(lane, tally);
}

static void thin(struct figures *figures, enum crowd crowd)
{
    struct crowd_census census = {.crowd = crowd};
    ARRAY_EACH (lane, &figures->lanes)
        crowd_weigh(&census, &lane->crowds[crowd]);
    figures->crowd_sizes[crowd] = crowd_choose(&census);
    ARRAY_EACH (lane, &figures->lanes)
        crowd_thin(&census, &lane->crowds[crowd]);
    crowd_free_census(&census);
}

static void add_to_crowd(struct figures *figures, struct lane_tallies *lane, enum crowd crowd,
                         struct tally_range more)
{
    if (more.count == 0 || figures->is_outline)
        return;
    figures->crowd_sizes[crowd] += tally_list_merge(&lane->crowds[crowd], more.items, more.count);
    if (figures->crowd_sizes[crowd] > crowd_budget(crowd))
        thin(figures, crowd);
}

static struct tally_range range_of_kind(struct tally_range all, enum tally_kind kind)
{
    size_t first = ARRAY_POSITION(&all, tally_key(kind, 0));
    size_t count = ARRAY_POSITION(&all, tally_key(kind, TALLY_OTHERS) + 1) - first;
    return (struct tally_range){count ? all.items + first : NULL, count};
}

static struct tally_range range_of_list(const struct tally_list *list)
{
    return (struct tally_range){list->items, list->count};
}

void figures_add_list(struct figures *figures, unsigned cpu, struct tally_list *tallies)
{
    struct lane_tallies *lane = figures_lane(figures, cpu);
    tally_list_sort(tallies);
    ARRAY_EACH (tally, tallies)
        if (!is_of_crowd(tally_kind_of(tally)))
            figures_add_tally(lane, *tally);
    for (unsigned crowd = 0; crowd < CROWD_COUNT; crowd++)
        add_to_crowd(figures, lane, crowd,
                     range_of_kind(range_of_list(tallies), TALLY_THREAD + crowd));
    tallies->count = 0;
}

void figures_add(struct figures *figures, const struct figures *more)
{
    ARRAY_EACH (from, &more->lanes) {
        struct lane_tallies *lane = figures_lane(figures, (unsigned)from->cpu);
        ARRAY_EACH (tally, &from->tallies)
            figures_add_tally(lane, *tally);
        for (unsigned crowd = 0; crowd < CROWD_COUNT; crowd++)
            add_to_crowd(figures, lane, crowd, range_of_list(&from->crowds[crowd]));
    }
}

void figures_clear(struct figures *figures)
{
    memset(figures->crowd_sizes, 0, sizeof figures->crowd_sizes);
    ARRAY_EACH (lane, &figures->lanes) {
        lane->tallies.count = 0;
        /* Each lane in turn may have a whole budget, so that memory is not kept. */
        for (unsigned crowd = 0; crowd < CROWD_COUNT; crowd++)
            ARRAY_FREE(&lane->crowds[crowd]);
    }
}

void figures_free(struct figures *figures)
{
    figures_clear(figures);
    ARRAY_EACH (lane, &figures->lanes)
        ARRAY_FREE(&lane->tallies);
    ARRAY_FREE(&figures->lanes);
}

static const struct lane_tallies *find_lane(const struct figures *figures, unsigned cpu)
{
    static const struct lane_tallies empty;
    size_t at = ARRAY_POSITION(&figures->lanes, cpu);
    bool found = at < figures->lanes.count && figures->lanes.items[at].cpu == cpu;
    return found ? &figures->lanes.items[at] : &empty;
}

struct tally_range figures_of_lane(const struct figures *figures, unsigned cpu)
{
    return range_of_list(&find_lane(figures, cpu)->tallies);
}

struct tally_range figures_range(const struct figures *figures, unsigned cpu, enum tally_kind kind)
{
    return is_of_crowd(kind) ? range_of_list(&find_lane(figures, cpu)->crowds[kind - TALLY_THREAD])
                             : range_of_kind(figures_of_lane(figures, cpu), kind);
}

struct tally figures_total(const struct figures *figures, unsigned cpu, enum tally_kind kind)
{
    struct tally_range range = figures_range(figures, cpu, kind);
    struct tally total = {0};
    ARRAY_EACH (tally, &range)
        tally_add(&total, *tally);
    return total;
}

struct tally figures_get(const struct figures *figures, unsigned cpu, enum tally_kind kind,
                         uint32_t id)
{
    struct tally_range range = figures_range(figures, cpu, kind);
    size_t at = ARRAY_POSITION(&range, tally_key(kind, id));
    bool found = at < range.count && range.items[at].key == tally_key(kind, id);
    return found ? range.items[at] : (struct tally){0};
}
