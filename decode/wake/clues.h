/* What one CPU has logged around one idle exit, and which of that is to blame for it. */
#pragma once

#include "decode/wake/blame.h"

struct clues {
    int64_t newest_ns;
    int64_t stored_ns; /* of a store that woke it in place of an IPI, or zero */
    struct blame first_interrupt, timer, deferred, ipi;
};

/* For an interrupt whose start is not logged, or that would be near most wake-ups. */
static inline void clues_add_weak_interrupt(struct clues *clues, struct blame blame)
{
    if (clues->first_interrupt.cause == CAUSE_UNKNOWN)
        clues->first_interrupt = blame;
}

/* A store that woke the CPU may be logged after an interrupt that had woken it already. */
static inline void clues_add_interrupt(struct clues *clues, int64_t start_ns, struct blame blame)
{
    if (clues->first_interrupt.cause != CAUSE_UNKNOWN && start_ns >= clues->stored_ns)
        return;
    clues->first_interrupt = blame;
    clues->stored_ns = 0;
}

/* A call or a readying gives the reason for a wake-up, but is not what did it. */
static inline bool clues_lack_waking(const struct clues *clues)
{
    return clues->first_interrupt.cause == CAUSE_UNKNOWN && clues->timer.cause == CAUSE_UNKNOWN;
}

static inline void clues_add_store(struct clues *clues, int64_t time_ns)
{
    if (!clues_lack_waking(clues))
        return;
    clues->first_interrupt.cause = CAUSE_IPI;
    clues->stored_ns = time_ns;
}

/* The first interrupt woke the CPU. The clock's is the timer's doing, if one expired. */
static inline struct blame blame_by_clues(const struct clues *clues, uint32_t next_tid)
{
    struct blame first = clues->first_interrupt;
    if (first.cause == CAUSE_IPI)
        return clues->ipi.cause ? clues->ipi : first;
    if (first.cause == CAUSE_INTERRUPT)
        return first;
    if (clues->timer.cause)
        return clues->timer;
    if (first.cause || clues->deferred.cause)
        return first.cause ? first : clues->deferred;
    return clues->ipi.cause ? clues->ipi : (struct blame){.tid = next_tid};
}
