/* Summary chunks: what a stretch of events adds up to, at several time scales.
 *
 * Level 0 covers one events chunk, and has the shares of its hundredths too if it is crowded.
 * Level k covers the chunks that start within the same 10^k seconds. */
#pragma once

#include "decode/recording/index.h"
#include "views/model/figures.h"
#include "views/model/timeline.h"

/* How many slices a crowded chunk has, and the stored share that fills one. */
enum { SLICE_COUNT = 100, WHOLE_SLICE = 250 };

struct summary_sink {
    void (*take)(void *context, unsigned level, struct span span, struct chunk summary);
    void *context;
};

/* A zeroed one is valid. */
struct summary_writer {
    struct figures levels[SUMMARY_LEVEL_COUNT]; /* level 0 is the newest chunk's */
    size_t children[SUMMARY_LEVEL_COUNT];
    struct timeline slices;
    struct bytes encoded, part;
};

/* Gives the sink any higher summaries that end before this chunk, and then the chunk's own. */
void summary_writer_add(struct summary_writer *writer, const struct tracks *tracks,
                        const struct buckets *buckets, struct summary_sink sink);
void summary_writer_free(struct summary_writer *writer);

/* These return false, and may have added a part, when the chunk is not a valid summary. */
bool summary_add_to_figures(struct chunk summary, struct figures *figures);
/* Spreads the totals evenly over the summary's span, or its slices over theirs. */
bool summary_paint(struct chunk summary, struct timeline *timeline, bool by_slices);
/* The length of its slices, or zero when it has none. */
int64_t summary_slice_ns(struct chunk summary);
