/* Each lane's time shares in a row of equal cells. */
#pragma once

#include "views/model/gauges/stretches.h"
#include "views/model/tracks.h"

struct time_cell {
    float shares[ACTIVITY_COUNT]; /* of the cell's length; they add up to what is known of it */
    float wakes;
    bool holds_suspension; /* which is then what its time offline is */
};

struct gauge_cell {
    float known;    /* the share of the cell's length */
    float integral; /* of the value over that share */
};

struct timeline {
    int64_t start_ns, cell_ns;
    size_t width;
    ARRAY(int64_t) cpus; /* the lanes that it has, by id */
    ARRAY(struct time_cell) cells;
    bool has_gauges; /* set it before timeline_reset */
    ARRAY(struct gauge_cell) gauges;
};

static inline struct span timeline_span(const struct timeline *timeline)
{
    return (struct span){timeline->start_ns,
                         timeline->start_ns + timeline->cell_ns * (int64_t)timeline->width};
}

/* Empties the cells. Fill in `cpus` first. */
void timeline_reset(struct timeline *timeline, int64_t start_ns, int64_t cell_ns, size_t width);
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

/* The lane's cells of one gauge, or NULL. */
struct gauge_cell *timeline_gauge(const struct timeline *timeline, int64_t cpu, enum gauge gauge);
void timeline_paint_gauge(const struct timeline *timeline, struct gauge_cell *row, struct span span,
                          struct gauge_cell amount);

/* NaN where it is not known. */
static inline double gauge_mean(const struct gauge_cell *cell)
{
    return cell->known > 0 ? (double)cell->integral / cell->known : __builtin_nan("");
}
