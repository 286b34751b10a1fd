/* The figures to the right of the HWP screen's timelines. */
#pragma once

#include "views/screens/frame/frame.h"

struct hwp_columns {
    unsigned shown; /* a bit for each */
    /* For the owner to set before they are drawn. */
    double top_percent; /* of the range bars */
    const struct last_values *last_values;
};

/* Those that the capture has figures for, as far as they fit. Returns their width. */
int hwp_columns_choose(const struct frame *frame, struct hwp_columns *self, int room);
void hwp_columns_draw_titles(const struct hwp_columns *self, struct pen *pen);
void hwp_columns_draw(const struct frame *frame, const struct hwp_columns *self,
                      const struct selection *selection, struct pen *pen);
