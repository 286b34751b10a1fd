/* Each lane's time shares in a row of equal cells. */
#pragma once

#include "decode/gauge.h"
#include "views/model/tracks.h"

struct time_cell {
    float shares[ACTIVITY_COUNT]; /* of the cell's length; they add up to what is known of it */
    float wakes;
    bool holds_suspension; /* which is then what its time offline is */
};

struct gauge_cell {
    float known;    /* the share of the cell's length, times the stretches' weight */
    float integral; /* of its steps over that share */
    float peak;
};

struct gauge_line {
    int64_t key;  /* the place's lane << 32 | its series */
    size_t first; /* in gauge_cells */
};

/* Which gauges a timeline has. */
enum timeline_gauges {
    GAUGES_NONE,
    GAUGES_SHARED, /* of packages, zones and the machine: few, however many CPUs there are */
    GAUGES_ALL,
};

struct timeline {
    int64_t start_ns, cell_ns;
    size_t width;
    ARRAY(int64_t) cpus; /* the lanes that it has, by id */
    ARRAY(struct time_cell) cells;
    enum timeline_gauges gauges;          /* set it before timeline_reset */
    ARRAY(struct gauge_line) gauge_lines; /* by key; only those that were painted */
    ARRAY(struct gauge_cell) gauge_cells; /* it begins with a blank line, for all the others */
};

static inline struct span timeline_span(const struct timeline *timeline)
{
    return (struct span){timeline->start_ns,
                         timeline->start_ns + timeline->cell_ns * (int64_t)timeline->width};
}

static inline bool timeline_has_gauges_on(const struct timeline *timeline, unsigned lane)
{
    return timeline->gauges == GAUGES_ALL ||
           (timeline->gauges == GAUGES_SHARED && lane == CPU_PLATFORM);
}

/* Empties the cells. Fill in `cpus` first. */
void timeline_reset(struct timeline *timeline, int64_t start_ns, int64_t cell_ns, size_t width);
/* Moves on by whole cells, fewer than it has. */
void timeline_scroll(struct timeline *timeline, int64_t start_ns);
/* The lane's cells, or NULL. */
struct time_cell *timeline_row(const struct timeline *timeline, int64_t cpu);
/* Spreads `share` of the span's time, and `wakes`, evenly over the cells that it touches. */
void timeline_paint(const struct timeline *timeline, struct time_cell *row, struct span span,
                    unsigned activity, double share, double wakes);
void timeline_add_tracks(struct timeline *timeline, const struct tracks *tracks);
/* Time within `covered` that nothing was painted on becomes unknown. */
void timeline_fill_gaps(struct timeline *timeline, struct span covered);
void timeline_mark_suspension(struct timeline *timeline, struct span suspension);
void timeline_free(struct timeline *timeline);

/* The cells of one series on a lane. They last until the next painting. */
const struct gauge_cell *timeline_gauge(const struct timeline *timeline, int64_t cpu,
                                        uint32_t series);
/* Spreads `cell` over the span. A place that is none of its gauges' is passed over. */
void timeline_paint_gauge(struct timeline *timeline, struct gauge_place place, struct span span,
                          struct gauge_cell cell);

/* NaN where it is not known. */
static inline double gauge_mean(const struct gauge_cell *cell)
{
    return cell->known > 0 ? (double)cell->integral / cell->known : __builtin_nan("");
}

/* The same, but combined over time as the row says. */
static inline double gauge_cell_steps(const struct gauge_row *row, const struct gauge_cell *cell)
{
    return row->over_time == OVER_TIME_PEAK && cell->known > 0 ? cell->peak : gauge_mean(cell);
}

/* timeline_paint_gauge in two steps, so that many spans of one gauge need one look-up. The first
 * gives where its cells start in `gauge_cells`, or zero for a place that is passed over. */
size_t timeline_line_to_paint(struct timeline *timeline, struct gauge_place place);
void timeline_spread(const struct timeline *timeline, struct gauge_cell *cells, struct span span,
                     struct gauge_cell cell);
