/* One unbroken stretch of a lane's activity, with all that the events say about it. */
#pragma once

#include "views/model/model.h"

enum { SPELL_EVENT_LIMIT = 48 };

struct spell {
    struct span span;
    uint8_t activity;
    bool start_seen, end_seen;
    uint8_t target; /* the OS's target state as it began, or STATE_NONE */
    /* For an idle period: the choice that led to it, its entry, its exit and what followed from
     * that. For a busy spell: the transitions that failed in it. */
    struct event events[SPELL_EVENT_LIMIT];
    size_t event_count;
};

/* False when the history has nothing for that lane and time. */
bool spell_at(struct model *model, unsigned cpu, int64_t time_ns, struct spell *spell);
/* The nearest idle period after (or before) the spell at time_ns. */
bool spell_next_idle(struct model *model, unsigned cpu, int64_t time_ns, bool forward,
                     struct spell *spell);
/* The first of the spell's events of this kind, or NULL. */
const struct event *spell_event(const struct spell *spell, enum event_kind kind);
