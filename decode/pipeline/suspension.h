/* Takes a sleep or hibernation of the whole machine out of every lane.
 *
 * The clock runs on through it, and the CPUs log nothing, so each would seem to go on with what it
 * was doing. From EVENT_SUSPEND to EVENT_RESUME the lanes are offline instead, and a
 * FACT_SUSPENSION says why. Needs events in time order across CPUs. */
#pragma once

#include "decode/batch.h"
#include "decode/recording/packer.h"

/* Set `out` and `facts`, and zero the rest. */
struct suspension {
    struct burst_sink out;
    struct bytes *facts;
    int64_t announced_resume_ns; /* keep it at that of the newest resume that is on its way */
    unsigned count;
    bool is_under_way;
    struct span span;       /* of the last one; it has no end while it is under way */
    int64_t told_until_ns;  /* by its fact, which a later one corrects */
    int64_t watch_until_ns; /* later events need not come here */
    ARRAY(struct parked_lane {
        int64_t cpu;
        struct lane_state state; /* what it would be doing */
    }) lanes;                    /* by id */
};

/* `packer` must have been given all earlier events. */
void suspension_begin(struct suspension *suspension, const struct packer *packer, int64_t time_ns);
/* Does nothing unless one is under way. */
void suspension_end(struct suspension *suspension, int64_t time_ns);
/* The same for an EVENT_RESUME, which may bring the time in hardware sleep. */
void suspension_resume(struct suspension *suspension, const struct event *resume);
/* Whether a burst must come here, one event at a time. */
bool suspension_watches(const struct suspension *suspension, const struct event *events,
                        size_t count);
/* Passes the event on, unless it belongs to the sleep. */
void suspension_filter(struct suspension *suspension, const struct event *event);
void suspension_free(struct suspension *suspension);
