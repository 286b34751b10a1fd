#include "views/model/tallies.h"

#include "views/model/gauges/stretches.h"
#include "views/model/hwp/tallies.h"
#include "views/model/idle/tallies.h"
#include "views/model/running/tallies.h"
#include "views/model/wakers/timer_bins.h"

/* Windows predicts "never" with a huge length; a day is beyond any timer that matters here. */
#define LONGEST_PREDICTION_NS (86400 * NS_PER_S)

/* This runs for most events, so it tries the hint itself. */
static inline void count(struct lane_tallies *lane, enum tally_kind kind, uint32_t id,
                         int64_t value)
{
    int64_t key = tally_key(kind, id);
    size_t at = *tally_hint(lane, key);
    if (at < lane->tallies.count && lane->tallies.items[at].key == key)
        tally_add(&lane->tallies.items[at], (struct tally){0, 1, (uint64_t)value, (uint64_t)value});
    else
        figures_add_tally(lane, (struct tally){key, 1, (uint64_t)value, (uint64_t)value});
}

/* The first step at or after time_ns, leaving out the opening. */
static const struct step *step_from(const struct track *track, int64_t time_ns)
{
    return track->steps.items + MAX(ARRAY_POSITION(&track->steps, time_ns), 1);
}

/* Finds a length's bucket in a step or two, from the first that its number of bits allows. */
struct bucket_finder {
    int64_t limits_ns[BUCKET_LIMIT_COUNT + 1]; /* ending with one that no length reaches */
    size_t bucket_count;
    uint8_t first_by_top_bit[64];
};

static void finder_init(struct bucket_finder *finder, const struct buckets *buckets)
{
    memcpy(finder->limits_ns, buckets->limits_ns, sizeof buckets->limits_ns);
    finder->limits_ns[buckets->count] = INT64_MAX;
    finder->bucket_count = buckets->count + 1;
    finder->first_by_top_bit[0] = 0;
    for (uint8_t bit = 1, bucket = 0; bit < 63; bit++) {
        while (INT64_C(1) << bit >= finder->limits_ns[bucket])
            bucket++;
        finder->first_by_top_bit[bit] = bucket;
    }
}

static size_t bucket_of(const struct bucket_finder *finder, int64_t length_ns)
{
    size_t bucket = finder->first_by_top_bit[63 - __builtin_clzll((uint64_t)length_ns | 1)];
    while (length_ns >= finder->limits_ns[bucket])
        bucket++;
    return bucket;
}

static void add_periods(struct lane_tallies *lane, const struct track *track, struct span times,
                        const struct bucket_finder *finder)
{
    struct tally room[ACTIVITY_COUNT][BUCKET_LIMIT_COUNT + 1];
    struct tally *cells[ACTIVITY_COUNT] = {0}; /* a row of that, cleared when first needed */
    const struct step *end = step_from(track, times.to_ns);
    for (const struct step *step = step_from(track, times.from_ns); step < end; step++) {
        if (!ends_period(step))
            continue;
        uint8_t activity = step[-1].activity;
        if (!cells[activity])
            cells[activity] = memset(room[activity], 0, finder->bucket_count * sizeof room[0][0]);
        int64_t length_ns = step->time_ns - step[-1].time_ns;
        size_t bucket = bucket_of(finder, length_ns);
        tally_add(&cells[activity][bucket],
                  (struct tally){0, 1, (uint64_t)length_ns, (uint64_t)length_ns});
        if (step->waker)
            count(lane, TALLY_WAKER, step->waker << WAKER_BUCKET_BITS | (uint32_t)bucket, 0);
    }
    for (uint32_t activity = ACTIVITY_IDLE; activity < ACTIVITY_COUNT; activity++) {
        for (uint32_t bucket = 0; cells[activity] && bucket < finder->bucket_count; bucket++) {
            cells[activity][bucket].key = tally_key(TALLY_PERIODS, activity << 8 | bucket);
            if (cells[activity][bucket].count > 0)
                figures_add_tally(lane, cells[activity][bucket]);
        }
    }
}

