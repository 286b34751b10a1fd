/* How much of a process's mappings is resident. Its page tables are read on another thread, which
 * rests for most of the time however large the process is. */
#pragma once

#include "decode/heap/mappings.h"
#include "decode/heap/profile.h"

struct residency;

struct residency *residency_open(uint32_t pid);
/* Sets the bytes and blocks of the profile's mapping stacks, to which `mappings` refers. It waits
 * for a fresh measurement until uv_hrtime() reaches the deadline, and then makes do with the last.
 * What could not be measured is estimated, and the profile is told so. */
void residency_update(struct residency *self, const struct mappings *mappings,
                      struct heap_profile *profile, uint64_t deadline_hrtime_ns);
/* The same from the last measurement alone, for a process that has ended. */
void residency_estimate(struct residency *self, const struct mappings *mappings,
                        struct heap_profile *profile);
/* Whether the process was seen with a second copy of the C library, as dlmopen loads one. */
bool residency_saw_second_libc(const struct residency *self);
/* Does not wait for a measurement that is under way. */
void residency_close(struct residency *self);
