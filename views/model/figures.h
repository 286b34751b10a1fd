/* What the events of some span add up to. Every figure is a tally, and tallies of neighbouring
 * spans add, so a summary of a chunk and a report of a day are the same thing. */
#pragma once

#include "decode/recording/segment.h"
#include "views/model/crowds.h"

/* Stored in summaries by number, which is also their order in a lane. */
enum tally_kind {
    TALLY_TIME = 0,            /* by activity: sum */
    TALLY_PERIODS = 1,         /* by activity << 8 | bucket: count, sum and max of their lengths */
    TALLY_COUNTED_PERIODS = 2, /* by activity, from polled counters */
    TALLY_FAILED = 3,
    TALLY_EXPECTED = 4, /* the lengths that the OS predicted, where it predicted an end */
    TALLY_WAKE_REASON = 5,
    TALLY_CLOCK_OWNER = 6,
    TALLY_TARGET = 7,     /* by new target state */
    TALLY_SELECTION = 8,  /* by selected state */
    TALLY_VETO = 9,       /* by reason */
    TALLY_DEEP_IDLE = 10, /* 1 entries, 0 exits */
    /* These lie on the platform's lane, by its state. */
    TALLY_COORDINATED = 11,
    TALLY_EXIT_LATENCY = 12,
    TALLY_RETURN_LATENCY = 13,
    TALLY_INTERRUPT = 14, /* by routine: their lengths */
    TALLY_SILENCE = 15,
    TALLY_GAUGE = 16, /* by series: the microseconds that it was known, its integral, its peak */
    TALLY_REQUEST_CHANGE = 17,
    TALLY_UTILITY = 18,             /* by enum utility_part: sums */
    TALLY_SAMPLED_CONCURRENCY = 19, /* by busy cores: ticks, on a park node's first CPU */
    TALLY_CONCURRENCY = 20,         /* by busy CPUs: time, on CPU_ALL */
    TALLY_WAKER =
        21, /* by waker << WAKER_BUCKET_BITS | bucket; periods without a waker are left out */
    TALLY_TIMER_PERIOD = 22,  /* the sum of timers' periods: only older summaries have it */
    TALLY_DISABLED = 23,      /* by the set of disabled states: time */
    TALLY_LATENCY_LIMIT = 24, /* by its microseconds << 1 | whether it is the CPU's own: time */
    TALLY_WATCHED = 25,       /* the time for which it is known who ran: sum */
    TALLY_THREAD = 26,        /* by a thread's number: its wake-ups, and its CPU time as the sum */
    TALLY_STACK = 27,         /* by a thread stack's id: its count, and its samples as the sum */
    TALLY_TIMER_BIN = 28,     /* by timer_bins_id: the times between timers, in microseconds */
};

enum utility_part {
    UTILITY_BUSY = 0,
    UTILITY_WHOLE = 1,
    UTILITY_WEIGHED_BUSY = 2,
    UTILITY_TIMED_WHOLE = 3,
    UTILITY_TIMED_WEIGHED_BUSY = 4
};

/* A lane has room for this many different tallies; further ids are counted under TALLY_OTHERS.
 * Wakers make room first: the lightest of them become their cause's ID_SERIAL_OTHERS. Crowds
 * have their own budgets. */
enum {
    TALLY_LIMIT = 4096,
    WAKER_TALLY_BUDGET = 32768,
    LEAST_WAKER_LIMIT = 64,
    WAKER_BUCKET_BITS = 6,
    HINT_BITS = 7,
};
#define TALLY_OTHERS UINT32_MAX

struct lane_tallies {
    int64_t cpu;
    struct tally_list tallies; /* all but the crowds */
    struct tally_list crowds[CROWD_COUNT];
    size_t waker_limit;             /* its share of WAKER_TALLY_BUDGET */
    uint16_t hints[1 << HINT_BITS]; /* where recent keys were found, by a hash; each is checked */
};

struct figures {
    struct span span;
    ARRAY(struct lane_tallies) lanes; /* by id */
    size_t crowd_sizes[CROWD_COUNT];
    bool is_outline; /* it goes without wakers and crowds, which cost the most to add up */
};

/* Some of a lane's tallies, by key. */
struct tally_range {
    const struct tally *items;
    size_t count;
};

static inline int64_t tally_key(enum tally_kind kind, uint32_t id)
{
    return (int64_t)kind << 32 | id;
}

static inline bool is_of_crowd(int64_t kind)
{
    return kind >= TALLY_THREAD && kind < TALLY_THREAD + CROWD_COUNT;
}

static inline uint16_t *tally_hint(struct lane_tallies *lane, int64_t key)
{
    return &lane->hints[(uint64_t)key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - HINT_BITS)];
}

/* Whether it counts what the OS chose, or failed to do, on the way into or out of idle. */
bool figures_is_idle_choice(const struct tally *tally);

/* Finds or makes the lane. Its address holds until another is made. */
struct lane_tallies *figures_lane(struct figures *figures, unsigned cpu);
/* For one that is of no crowd. It drops one of an activity or a gauge that this version does not
 * know on that lane. */
void figures_add_tally(struct lane_tallies *lane, struct tally tally);
/* For any number of any kinds, in any order. It leaves the list empty. */
void figures_add_list(struct figures *figures, unsigned cpu, struct tally_list *tallies);

void figures_add(struct figures *figures, const struct figures *more);
/* Empties the tallies, to be used again. */
void figures_clear(struct figures *figures);
void figures_free(struct figures *figures);

/* Without the crowds. */
struct tally_range figures_of_lane(const struct figures *figures, unsigned cpu);
struct tally_range figures_range(const struct figures *figures, unsigned cpu, enum tally_kind kind);
/* The sum over all ids. */
struct tally figures_total(const struct figures *figures, unsigned cpu, enum tally_kind kind);
/* All zero when there is none. */
struct tally figures_get(const struct figures *figures, unsigned cpu, enum tally_kind kind,
                         uint32_t id);
