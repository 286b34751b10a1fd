/* Idle lengths by count and by time, which often disagree. */
#pragma once

#include "views/model/idle/idle.h"
#include "views/widgets/panel.h"

struct histogram_bar {
    size_t first, last; /* the cells that it joins */
    double count_share, time_share;
};

struct histogram_bars {
    struct histogram_bar items[BUCKET_LIMIT_COUNT + 1];
    size_t count; /* zero when there are no periods */
    bool has_times;
    const struct buckets *limits;      /* without them the cells are named by index */
    const struct processor *processor; /* gives the break-even marks; may be NULL */
};

enum { HISTOGRAM_TITLE_LINES = 1 };

/* For so many lines with the titles, joining neighbouring cells when they are too few. */
struct histogram_bars histogram_fit(const struct histogram *histogram, const struct buckets *limits,
                                    const struct processor *processor, int lines);
/* `chosen`, if any, are the cells to highlight. */
void histogram_draw(struct panel *panel, const struct histogram_bars *bars,
                    const struct cell_range *chosen);
