/* Idle lengths by count and by time, which often disagree. */
#pragma once

#include "views/model/idle/idle.h"
#include "views/widgets/panel.h"

struct drawn_bars {
    struct area area; /* a line for each */
    size_t count;
    struct cell_range cells[BUCKET_LIMIT_COUNT + 1];
    bool is_filled[BUCKET_LIMIT_COUNT + 1];
};

/* Fills the panel's remaining lines, joining neighbouring cells when they are too few. Without
 * `limits` the cells are named by index. `processor`, if any, gives the break-even marks, and
 * `chosen`, if any, the cells to highlight. */
struct drawn_bars histogram_draw(struct panel *panel, const struct histogram *histogram,
                                 const struct buckets *limits, const struct processor *processor,
                                 const struct cell_range *chosen);
