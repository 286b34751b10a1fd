/* Uprobes on a running process's allocators. Everything here may block.
 *
 * A probe is tied to one thread, the anchor, which confines its breakpoint to that address space.
 * Its BPF program runs for every thread there, and writes each hit to one ring. */
#pragma once

#include "decode/heap/overhead.h"
#include "decode/heap/probes.h"
#include "decode/support/fault.h"

#include <limits.h>

/* probe_sites.c */
struct probe_sites {
    uint32_t tid;
    ARRAY(struct probed_file { char path[PATH_MAX]; }) files;
    ARRAY(struct probe_site {
        size_t file;
        uint64_t offset;
        enum probe_role role;
    }) sites;
    ARRAY(struct code_range) allocator_code; /* of the libraries that are little else */
};

/* Finds every allocator in the thread's process. Free the sites whatever it returns. */
bool probe_sites_find(uint32_t tid, struct probe_sites *sites);
void probe_sites_free(struct probe_sites *sites);

/* probe_program.c. These return a negative errno on failure. */
enum probe_map { MAP_OF_HITS, MAP_OF_COUNTS, MAP_OF_RESULT_PLACES, PROBE_MAP_COUNT };
enum { PROBE_RING_BYTES = 16 << 20, PROBE_WAKE_BYTES = PROBE_RING_BYTES / 8 };

struct probe_counts {
    uint64_t lost, hits[PROBE_LIMIT];
};

int probe_program_open_map(enum probe_map map);
int probe_program_read_counts(const int maps[PROBE_MAP_COUNT], struct probe_counts *counts);
/* Loads the program that records the hits of one probe, for a link or else for a perf event. */
int probe_program_load(const int maps[PROBE_MAP_COUNT], unsigned probe, enum probe_role role,
                       bool is_for_link);
/* Loads one for a link that does nothing. */
int probe_program_load_idle(void);
/* Sets a probe on a process as a BPF link, which lasts as long as the descriptor. */
int probe_program_link(int program, const char *path, uint64_t offset, uint32_t pid);

/* probe_set.c: the probes themselves, as the guard holds them */
struct probe_order {
    uint64_t offset;
    uint32_t pid, tid, role;
    char path[PATH_MAX];
};

/* Set `maps`, and zero the rest. */
struct probe_set {
    int maps[PROBE_MAP_COUNT], files[PROBE_LIMIT];
    ARRAY(struct probe_order) orders; /* one for each file */
    bool uses_links;
};

/* Returns zero, or a negative errno. */
int probe_set_add(struct probe_set *set, const struct probe_order *order);
/* Keeps the process's children from being slowed, or returns false. Call it at intervals. */
bool probe_set_spare_children(struct probe_set *set);
void probe_set_close(struct probe_set *set);

/* probe_ring.c */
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

/* probe_anchor.c: the thread that the probes are tied to, and its process */
struct probe_anchor {
    uint32_t pid, tid;
    int events; /* polls as hung up when the thread has ended */
    int memory; /* stays with the address space, whoever has the pid later */
    struct perf_event_mmap_page *control;
};

enum anchor_state { ANCHOR_HOLDS, ANCHOR_THREAD_ENDED, ANCHOR_PROCESS_ENDED, ANCHOR_NEW_PROGRAM };

/* Picks the oldest thread. Returns zero, or a negative errno. Close it either way. */
int probe_anchor_open(struct probe_anchor *anchor, uint32_t pid);
/* For a new program, it also lowers `*monotonic_ns` to when that began. */
enum anchor_state probe_anchor_check(struct probe_anchor *anchor, int64_t *monotonic_ns);
/* The process's running and waiting times so far. A thread that ends takes its waiting with it. */
struct overhead_period probe_anchor_times(const struct probe_anchor *anchor);
void probe_anchor_close(struct probe_anchor *anchor);

/* unwinder.c: copies of a stack, by the call frame information of the process's modules */
struct unwinder;
struct unwinder *unwinder_open(uint32_t pid);
/* A probe_decoder's `unwind`. */
size_t unwinder_unwind(void *unwinder, const struct probe_hit *hit, uint64_t frames[FRAME_LIMIT]);
void unwinder_close(struct unwinder *unwinder);
