/* Whose memory grew over some span: by process, and within a traced one by call stack. */
#pragma once

#include "views/model/heap/figures.h"

/* The result points into the samples and the facts, and lasts until either changes. */
void growth_build(struct growth *growth, struct memory_samples *samples,
                  const struct memory_samples *history, const struct fact_table *facts,
                  const struct machine *machine);
void growth_free(struct growth *growth);

/* What a process is ranked by: its memory where that has a growth, and else its heap. */
const struct trend *growth_process_trend(const struct process_growth *process);
/* The samples behind that trend, or behind one row of its heap. They may come from the growth of
 * another span than the process does. */
void growth_process_series(const struct growth *growth, const struct process_growth *process,
                           struct byte_series *series);
void growth_stack_series(const struct growth *growth, const struct process_growth *process,
                         uint32_t id, struct byte_series *series);
/* Whether most of its growth is in shared memory. */
bool growth_is_in_shared_memory(const struct process_growth *process);

/* Why the capture has no memory figures, or NULL. */
const char *growth_unavailable(const struct fact_table *facts);
const char *heap_method_name(enum heap_method method);
