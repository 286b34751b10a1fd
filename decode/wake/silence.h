/* Watches for a CPU that was sent an IPI and then logs nothing, and tells it as EVENT_SILENCE. */
#pragma once

#include "decode/event.h"

/* Set `out`, and zero the rest. */
struct silence_watch {
    struct event_sink out;
    int64_t next_check_ns;
    ARRAY(struct awaited_cpu {
        int64_t asked_ns; /* of the first IPI that it has not answered, or zero */
        bool is_silent;   /* and that has been told */
    }) cpus;              /* by id */
};

/* Call it once events have reached `next_check_ns`. */
void silence_check(struct silence_watch *watch, int64_t now_ns);
/* For silence_note_answer. */
void silence_tell(struct silence_watch *watch, unsigned cpu, int64_t now_ns, bool is_over);
void silence_free(struct silence_watch *watch);

/* The next id, from zero. */
static inline void silence_add_cpu(struct silence_watch *watch)
{
    *ARRAY_PUSH(&watch->cpus) = (struct awaited_cpu){0};
}

/* The CPU was sent an IPI, and is bound to log something for it. */
static inline void silence_expect_answer(struct silence_watch *watch, unsigned cpu, int64_t time_ns)
{
    if (!watch->cpus.items[cpu].asked_ns)
        watch->cpus.items[cpu].asked_ns = time_ns;
}

/* Whatever a CPU logs is an answer. */
static inline void silence_note_answer(struct silence_watch *watch, unsigned cpu, int64_t time_ns)
{
    if (watch->cpus.items[cpu].is_silent)
        silence_tell(watch, cpu, time_ns, true);
    watch->cpus.items[cpu].asked_ns = 0;
}
