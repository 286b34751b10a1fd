/* Holds a traced heap against its process's own memory. */
#pragma once

#include "views/model/heap/figures.h"

/* Untouched blocks put a process below its heap, and only the course of the difference means
 * anything. It is counted from here, to stay above zero. */
#define UNTRACED_BASE_BYTES (2 * BYTES_LIMIT)

/* What the process has beyond its traced heap, at the times when both were read. */
void untraced_series(const struct memory_samples *samples, const struct process_growth *process,
                     struct byte_series *series);
/* The heap's `untraced` holds the trend of that series. Keeps of it only what is growth beyond the
 * error, and finds the cause. */
void untraced_judge(const struct growth *growth, struct process_growth *process);
