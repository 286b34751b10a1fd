/* The model's working memory for model_growth. A zeroed one is valid. */
#pragma once

#include "views/model/heap/growth.h"

struct model;

struct heap_queries {
    /* Without history, the first one's samples are the running ones. */
    struct growth_answer {
        struct memory_samples samples;
        struct growth growth;
        uint64_t version, facts_version, last_use;
    } answers[2];
    /* Of all the time so far, kept or not. They are taken as the chunks come, since reading so many
     * again would hold up the screen. */
    struct memory_samples history;
    uint64_t use_count;
    /* The samples of the chunks that were needed lately, so that each frame decodes one more. */
    ARRAY(struct chunk_readings {
        struct span span;
        struct event_list events;
        uint64_t last_use;
    }) chunks;
    size_t chunk_bytes;
};

/* Each events chunk, in time order. */
void heap_queries_take(struct model *model, const struct segment *segment);
void heap_queries_free(struct heap_queries *queries);
