#include "decode/wake/silence.h"

/* Even a stalled virtual CPU answers an IPI well within this. */
#define SILENCE_NS NS_PER_S

void silence_tell(struct silence_watch *watch, unsigned cpu, int64_t now_ns, bool is_over)
{
    struct event silence = event_make(EVENT_SILENCE, cpu, now_ns);
    silence.silence.length_ns = now_ns - watch->cpus.items[cpu].asked_ns;
    silence.silence.is_over = is_over;
    watch->cpus.items[cpu].is_silent = !is_over;
    watch->out.take(watch->out.context, &silence);
}

/* It runs on other CPUs' events, so a machine that is suspended as a whole raises no alarm. */
void silence_check(struct silence_watch *watch, int64_t now_ns)
{
    bool others_ran = now_ns < watch->next_check_ns + SILENCE_NS;
    watch->next_check_ns = round_down(now_ns, SILENCE_CHECK_NS) + SILENCE_CHECK_NS;
    for (unsigned cpu = 0; others_ran && cpu < watch->cpus.count; cpu++) {
        int64_t asked_ns = watch->cpus.items[cpu].asked_ns;
        if (asked_ns && now_ns - asked_ns >= SILENCE_NS)
            silence_tell(watch, cpu, now_ns, false);
    }
}

void silence_free(struct silence_watch *watch)
{
    ARRAY_FREE(&watch->cpus);
}
