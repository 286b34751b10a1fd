/* Turns platform idle entries into periods on the platform's own lane.
 *
 * Windows logs the entry only. The platform is idle while every processor is, so its period ends
 * with the first idle exit of any of them. Needs events in time order across CPUs. */
#pragma once

#include "decode/event.h"

struct platform_idle {
    uint8_t activity;
};

/* Returns whether `event` changed the platform's lane; the change is then in `derived`. */
static inline bool platform_idle_reduce(struct platform_idle *platform, const struct event *event,
                                        struct event *derived)
{
    if (event->kind == EVENT_PLATFORM_ENTER) {
        *derived = event_make(EVENT_IDLE_ENTER, CPU_PLATFORM, event->time_ns);
        derived->idle_enter.state = event->platform_enter.state;
        platform->activity = ACTIVITY_IDLE;
    } else if (event->kind == EVENT_IDLE_EXIT && platform->activity != ACTIVITY_BUSY) {
        *derived = event_make(EVENT_IDLE_EXIT, CPU_PLATFORM, event->time_ns);
        platform->activity = ACTIVITY_BUSY;
    } else if (event->kind == EVENT_LOSS && platform->activity == ACTIVITY_IDLE) {
        *derived = event_make(EVENT_LOSS, CPU_PLATFORM, event->time_ns);
        platform->activity = ACTIVITY_UNKNOWN;
    } else {
        return false;
    }
    return true;
}