/* A polled lane counts as busy, and each sample moves its share out of that. */
static void add_samples(struct lane_tallies *lane, const struct event_list *events,
                        struct span span, int64_t time_ns[ACTIVITY_COUNT])
{
    ARRAY_EACH (event, events) {
        if (event->kind != EVENT_IDLE_SAMPLE)
            continue;
        struct event part = lane_sample_part(event, span.from_ns, span.to_ns);
        uint8_t activity = activity_of_state(part.sample.state);
        int64_t moved_ns = MIN(part.sample.idle_ns, time_ns[ACTIVITY_BUSY]);
        time_ns[ACTIVITY_BUSY] -= moved_ns;
        time_ns[activity] += moved_ns;
        if (part.sample.counted && part.sample.span_ns > 0)
            figures_add_tally(lane,
                              (struct tally){.key = tally_key(TALLY_COUNTED_PERIODS, activity),
                                             .count = part.sample.periods});
    }
}

static void add_times(struct lane_tallies *lane, const struct track *track, struct span span)
{
    int64_t time_ns[ACTIVITY_COUNT] = {0}, since_ns = span.from_ns;
    const struct step *step = step_from(track, span.from_ns), *end = step_from(track, span.to_ns);
    for (; step < end; step++) {
        time_ns[step[-1].activity] += step->time_ns - since_ns;
        since_ns = step->time_ns;
    }
    time_ns[step[-1].activity] += span.to_ns - since_ns;
    if (track->has_samples)
        add_samples(lane, track->events, span, time_ns);
    for (uint32_t activity = 0; activity < ACTIVITY_COUNT; activity++)
        if (time_ns[activity] > 0)
            figures_add_tally(lane, (struct tally){.key = tally_key(TALLY_TIME, activity),
                                                   .sum = (uint64_t)time_ns[activity]});
}

static void add_prediction(struct lane_tallies *lane, const struct event *entry)
{
    count(lane, TALLY_WAKE_REASON, entry->idle_enter.wake_reason, 0);
    if (entry->idle_enter.expected_ns < LONGEST_PREDICTION_NS)
        count(lane, TALLY_EXPECTED, 0, entry->idle_enter.expected_ns);
    if (entry->idle_enter.properties & IDLE_CLOCK_OWNER)
        count(lane, TALLY_CLOCK_OWNER, 0, 0);
}

static void add_timers(struct figures *figures, const struct track *track, struct span times)
{
    struct tally_batch batch = {0};
    const struct event_list events = *track->events;
    size_t end = ARRAY_POSITION(&events, times.to_ns);
    for (size_t i = ARRAY_POSITION(&events, times.from_ns); i < end; i++) {
        const struct event *exit = &events.items[i];
        if (exit->kind != EVENT_IDLE_EXIT || exit->idle_exit.failed ||
            exit->idle_exit.timer_period_us == 0)
            continue;
        uint32_t period_us = exit->idle_exit.timer_period_us;
        uint32_t id = timer_bins_id(exit->idle_exit.waker, period_us);
        tally_list_gather(&batch, (struct tally){tally_key(TALLY_TIMER_BIN, id), 1, period_us, 0});
    }
    figures_add_list(figures, (unsigned)track->cpu, &batch.tallies);
    tally_list_free_batch(&batch);
}

void tallies_add_timers(struct figures *figures, const struct tracks *tracks, struct span window)
{
    ARRAY_EACH (track, &tracks->lanes)
        if (track->has_timer_periods && !figures->is_outline)
            add_timers(figures, track, segment_event_window(&tracks->segment, window));
}

static bool concerns_platform(const struct event *event)
{
    return (event->kind == EVENT_IDLE_SELECTION && event->selection.platform) ||
           (event->kind == EVENT_IDLE_VETO && event->veto.platform) ||
           event->kind == EVENT_COORDINATED_IDLE || event->kind == EVENT_EXIT_LATENCY;
}

static void add_rare_detail(struct lane_tallies *lane, const struct event *event)
{
    switch (event->kind) {
    case EVENT_SILENCE: count(lane, TALLY_SILENCE, 0, event->silence.length_ns); break;
    case EVENT_IDLE_TARGET: count(lane, TALLY_TARGET, event->target.state, 0); break;
    case EVENT_IDLE_SELECTION: count(lane, TALLY_SELECTION, event->selection.state, 0); break;
    case EVENT_IDLE_VETO: count(lane, TALLY_VETO, event->veto.reason, 0); break;
    case EVENT_DEEP_IDLE: count(lane, TALLY_DEEP_IDLE, event->deep_idle.entering, 0); break;
    case EVENT_COORDINATED_IDLE:
        if (event->coordinated.entering)
            count(lane, TALLY_COORDINATED, event->coordinated.state, 0);
        break;
    case EVENT_EXIT_LATENCY:
        if (event->exit_latency.valid) {
            uint8_t state = event->exit_latency.platform_state;
            count(lane, TALLY_EXIT_LATENCY, state, event->exit_latency.total_ns);
            count(lane, TALLY_RETURN_LATENCY, state, event->exit_latency.return_ns);
        }
        break;
    default: break;
    }
}

