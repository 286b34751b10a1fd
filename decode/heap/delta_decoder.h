/* Follows samples and their changes back into each target's values. */
#pragma once

#include "decode/heap/vocabulary.h"
#include "decode/recording/segment.h"

struct target_values {
    int64_t target;
    struct event sample;
    struct event_list values; /* by id */
    bool has_gap;             /* events are missing, so only a complete sample will do */
};

/* A zeroed one is valid. */
struct delta_decoder {
    ARRAY(struct target_values) targets; /* by target */
    struct event_list scratch;
    size_t value_count;
};

/* Takes the sample at `*next` with its values, and steps over them. Returns its target, or NULL
 * when it builds on a sample that is missing. */
const struct target_values *delta_decoder_apply(struct delta_decoder *decoder,
                                                const struct event_list *events, size_t *next);
void delta_decoder_apply_until(struct delta_decoder *decoder, const struct segment *segment,
                               int64_t until_ns);
void delta_decoder_note_gap(struct delta_decoder *decoder);
/* Moves them to the segment's start, as complete samples, so that it needs no chunk before it. */
void delta_decoder_open_segment(struct delta_decoder *decoder, struct segment *segment);
void delta_decoder_free(struct delta_decoder *decoder);
