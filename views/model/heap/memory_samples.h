/* Thins the samples of a window down to a few dozen for each target, however long it gets.
 *
 * A target keeps its values at the start of the window, the first sample in each step of
 * time, and its last sample. Long steps are multiples of COMPLETE_SAMPLE_NS, so that a history
 * can supply each of their samples from one chunk. */
#pragma once

#include "decode/heap/delta_decoder.h"
#include "views/model/heap/trend.h"

/* A process's key is its pid << 32 | born_s, and any other value's is its id << 32. */
struct memory_point {
    int64_t key, bytes;
};

struct process_detail {
    int64_t shared_bytes, data_bytes;
};

struct memory_sample {
    int64_t placed_ns, taken_ns;
    ARRAY(struct memory_point) points;    /* by key */
    ARRAY(struct process_detail) details; /* for each point that is a process */
};

struct sampled_target {
    int64_t target;
    ARRAY(struct memory_sample) samples;
    struct event first_sample;
    struct event_list first_values;
    int64_t step_ns;
};

/* Set `window`, and zero the rest. */
struct memory_samples {
    struct span window;
    struct delta_decoder decoder;
    ARRAY(struct sampled_target) targets; /* by target */
    int64_t taken_until_ns;
    size_t point_count;
    bool has_begun;
};

/* Takes one chunk's events of LANE_MEMORY. Chunks come in time order, and may have gaps. */
void memory_samples_add(struct memory_samples *samples, struct span chunk,
                        const struct event_list *events);
/* Brings each target's last sample up to date. More chunks may follow. */
void memory_samples_settle(struct memory_samples *samples);
void memory_samples_free(struct memory_samples *samples);

/* The time between the samples of something that lasts this long. */
int64_t memory_sample_step_ns(int64_t length_ns);
