/* CPUs that go offline and come back, by themselves or with a suspension. Nothing announces
 * either, so both are inferred from the OS's counters and from a collector that hears nothing. */
#pragma once

#include "decode/pipeline/pipeline.h"
#include "sources/live/collector_set.h"

struct hotplug {
    const struct collector_context *context;
    struct pipeline *pipeline;
    const struct collector *collector;
    void *collector_state;
    struct collector_set *auxiliary;
    bool had_arrival; /* at the last reading */
};

/* Declares and describes every CPU, online or not. */
void hotplug_start(struct hotplug *hotplug);
/* After each new reading of the counters. */
void hotplug_follow(struct hotplug *hotplug);
/* Finds a CPU that left and came back between the last two readings. */
void hotplug_catch_brief(struct hotplug *hotplug, int64_t watermark_ns);
/* Attaches to those that the suspension took offline. All earlier events must have been added. */
void hotplug_resume(struct hotplug *hotplug, struct span suspension);
/* Attaches to the CPU afresh, unless the collector can tell that it still hears it. */
void hotplug_reattach_if_detached(void *hotplug, unsigned cpu);
