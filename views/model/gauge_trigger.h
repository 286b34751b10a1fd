/* The condition of a trigger on one of the machine's gauges, such as its watts. */
#pragma once

#include "decode/gauge.h"
#include "views/model/model.h"

struct gauge_reading {
    struct span span; /* which may begin before its chunk */
    uint32_t steps;
};

struct gauge_readings {
    struct gauge_reading *items;
    size_t count, capacity;
};

/* The gauge's known values in one chunk. The caller frees them. */
struct gauge_readings gauge_trigger_read(const struct tracks *tracks, const struct gauge_row *row);
/* Appends the value, what it is of, and who was busiest then. The model must keep a history. */
void gauge_trigger_describe(struct model *model, const struct gauge_row *row,
                            struct gauge_reading reading, char *cause, size_t size);
/* Why the capture cannot have the gauge, or NULL when it may. */
const char *gauge_trigger_unavailable(const struct model *model, const struct gauge_row *row);
/* Why one that it may have has had no value so far. */
const char *gauge_trigger_unseen(const struct model *model, const struct gauge_row *row);
