#include "views/screens/heap/plot.h"

#include "views/screens/frame/window.h"

#include <math.h>

unsigned plot_style(const struct trend *trend)
{
    static const unsigned styles[] = {
        [SHAPE_UNKNOWN] = PLAIN, [SHAPE_FLAT] = GREY,     [SHAPE_STEADY] = YELLOW,
        [SHAPE_RISING] = PLAIN,  [SHAPE_PLATEAU] = GREEN, [SHAPE_SAWTOOTH] = CYAN,
        [SHAPE_FALLING] = GREEN, [SHAPE_TURNOVER] = CYAN};
    return styles[trend->shape];
}

/* How things stood at the cell's end, or at the last sample if that lies within it. */
static double cell_bytes(struct plot plot, int column)
{
    const struct byte_series *series = plot.series;
    int64_t cell_ns = MAX(span_length_ns(plot.span) / plot.width, 1);
    int64_t from_ns = plot.span.from_ns + column * cell_ns;
    if (series->count == 0 || (plot.frame && from_ns >= plot.frame->model->span.to_ns))
        return NAN;
    int64_t last_ns = series->times_ns[series->count - 1];
    return trend_series_at(series, CLAMP(last_ns, from_ns + 1, from_ns + cell_ns));
}

void plot_range(struct plot plot, double *low_bytes, double *high_bytes)
{
    *low_bytes = *high_bytes = NAN;
    for (int column = 0; column < plot.width; column++) {
        double bytes = cell_bytes(plot, column);
        *low_bytes = is_unknown(*low_bytes) || bytes < *low_bytes ? bytes : *low_bytes;
        *high_bytes = is_unknown(*high_bytes) || bytes > *high_bytes ? bytes : *high_bytes;
    }
}

void plot_draw(struct pen *pen, struct plot plot)
{
    /* The top eighth stays empty, so that neighbouring rows do not run together. */
    double eighth = 1 / (8.0 * plot.height), low, high;
    plot_range(plot, &low, &high);
    for (int column = 0; column < plot.width; column++) {
        double share =
            eighth + (cell_bytes(plot, column) - low) * (1 - 2 * eighth) / MAX(high - low, 1);
        pen_glyph(pen, plot.style | (plot.frame ? window_shade(plot.frame->view, column) : 0),
                  pen_column_glyph(is_unknown(share) ? 0 : share, plot.row, plot.height));
    }
}