static void add_details(struct figures *figures, const struct track *track, struct span times)
{
    struct lane_tallies *lane = figures_lane(figures, (unsigned)track->cpu);
    const struct event_list events = *track->events;
    size_t end = ARRAY_POSITION(&events, times.to_ns);
    for (size_t i = ARRAY_POSITION(&events, times.from_ns); i < end; i++) {
        const struct event *event = &events.items[i];
        if (event->kind == EVENT_INTERRUPT) {
            count(lane, TALLY_INTERRUPT, event->interrupt.routine, event->interrupt.length_ns);
        } else if (event->kind == EVENT_IDLE_ENTER) {
            if (event->idle_enter.predicted && !event->idle_enter.failed)
                add_prediction(lane, event);
        } else if (event->kind == EVENT_IDLE_EXIT) {
            if (event->idle_exit.failed)
                count(lane, TALLY_FAILED, 0, 0);
        } else if (concerns_platform(event)) {
            add_rare_detail(figures_lane(figures, CPU_PLATFORM), event);
            lane = figures_lane(figures, (unsigned)track->cpu);
        } else {
            add_rare_detail(lane, event);
        }
    }
}

/* Each series is added up in its slot, until another needs that. */
struct gauge_sums {
    struct lane_tallies filed;
    struct tally slots[GAUGE_SLOT_COUNT];
};

static __attribute__((cold, noinline)) void file_slot(struct gauge_sums *sums, struct tally *slot,
                                                      int64_t next_key)
{
    if (slot->key)
        figures_add_tally(&sums->filed, *slot);
    *slot = (struct tally){.key = next_key};
}

/* Whole microseconds are counted by their boundaries, so that parts add up exactly. */
static void add_stretch(void *context, const struct gauge_stretch *stretch)
{
    struct gauge_sums *sums = context;
    struct tally *slot = &sums->slots[gauge_slot(stretch->series)];
    if (slot->key != tally_key(TALLY_GAUGE, stretch->series))
        file_slot(sums, slot, tally_key(TALLY_GAUGE, stretch->series));
    uint64_t length_us =
        (uint64_t)(stretch->span.to_ns / NS_PER_US - stretch->span.from_ns / NS_PER_US);
    if (stretch->weight != 1)
        length_us =
            to_count((double)span_length_ns(stretch->span) * stretch->weight / NS_PER_US + 0.5);
    tally_add(slot, (struct tally){0, stretch->is_extra ? 0 : length_us, stretch->steps * length_us,
                                   stretch->steps});
}

static void add_gauges(struct lane_tallies *lane, const struct track *track, struct span chunk,
                       struct span span)
{
    struct gauge_sums sums = {.filed.cpu = lane->cpu};
    gauges_read(track, chunk, span, span.from_ns, (struct gauge_sink){add_stretch, &sums});
    for (size_t i = 0; i < GAUGE_SLOT_COUNT; i++)
        file_slot(&sums, &sums.slots[i], 0);
    ARRAY_EACH (tally, &sums.filed.tallies)
        if (tally->count > 0)
            figures_add_tally(lane, *tally);
    ARRAY_FREE(&sums.filed.tallies);
}

void tallies_add_tracks(struct figures *figures, const struct tracks *tracks, struct span window,
                        const struct buckets *buckets)
{
    struct span span = span_overlap(tracks->segment.span, window);
    struct span times = segment_event_window(&tracks->segment, window);
    if (span_length_ns(span) == 0 && !span_contains(window, tracks->segment.span))
        return;
    struct bucket_finder finder;
    finder_init(&finder, buckets);
    ARRAY_EACH (track, &tracks->lanes) {
        struct lane_tallies *lane = figures_lane(figures, (unsigned)track->cpu);
        add_times(lane, track, span);
        add_periods(lane, track, times, &finder);
        if (track->has_details)
            add_gauges(lane, track, tracks->segment.span, span);
        if (track->has_limits)
            idle_add_limit_tallies(lane, track->events, span);
        if (track->has_running)
            running_add_tallies(figures, track, tracks->segment.span, window);
        if (track->has_details)
            add_details(figures, track, times);
    }
    tallies_add_timers(figures, tracks, window);
    hwp_add_tallies(figures, tracks, span, times);
}
