/* A gauge's values in its unit, combined as its row says. Each is NaN where it is not known. */
#pragma once

#include "views/model/figures.h"
#include "views/model/machine.h"
#include "views/model/timeline.h"

struct gauge_ids {
    int64_t *items; /* rising */
    size_t count, capacity;
};

/* The CPUs, cores or packages that the machine has or the figures tell of. The caller frees them.
 */
struct gauge_ids gauge_ids_of(const struct machine *machine, const struct figures *figures,
                              enum gauge_scope scope);
/* Whether the figures have any value of it. */
bool gauge_is_in(const struct figures *figures, const struct gauge_row *row);

/* Over the figures' span: of one CPU, core or package, and of several together. */
double gauge_value(const struct figures *figures, const struct gauge_row *row, unsigned id);
double gauge_joint_value(const struct figures *figures, const struct gauge_row *row,
                         const struct gauge_ids *ids);
/* The time that the first of those stands for. */
int64_t gauge_known_ns(const struct figures *figures, const struct gauge_row *row, unsigned id);
/* What no value of those together can have passed; zero when there is none. */
double gauge_joint_peak(const struct figures *figures, const struct gauge_row *row,
                        const struct gauge_ids *ids);
/* In one cell of a timeline. */
double gauge_joint_value_at(const struct timeline *timeline, const struct gauge_row *row,
                            const struct gauge_ids *ids, size_t column);
/* The mean steps of one of a CPU's own gauges. */
double gauge_mean_of(const struct figures *figures, unsigned cpu, enum gauge gauge);
