/* Conditions that are watched for as a capture grows. */
#pragma once

#include "decode/gauge.h"
#include "views/model/model.h"

enum trigger_kind {
    TRIGGER_WAKES,  /* more wake-ups than the limit within a second, on all CPUs together */
    TRIGGER_BUSY,   /* one CPU does not idle for that many nanoseconds */
    TRIGGER_GROWTH, /* one process grows by that many bytes a second */
    TRIGGER_DPC,    /* a DPC or a softirq runs for that long */
    TRIGGER_SILENT, /* a CPU that was asked to wake has not answered for that long */
    TRIGGER_GAUGE,  /* a gauge of the machine is above that many steps */
    TRIGGER_SIGNAL, /* not in the capture: the program fires it */
};

enum { TRIGGER_LIMIT = 16 };

/* A condition that has fired must stop holding for this long before it fires again. */
#define TRIGGER_REST_NS (2 * NS_PER_S)

struct trigger {
    enum trigger_kind kind;
    int64_t limit;
    const char *text;              /* as it was typed */
    const struct gauge_row *gauge; /* only of TRIGGER_GAUGE */
};

struct firing {
    int64_t time_ns;
    const struct trigger *trigger;
    char cause[320]; /* may be "", and may quote outside text */
};

/* Set the first two, and zero the rest. */
struct trigger_state {
    const struct trigger *triggers;
    size_t count;
    ARRAY(struct firing) firings; /* the last chunk's, in time order */

    int64_t resting_until_ns[TRIGGER_LIMIT];
    bool has_had_value[TRIGGER_LIMIT]; /* its gauge */
    ARRAY(struct hold) holds;
    ARRAY(struct wake_cell) wake_cells;
};

/* Call after each events chunk that a model with a history has taken. */
void triggers_check(struct trigger_state *watch, struct model *model);
/* Why the capture cannot show the condition, or NULL when it may. */
const char *trigger_unavailable(const struct trigger *trigger, const struct model *model);
/* The same, for what may yet change: that the events which it needs have not come. */
const char *trigger_unseen(const struct trigger_state *watch, size_t index,
                           const struct model *model);
/* Whether the capture is too young for that to be worth a word: a counter gives its first mean only
 * with its second reading. */
bool trigger_awaits_first_reading(const struct trigger *trigger, const struct model *model);
void triggers_free(struct trigger_state *watch);
