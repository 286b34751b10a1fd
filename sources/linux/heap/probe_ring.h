/* The ring to which the probes write their hits. */
#pragma once

#include "sources/linux/heap/probe_program.h"

struct probe_ring {
    int maps[PROBE_MAP_COUNT];
    int wakes; /* polls as ready when the ring fills up */
    uint64_t *read_position;
    uint64_t *written_position; /* the records follow on the next page, mapped twice over */
    uint64_t lost;
};

/* Returns zero, or a negative errno. Close it either way. */
int probe_ring_open(struct probe_ring *ring);
/* Whether it is so full that no further wake will come. */
bool probe_ring_is_behind(const struct probe_ring *ring);
/* Shows the oldest record, if it is from before the time. It stays valid until it is dropped. */
bool probe_ring_peek(struct probe_ring *ring, int64_t before_monotonic_ns, struct reader *record);
void probe_ring_drop(struct probe_ring *ring, struct reader record);
/* How many hits found it full since the last call. */
uint64_t probe_ring_take_lost(struct probe_ring *ring);
void probe_ring_close(struct probe_ring *ring);
