/* The BPF program of a probe. It runs for every thread of the process, and writes each hit to one
 * ring. These return a negative errno on failure. */
#pragma once

#include "decode/heap/probes.h"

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
