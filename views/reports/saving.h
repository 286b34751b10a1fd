/* What a change saved or cost, in watts and in the hardware's idle states. */
#pragma once

#include "views/reports/metric.h"

/* One report's samples of the metrics with these names. */
struct power_figures {
    const struct value *report;
    const struct metric_samples *watts, *battery_watts;
    const struct metric_samples *package_measured_state, *cpu_measured_state;
};

enum { MISMATCH_BYTES = 2 * LABEL_BYTES + 60 };

struct saving {
    char text[MISMATCH_BYTES + 320]; /* a sentence; "" when there is nothing to say */
    /* The metric that it leads with, or NULL; and by how much that fell, or NaN. */
    const char *figure;
    double watts, percent;
};

/* Whether the watts in that metric are of different things, or of too little of a capture. If so it
 * writes a clause. */
bool saving_find_mismatch(const char *metric_name, const struct value *before,
                          const struct value *after, char text[MISMATCH_BYTES]);
struct saving saving_of(struct power_figures before, struct power_figures after);
