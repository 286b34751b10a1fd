/* What each measure means. A new sampled quantity needs none: it is a gauge of decode/gauge.h. */
#pragma once

#include "decode/gauge.h"

enum measure_use {
    USE_NONE,
    USE_AS_GAUGE,
    USE_AS_PARKING,    /* while it is not zero */
    USE_AS_CAP,        /* while it is under 100 */
    USE_AS_IDLE_LIMIT, /* which tells nothing of performance */
};

struct measure_row {
    const char *key;
    enum measure_use use;
    enum gauge gauge;  /* that it feeds, unless it is an idle limit */
    const char *label; /* of a kind of parking or of cap */
};

/* One that this version does not know is "unknown", and has no use. */
const struct measure_row *measure_row(unsigned measure);
/* Whether that value parks or caps the CPU. */
bool measure_restrains(unsigned measure, uint32_t value);

static inline bool is_idle_limit(const struct event *event)
{
    return event->kind == EVENT_MEASURE &&
           measure_row(event->measure.measure)->use == USE_AS_IDLE_LIMIT;
}
