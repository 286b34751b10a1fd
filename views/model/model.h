/* All that is known of a capture. Screens and reports ask it the same questions. */
#pragma once

#include "decode/recording/last_values.h"
#include "views/model/heap/queries.h"
#include "views/model/history.h"
#include "views/model/machine.h"
#include "views/model/pt.h"
#include "views/model/summary.h"

struct model_settings {
    /* With no history, the model keeps only running totals of `window`: all that a report needs,
     * however long the capture. */
    size_t history_bytes;
    struct span window;     /* from the start of the capture; zeroed means all of it */
    struct buckets buckets; /* none means the trace's own, or the default */
};

enum { DECODED_CHUNK_COUNT = 3, FIGURES_ANSWER_COUNT = 2 };

struct model {
    struct model_settings settings;
    struct fact_table facts;
    struct history history;
    struct pt_store pt;
    struct buckets buckets; /* fixed by the first events */
    struct span span;       /* of everything that it was given, kept or not */
    bool has_events;
    bool gauges_seen[UINT8_MAX + 1]; /* without a history, only those of its window */
    bool has_listed_gauges;          /* whether any of those is of HOME_POWER */
    uint64_t event_count, invalid_chunks, facts_version;
    uint64_t code_version;  /* rises with whatever may change what a code address reads as */
    uint64_t names_version; /* rises with the names of code, which change what is already drawn */

    /* The rest is derived, or working memory. */
    struct machine machine;
    bool machine_is_stale;
    uint8_t states_seen[LANE_LIMIT];
    struct summary_writer summaries;
    struct figures totals; /* of a model without history */
    struct figures_answer {
        struct figures figures;
        uint64_t version, last_use;
    } answers[FIGURES_ANSWER_COUNT];
    struct figures outline;
    uint64_t outline_evictions;
    struct last_values last_values; /* at the end of the running totals, or the last answer */
    struct timeline timeline;
    uint64_t timeline_version, timeline_evictions; /* the history's, when it was painted */
    int64_t painted_until_ns;
    struct heap_queries heap;
    struct frame_table frames;
    uint64_t frames_version; /* of the facts that those were worked out from */
    struct decoded_chunk {
        struct tracks tracks;
        bool valid;
        uint64_t last_use;
    } decoded[DECODED_CHUNK_COUNT];
    uint64_t use_count;
    struct bytes scratch;
};

struct model *model_create(const struct model_settings *settings);
void model_destroy(struct model *model);

/* A chunk_sink: takes facts and events chunks. Events out of time order count as invalid. */
void model_take(void *model, struct chunk chunk);
/* Opens a finished recording by its index, leaving its chunks on disk. False when it has no
 * usable index; the model is then as it was. */
bool model_open_index(struct model *model, struct file_view file);

const struct machine *model_machine(struct model *model);
enum basis model_basis(const struct model *model);
bool model_is_filtered(const struct model *model);
struct counts model_counts(const struct model *model);
/* `window` is relative to the start of the capture; the result is on its clock. */
struct span model_window_on_clock(struct span window, int64_t capture_start_ns);

/* Each answer lasts until the next question of its kind, or the next chunk. */

/* The running totals of a model without history. */
const struct figures *model_totals(struct model *model);
/* Exact, from whole summaries and the decoded chunks at the edges. The last two answers both last,
 * since a screen may ask for two spans in turn. */
const struct figures *model_figures(struct model *model, struct span span);
/* The same for the whole history, but without wakers, threads, stacks and timers. */
const struct figures *model_outline(struct model *model);
/* Every lane's cells. Costs in proportion to the cells, not to the events behind them. */
const struct timeline *model_timeline(struct model *model, int64_t start_ns, int64_t cell_ns,
                                      size_t width, enum timeline_gauges gauges);
/* The requests, measures and battery in force at the end of a span that has figures. */
const struct last_values *model_last_values(struct model *model, struct span span);
/* Whose memory grew, by process and by call stack. A model without history answers for its own
 * window, whatever the span. The last two answers both last. */
const struct growth *model_growth(struct model *model, struct span span);
/* For reading call stacks, which then last until the next chunk. */
struct frame_table *model_frames(struct model *model);
/* A level-0 node's events, or NULL when they cannot be read. */
const struct tracks *model_tracks(struct model *model, const struct node *node);
