/* Sparklines and charts of bytes over time. */
#pragma once

#include "views/model/heap/growth.h"
#include "views/screens/frame/frame.h"

/* The series between its own lowest and highest, over `width` cells that together cover `span`.
 * `row` counts from the bottom of `height`. With a frame, the cells are those of its timeline. */
struct plot {
    const struct byte_series *series;
    struct span span;
    int width, row, height;
    unsigned style;
    const struct frame *frame;
};

unsigned plot_style(const struct trend *trend);
void plot_draw(struct pen *pen, struct plot plot);
/* NaN when no cell has a value. */
void plot_range(struct plot plot, double *low_bytes, double *high_bytes);
