/* The course of one process's memory, or of one value of a heap, among a set of samples. */
#pragma once

#include "views/model/heap/memory_samples.h"

enum memory_part { PART_PRIVATE, PART_SHARED, PART_PRIVATE_AND_SHARED, PART_DATA };

/* Whose memory. `target` is zero when its heap is not traced. */
struct memory_owner {
    uint32_t pid, born_s, target;
};

void memory_series_of_part(const struct memory_samples *samples, struct memory_owner owner,
                           enum memory_part part, struct byte_series *series);
void memory_series_of_value(const struct memory_samples *samples, uint32_t target, uint32_t id,
                            struct byte_series *series);
/* The program's own memory: private and shared, less what tracing holds in its process. */
void memory_series_of_program(const struct memory_samples *samples, struct memory_owner owner,
                              struct byte_series *series);

/* Goes through all of a target's series by key. Set `target`, and zero the rest. */
struct series_walk {
    const struct sampled_target *target;
    size_t places[SERIES_LIMIT];
    int64_t key;
    struct byte_series series; /* of a process, private and shared together */
};

/* False when there is no further one. */
bool memory_series_walk_on(struct series_walk *walk);
