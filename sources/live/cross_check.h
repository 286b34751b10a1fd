/* Holds the events against the OS's own counters.
 *
 * A CPU that stays busy or asleep logs nothing, so only the counters can say which it is. And a
 * wrong layout or a dead tracepoint gives figures that look fine until they are compared. */
#pragma once

#include "decode/lane.h"
#include "decode/pipeline/pipeline.h"
#include "sources/live/collector.h"

struct checked_cpu {
    struct lane_state lane;
    int64_t idle_ns; /* these three cover the comparison under way */
    uint64_t periods;
    bool has_gap;
    /* Of the idle thread: all so far, and when that comparison and this refresh began. */
    uint64_t turns, turns_at_start, turns_at_refresh;
};

struct cpu_sink {
    void (*take)(void *context, unsigned cpu);
    void *context;
};

struct release_sink {
    void (*take)(void *context, int64_t until_ns, int64_t watermark_ns);
    void *context;
};

struct cross_check {
    struct pipeline *pipeline;
    struct cpu_sink detached;       /* told of a CPU that the collector seems no longer to hear */
    struct release_sink releasing;  /* optional: told before a comparison releases events */
    ARRAY(struct checked_cpu) cpus; /* by CPU id */
    /* The events that explain a reading may still be on their way, so each waits here until the
     * watermark has passed it. The first is the last that was judged. */
    ARRAY(struct cpu_times) readings;
    struct cpu_times start; /* of the comparison */
    /* Over all comparisons so far. */
    int64_t compared_ns, event_idle_ns, counter_idle_ns;
    bool disagrees;
};

/* Set the sinks afterwards. */
void cross_check_init(struct cross_check *check, struct pipeline *pipeline,
                      const struct cpu_times *times);
void cross_check_add_reading(struct cross_check *check, const struct cpu_times *times);
/* Call before releasing events up to the watermark. */
void cross_check_judge(struct cross_check *check, int64_t watermark_ns);
void cross_check_free(struct cross_check *check);
