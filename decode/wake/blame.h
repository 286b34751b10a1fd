/* Who or what is to blame for a wake-up, or for a thread's being made ready. */
#pragma once

#include "decode/event.h"

struct blame {
    uint8_t cause;
    uint32_t tid, routine, timer_period_us;
};

static inline struct blame blame_for_interrupt(const struct event *event, uint32_t routine)
{
    static const uint8_t causes[ROUTINE_KIND_COUNT] = {[ROUTINE_DPC] = CAUSE_DPC,
                                                       [ROUTINE_ISR] = CAUSE_INTERRUPT,
                                                       [ROUTINE_IPI] = CAUSE_IPI,
                                                       [ROUTINE_IRQ] = CAUSE_INTERRUPT,
                                                       [ROUTINE_SOFTIRQ] = CAUSE_INTERRUPT};
    if (event->interrupt.role == ROLE_CLOCK)
        return (struct blame){.cause = CAUSE_TICK};
    bool is_timer = event->interrupt.role == ROLE_TIMER;
    return (struct blame){.cause = is_timer ? CAUSE_TIMER : causes[event->interrupt.kind],
                          .routine = routine};
}
