/* How events change what a processor is doing. The writer and every reader share this rule. */
#pragma once

#include "decode/event.h"

struct lane_state {
    int64_t since_ns;
    uint8_t activity;
    bool seen;      /* a real transition at since_ns began it: periods need that at both ends */
    uint8_t target; /* the state that the OS aims for, or STATE_NONE */
};

static inline struct lane_state lane_unknown(int64_t since_ns)
{
    return (struct lane_state){since_ns, ACTIVITY_UNKNOWN, false, STATE_NONE};
}

/* Returns whether the event began a new activity. */
static inline bool lane_apply(struct lane_state *lane, const struct event *event)
{
    uint8_t activity = ACTIVITY_BUSY;
    bool seen = false;
    if (event->kind == EVENT_IDLE_ENTER) {
        seen = !event->idle_enter.failed;
        if (seen)
            activity = activity_of_state(event->idle_enter.state);
    } else if (event->kind == EVENT_IDLE_EXIT) {
        seen = !event->idle_exit.failed;
    } else if (event->kind == EVENT_CPU_STATE) {
        activity = event->cpu_state.activity < ACTIVITY_COUNT ? event->cpu_state.activity
                                                              : ACTIVITY_UNKNOWN;
    } else if (event->kind == EVENT_LOSS) {
        activity = lane->activity == ACTIVITY_OFFLINE ? ACTIVITY_OFFLINE : ACTIVITY_UNKNOWN;
        lane->target = STATE_NONE;
    } else if (event->kind != EVENT_IDLE_SAMPLE) { /* a sample says how much of "busy" was not */
        if (event->kind == EVENT_IDLE_TARGET)
            lane->target = event->target.state;
        return false;
    }
    if (activity == lane->activity && !is_idle(activity))
        return false;
    lane->since_ns = event->time_ns;
    lane->activity = activity;
    lane->seen = seen;
    return true;
}

/* The part of a polled sample that lies in [from_ns, to_ns). The parts add up to the whole. */
struct event lane_sample_part(const struct event *sample, int64_t from_ns, int64_t to_ns);
