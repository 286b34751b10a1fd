#include "decode/lane.h"

/* How much of `total` falls in the first `elapsed_ns` of the span, spread evenly. */
static int64_t share_before(int64_t total, int64_t elapsed_ns, int64_t span_ns)
{
    if (elapsed_ns >= span_ns)
        return total;
    if (total == span_ns)
        return elapsed_ns;
    return (int64_t)((double)total * ((double)elapsed_ns / (double)span_ns));
}

struct event lane_sample_part(const struct event *sample, int64_t from_ns, int64_t to_ns)
{
    int64_t span_ns = sample->sample.span_ns, idle_ns = sample->sample.idle_ns;
    int64_t periods = sample->sample.periods;
    int64_t first_ns = CLAMP(from_ns - sample->time_ns, 0, span_ns);
    int64_t last_ns = CLAMP(to_ns - sample->time_ns, first_ns, span_ns);

    struct event part = *sample;
    part.time_ns += first_ns;
    part.sample.span_ns = last_ns - first_ns;
    part.sample.idle_ns =
        share_before(idle_ns, last_ns, span_ns) - share_before(idle_ns, first_ns, span_ns);
    part.sample.periods = (uint32_t)(share_before(periods, last_ns, span_ns) -
                                     share_before(periods, first_ns, span_ns));
    return part;
}
