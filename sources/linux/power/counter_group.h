/* Counters that a CPU reads by itself each time it enters idle, in a sample of power:cpu_idle. So
 * nothing has to wake it for them. Without a plan for that, a group is only read on request. */
#pragma once

#include "sources/linux/power/pmu_counter.h"
#include "sources/live/collector.h"

enum { GROUP_COUNTER_LIMIT = 8 };

struct group_reading {
    int64_t hrtime_ns;                    /* as uv_hrtime gives it */
    uint64_t counts[GROUP_COUNTER_LIMIT]; /* since the group was opened, without their scales */
};

/* What all of a collector's groups have in common. */
struct group_plan {
    unsigned tracepoint_id;
    const char *filter;
    size_t ring_bytes, spare_locked_bytes;
    int64_t clock_offset_ns;
    size_t peers_locked_bytes; /* left for other collectors, unless these rings are the smallest */
};

struct counter_group;

/* For so many groups. False when this capture has no tracepoints. */
bool counter_group_plan(const struct collector_context *context, size_t group_count,
                        struct group_plan *plan);
/* Halves its rings. False when they are the smallest. */
bool counter_group_shrink_plan(struct group_plan *plan);

/* Takes a descriptor for each counter and one for a plan, and interrupts the CPU. Besides `msr`,
 * only one hardware PMU can be in a group, and the CPU should be one that it names. When that goes
 * offline, as all but one do in a suspend, the kernel stops the group or moves it to a sibling.
 *
 * Returns NULL and a negative errno on failure: -ENOMEM at the limit on locked memory. */
struct counter_group *counter_group_open(const struct group_plan *plan, unsigned cpu,
                                         const struct pmu_counter *counters, size_t count,
                                         int *error);
/* The newest reading that the CPU has logged since the last call, if there is one. This makes no
 * system call. A CPU whose ring is full reads nothing until then, which bounds a storm's cost. */
bool counter_group_take(struct counter_group *group, struct group_reading *reading);
/* Whether the last reading that was taken had filled the ring, so that later ones were left out. */
bool counter_group_was_full(const struct counter_group *group);
/* Interrupts the CPU, unless it is the caller's, or the group is one of energy counters without a
 * plan in the caller's package. What has been logged is older, and is dropped. False when the group
 * has stopped. */
bool counter_group_read(struct counter_group *group, struct group_reading *reading);
/* It may be NULL. */
void counter_group_close(struct counter_group *group);
