/* Who or what made each thread ready to run. An interrupt or a timer may be logged after the
 * readying that it did, so the blame for one stays open for a while. */
#pragma once

#include "decode/wake/blame.h"
#include "decode/wake/waker_table.h"

enum { READYING_COUNT = 16 * 1024, OPEN_READYING_LIMIT = 16 };

struct readying {
    uint64_t number;
    int64_t time_ns, timer_ns; /* the latter of the timer that is blamed */
    uint32_t tid;
    uint16_t cpu;
    struct blame blame;
};

/* Zero it, and set `wakers`. Free `newest`. */
struct readyings {
    struct waker_table *wakers;
    struct readying *newest; /* READYING_COUNT of them, by number */
    uint64_t last_number;
    int64_t last_gap_ns; /* of a loss or a suspension, across which no timer's period is known */
};

/* One CPU's readyings that an interrupt may yet turn out to have made, and what it is handling. */
struct open_readyings {
    uint64_t numbers[OPEN_READYING_LIMIT];
    size_t count;
    int64_t timer_ns;    /* of the expiry that is being handled, or zero */
    int64_t irq_work_ns; /* of its start, or zero */
    uint32_t irq_work_routine;
};

/* NULL once newer ones have taken its place. */
static inline struct readying *readying_find(const struct readyings *readyings, uint64_t number)
{
    struct readying *readying = number ? &readyings->newest[number % READYING_COUNT] : NULL;
    return readying && readying->number == number ? readying : NULL;
}

/* Takes an EVENT_READY. `running_tid` did it, unless the event says otherwise. May return NULL. */
const struct readying *readyings_add(struct readyings *readyings, struct open_readyings *open,
                                     const struct event *event, uint32_t running_tid);
void readyings_add_timer(struct readyings *readyings, struct open_readyings *open, int64_t time_ns);
/* What was readied while an interrupt ran is its doing, unless a timer within it did that. */
void readyings_end_interrupt(struct readyings *readyings, struct open_readyings *open,
                             int64_t start_ns, struct blame blame);
