/* Follows readings and their changes back into each target's levels. */
#pragma once

#include "decode/heap/vocabulary.h"
#include "decode/recording/segment.h"

struct target_levels {
    int64_t target;
    struct event reading;
    struct event_list levels; /* by id */
    bool has_gap;             /* events are missing, so only a complete reading will do */
};

/* A zeroed one is valid. */
struct readings {
    ARRAY(struct target_levels) targets; /* by target */
    struct event_list scratch;
    size_t level_count;
};

/* Takes the reading at `*next` with its levels, and steps over them. Returns its target, or NULL
 * when it builds on a reading that is missing. */
const struct target_levels *readings_apply(struct readings *readings,
                                           const struct event_list *events, size_t *next);
void readings_apply_until(struct readings *readings, const struct segment *segment,
                          int64_t until_ns);
void readings_note_gap(struct readings *readings);
/* Moves them to the segment's start, as complete readings, so that it needs no chunk before it. */
void readings_open_segment(struct readings *readings, struct segment *segment);
void readings_free(struct readings *readings);
