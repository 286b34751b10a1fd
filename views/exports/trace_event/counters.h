/* A counter for each gauge, and one for the batteries' charge. */
#pragma once

#include "views/exports/exporter.h"

/* A zeroed one is valid. */
struct counter_tracks {
    ARRAY(struct counter_course) courses; /* by lane and series */
    uint16_t charge_permille;             /* as last written, plus one */
};

void trace_event_put_counters(struct exporter *exporter, struct counter_tracks *counters,
                              const struct track *track, struct span span);
/* `end_ns` is where the export ends. */
void trace_event_finish_counters(struct exporter *exporter, const struct counter_tracks *counters,
                                 int64_t end_ns);
