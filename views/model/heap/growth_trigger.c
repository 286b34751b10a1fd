#include "views/model/heap/growth_trigger.h"

#define GROWTH_WINDOW_NS (10 * NS_PER_S)

enum { FEWEST_SAMPLES = 5 };
/* Steps are looked for in ever longer windows, up to about five minutes. */
enum { WINDOW_FACTOR = 3, WINDOW_COUNT = 4 };

/* The samples at which a series reached a new height. */
struct rises {
    int64_t from_ns; /* the sample before the first */
    int64_t last_ns, longest_gap_ns, next_longest_gap_ns;
    bool is_rising; /* at the last sample */
};

struct grower_search {
    double limit_bytes_per_s;
    int64_t chunk_ns;
    bool has_held, goes_on;
    ARRAY(uint32_t) risen_pids; /* that have just risen, and by enough for the last 10 s */
};

/* A creep of a few pages is no rise until it adds up. */
static struct rises rises_of(const struct grower_search *search, const struct growth *growth,
                             const struct process_growth *process)
{
    double least_bytes = search->limit_bytes_per_s * (double)search->chunk_ns / NS_PER_S / 4;
    struct byte_series series;
    struct rises rises = {0};
    size_t high = 0;
    growth_process_series(growth, process, &series);
    for (size_t i = 1; i < series.count; i++) {
        if ((double)(series.bytes[i] - series.bytes[high]) <= least_bytes)
            continue;
        int64_t gap_ns = high > 0 ? series.times_ns[i] - rises.last_ns : 0;
        rises.next_longest_gap_ns =
            MAX(rises.next_longest_gap_ns, MIN(gap_ns, rises.longest_gap_ns));
        rises.longest_gap_ns = MAX(rises.longest_gap_ns, gap_ns);
        rises.from_ns = high > 0 ? rises.from_ns : series.times_ns[i - 1];
        rises.last_ns = series.times_ns[i];
        high = i;
    }
    rises.is_rising = high > 0 && high == series.count - 1 && !process->has_ended;
    return rises;
}

/* "Steady" forgives a flat start, a flat end and one long pause. Only steps pause again. */
static bool has_lasted(struct rises rises)
{
    return rises.is_rising && rises.last_ns - rises.from_ns >= GROWTH_WINDOW_NS &&
           rises.longest_gap_ns / 5 * 2 <= rises.next_longest_gap_ns;
}

static bool has_risen(const struct grower_search *search, uint32_t pid)
{
    ARRAY_EACH (risen, &search->risen_pids)
        if (*risen == pid)
            return true;
    return false;
}

static struct grower search_window(struct grower_search *search, const struct growth *growth,
                                   bool is_shortest)
{
    double enough_bytes = search->limit_bytes_per_s * GROWTH_WINDOW_NS / NS_PER_S;
    ARRAY_EACH (process, &growth->processes) {
        const struct trend *trend = growth_process_trend(process);
        if (is_shortest && (double)trend->change_bytes > enough_bytes &&
            rises_of(search, growth, process).is_rising)
            *ARRAY_PUSH(&search->risen_pids) = process->pid;
        if (trend->sample_count < FEWEST_SAMPLES || trend->length_ns < GROWTH_WINDOW_NS ||
            !(trend->bytes_per_s > search->limit_bytes_per_s) || trend->shape == SHAPE_TURNOVER)
            continue;
        /* A few steps look steady only at some moments. */
        bool is_steady = trend->shape == SHAPE_STEADY;
        struct rises rises = rises_of(search, growth, process);
        if ((is_steady || search->has_held) && has_lasted(rises) &&
            (is_shortest || has_risen(search, process->pid)))
            return (struct grower){process, trend->bytes_per_s,
                                   .pause_ns = 2 * CLAMP(rises.longest_gap_ns - search->chunk_ns, 0,
                                                         TIME_LIMIT_NS / 8)};
        search->goes_on |= is_shortest && is_steady && search->has_held;
    }
    return (struct grower){0};
}

struct grower growth_trigger_find(struct model *model, struct span chunk, int64_t limit_bytes_per_s,
                                  bool has_held)
{
    struct grower_search search = {.limit_bytes_per_s = (double)limit_bytes_per_s,
                                   .chunk_ns = MIN(span_length_ns(chunk), TIME_LIMIT_NS / 512),
                                   .has_held = has_held};
    int64_t window_ns =
        MAX(GROWTH_WINDOW_NS + search.chunk_ns, (FEWEST_SAMPLES + 1) * search.chunk_ns);
    struct grower grower = {0};
    for (int i = 0; i < WINDOW_COUNT; i++, window_ns *= WINDOW_FACTOR) {
        struct span window = {MAX(chunk.to_ns - window_ns, model->span.from_ns), chunk.to_ns};
        grower = search_window(&search, model_growth(model, window), i == 0);
        if (grower.process || search.risen_pids.count == 0 || window.from_ns == model->span.from_ns)
            break;
    }
    ARRAY_FREE(&search.risen_pids);
    grower.goes_on = search.goes_on;
    return grower;
}
