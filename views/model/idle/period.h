/* One unbroken stretch of a lane's activity, with all that the events say about it. */
#pragma once

#include "views/model/model.h"

enum { PERIOD_EVENT_LIMIT = 48 };

struct period {
    struct span span;
    uint8_t activity;
    bool start_seen, end_seen;
    uint8_t target; /* the OS's target state as it began, or STATE_NONE */
    /* For an idle period: the choice that led to it, its entry, its exit and what followed from
     * that. For a busy period: the transitions that failed in it. */
    struct event events[PERIOD_EVENT_LIMIT];
    size_t event_count;
};

/* False when the history has nothing for that lane and time. */
bool period_at(struct model *model, unsigned cpu, int64_t time_ns, struct period *period);
/* The nearest idle period after (or before) the period at time_ns. */
bool period_next_idle(struct model *model, unsigned cpu, int64_t time_ns, bool forward,
                      struct period *period);
/* The first of the period's events of this kind, or NULL. */
const struct event *period_event(const struct period *period, enum event_kind kind);
