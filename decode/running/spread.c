#include "decode/running/spread.h"

static uint64_t amount_before(uint64_t amount, struct span span, int64_t time_ns)
{
    if (time_ns <= span.from_ns || time_ns >= span.to_ns)
        return time_ns <= span.from_ns ? 0 : amount;
    double share = (double)(time_ns - span.from_ns) / (double)span_length_ns(span);
    return MIN(to_count((double)amount * share + 0.5), amount);
}

struct span spread_span(const struct event *event, int64_t span_ns, struct span chunk)
{
    int64_t to_ns =
        CLAMP(event->time_ns + 1, chunk.from_ns + 1, MAX(chunk.to_ns, chunk.from_ns + 1));
    return (struct span){MAX(to_ns - MAX(span_ns, 1), chunk.from_ns), to_ns};
}

uint64_t spread_amount(uint64_t amount, const struct event *event, int64_t span_ns,
                       struct span chunk, struct span window)
{
    if (span_contains(window, chunk))
        return amount;
    struct span span = spread_span(event, span_ns, chunk);
    return amount_before(amount, span, window.to_ns) - amount_before(amount, span, window.from_ns);
}

static int64_t span_ns_of(const struct event *event)
{
    return event->kind == EVENT_STACK_COUNT  ? event->stack_count.span_ns
           : event->kind == EVENT_GAUGE_MEAN ? event->gauge.span_ns
                                             : event->usage.span_ns;
}

bool spread_trim(struct event *event, struct span chunk, struct span window)
{
    const struct event whole = *event;
    int64_t span_ns = span_ns_of(&whole);
    struct span span = spread_span(&whole, span_ns, chunk), part = span_overlap(span, window);
    if (span_contains(window, chunk) || span_contains(window, span))
        return true;
    if (span_length_ns(part) == 0)
        return false;

#define PART_OF(amount) spread_amount((uint64_t)(amount), &whole, span_ns, chunk, window)
    event->time_ns = part.to_ns - 1;
    if (whole.kind == EVENT_GAUGE_MEAN) {
        event->gauge.span_ns = span_length_ns(part);
        event->gauge.weight_ns = (int64_t)PART_OF(whole.gauge.weight_ns);
    } else if (whole.kind == EVENT_STACK_COUNT) {
        event->stack_count.span_ns = span_length_ns(part);
        event->stack_count.count = (uint32_t)PART_OF(whole.stack_count.count);
        event->stack_count.samples = (uint32_t)PART_OF(whole.stack_count.samples);
    } else { /* thread zero's span is the time that was watched */
        event->usage.span_ns =
            whole.usage.thread ? span_length_ns(part) : (int64_t)PART_OF(span_ns);
        event->usage.cpu_ns = (int64_t)PART_OF(whole.usage.cpu_ns);
        event->usage.wakeups = (uint32_t)PART_OF(whole.usage.wakeups);
    }
#undef PART_OF
    return true;
}
