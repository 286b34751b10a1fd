/* How much of the process's descriptors and locked memory the tracepoints may take. Every CPU gets
 * the same, or some would have causes that others lack. */
#pragma once

#include "decode/perf/ring.h"
#include "sources/linux/ring.h"
#include "sources/source.h"

uint64_t budget_descriptor_limit(void);
uint64_t budget_locked_memory_bytes(void);

/* Those that are offline count, since they may come back. */
size_t budget_count_present_cpus(int root, size_t online_count);
/* Raises the soft limit as needed. Returns how many of the wanted descriptors may be taken, which
 * leaves enough for the rest of the program. */
size_t budget_grant_descriptors(size_t wanted);
/* A limit under which all would be granted. */
uint64_t budget_limit_for_descriptors(size_t wanted);

size_t budget_count_tracepoints(const struct tracepoint_format formats[TRACEPOINT_COUNT]);
/* Takes tracepoints out of use until at most `limit` are left: those that are optional, and then
 * whole groups from the last. GROUP_IDLE always stays. Returns a bit for each group that went. */
unsigned budget_shed_tracepoints(struct tracepoint_format formats[TRACEPOINT_COUNT], size_t limit);

/* The locked memory that rings must leave for what is started later. */
size_t budget_spare_locked_bytes(const struct live_settings *settings);
/* Maps a perf event's ring, if that leaves `spare_bytes` of `ulimit -l` unused. Else NULL. */
void *budget_map(int file, size_t size_bytes, size_t spare_bytes);
/* Maps all rings that are not NULL at one size, the largest up to *size_bytes that leaves
 * `spare_bytes` of `ulimit -l` unused; the smallest may take those too. Returns zero, or
 * ring_map's error. */
int budget_map_rings_evenly(struct ring *const *rings, size_t count, size_t *size_bytes,
                            size_t spare_bytes);
