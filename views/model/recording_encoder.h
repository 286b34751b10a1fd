/* Makes a recording of a run of facts and events chunks: the same bytes, with their summaries,
 * checkpoints of the facts, and at the end an index. */
#pragma once

#include "decode/heap/delta_decoder.h"
#include "views/model/facts.h"
#include "views/model/summary.h"

struct recording_encoder {
    /* Set these two. The window is from the first event chunk's start; zeroed means all. */
    struct chunk_sink out;
    struct span window;

    uint64_t written_bytes;
    struct span span; /* of what has been written */
    bool has_events;

    struct fact_table facts;
    struct index index;
    struct index_cursor cursor;
    struct tracks tracks;
    struct delta_decoder lead_in; /* the values of memory that the first chunk builds on */
    struct summary_writer summaries;
    struct bytes encoded, scratch;
    int64_t origin_ns, checkpoint_ns;
    bool has_origin;
    uint64_t next_checkpoint_bytes;
};

/* Writes the file's header, as if it were a chunk. */
void recording_encoder_begin(struct recording_encoder *encoder);
/* A chunk_sink. */
void recording_encoder_take(void *encoder, struct chunk chunk);
/* Writes the ending, and frees the encoder's memory. */
void recording_encoder_finish(struct recording_encoder *encoder);
