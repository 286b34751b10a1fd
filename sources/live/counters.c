/* The fallback without rights: shares over time from the OS's running totals. */
#include "sources/live/collector.h"

/* The idle total moves in clock ticks, so it differs from the states' by this for no reason. */
#define TICK_NOISE_NS (20 * NS_PER_MS)

/* Less is the two clocks' own disagreement. */
#define SHORTEST_SLEEP_NS NS_PER_S

struct state_counters {
    struct state_counter states[STATE_LIMIT];
    size_t count;
};

struct counters {
    struct collector_context *context;
    ARRAY(struct state_counters) cpus; /* by CPU id, as last read */
    uint8_t uncounted_state;           /* of idle time that no state's counter accounts for */
    int64_t slept_ns;
};

/* Reads the CPU's state counters, and returns by how much they moved. */
static struct state_counters advance(struct counters *counters, unsigned cpu)
{
    while (counters->cpus.count <= cpu)
        *ARRAY_PUSH(&counters->cpus) = (struct state_counters){0};
    struct state_counters *kept = &counters->cpus.items[cpu], old = *kept;
    kept->count = os_read_state_counters(counters->context->machine, cpu, kept->states);

    struct state_counters moved = {.count = old.count == kept->count ? kept->count : 0};
    for (size_t i = 0; i < moved.count; i++) {
        if (kept->states[i].time_ns < old.states[i].time_ns ||
            kept->states[i].periods < old.states[i].periods)
            return (struct state_counters){0}; /* they start again when a CPU comes back */
        moved.states[i].time_ns = kept->states[i].time_ns - old.states[i].time_ns;
        moved.states[i].periods = kept->states[i].periods - old.states[i].periods;
    }
    return moved;
}

/* A state's counter moves only when a period ends, so a long sleep would read as 0% and then as
 * over 100%. The idle total has no such fault: it sets the amount, and the states only split it. */
static void put_samples(struct event sample, int64_t idle_ns, const struct state_counters *moved,
                        struct batch *out)
{
    int64_t closed_ns = 0, left_ns = idle_ns;
    for (size_t i = 0; i < moved->count; i++)
        closed_ns += moved->states[i].time_ns;
    bool one_is_open = closed_ns == 0 || idle_ns - closed_ns > TICK_NOISE_NS;
    double scale = one_is_open ? 1 : (double)idle_ns / (double)closed_ns;

    uint8_t uncounted_state = sample.sample.state;
    sample.sample.counted = moved->count > 0;
    size_t longest = out->events.count;
    for (size_t i = 0; i < moved->count; i++) {
        sample.sample.state = (uint8_t)i;
        sample.sample.periods = (uint32_t)MIN(moved->states[i].periods, UINT32_MAX);
        sample.sample.idle_ns =
            MIN(left_ns, (int64_t)to_count((double)moved->states[i].time_ns * scale));
        left_ns -= sample.sample.idle_ns;
        *ARRAY_PUSH(&out->events) = sample;
        if (sample.sample.idle_ns > out->events.items[longest].sample.idle_ns)
            longest = out->events.count - 1;
    }
    if (one_is_open) {
        sample.sample.state = uncounted_state;
        sample.sample.periods = 0;
        sample.sample.idle_ns = left_ns;
        *ARRAY_PUSH(&out->events) = sample;
    } else {
        out->events.items[longest].sample.idle_ns += left_ns; /* rounding's few nanoseconds */
    }
}

/* Returns its length. Nothing says when within the refresh it began, so it is put at the end. */
static int64_t put_suspension(struct counters *counters, struct batch *out)
{
    const struct collector_context *context = counters->context;
    int64_t known_ns = counters->slept_ns, end_ns = context->after.time_ns;
    counters->slept_ns = os_slept_ns();
    int64_t length_ns = MIN(counters->slept_ns - known_ns, end_ns - context->before.time_ns);
    if (length_ns < SHORTEST_SLEEP_NS)
        return 0;
    event_add(&out->events, EVENT_SUSPEND, CPU_ALL, end_ns - length_ns);
    event_add(&out->events, EVENT_RESUME, CPU_ALL, end_ns);
    return length_ns;
}

static void counters_poll(void *self, struct batch *out)
{
    struct counters *counters = self;
    struct collector_context *context = counters->context;
    if (!context->refreshed)
        return;
    int64_t span_ns =
        context->after.time_ns - context->before.time_ns - put_suspension(counters, out);
    ARRAY_EACH (now, &context->after) {
        const struct cpu_time *then = cpu_time_of(&context->before, (unsigned)now->cpu);
        struct state_counters moved = advance(counters, (unsigned)now->cpu);
        if (!then || span_ns <= 0)
            continue;
        struct event sample =
            event_make(EVENT_IDLE_SAMPLE, (unsigned)now->cpu, context->before.time_ns);
        sample.sample.span_ns = span_ns;
        sample.sample.state = counters->uncounted_state;
        put_samples(sample, CLAMP(now->idle_ns - then->idle_ns, 0, span_ns), &moved, out);
        context->records++;
    }
}

static void *counters_open(struct collector_context *context, struct fault *fault)
{
    (void)fault;
    struct counters *counters = array_allocate(1, sizeof *counters);
    counters->context = context;
    counters->uncounted_state = os_has_one_idle_state(context->machine) ? 0 : STATE_NONE;
    ARRAY_EACH (cpu, &context->after)
        advance(counters, (unsigned)cpu->cpu);
    counters->slept_ns = os_slept_ns();
    context->basis = BASIS_COUNTERS;
    context->origin_hrtime_ns = uv_hrtime();
    return counters;
}

static void counters_close(void *self)
{
    struct counters *counters = self;
    ARRAY_FREE(&counters->cpus);
    free(counters);
}

const struct collector counters_collector = {
    .name = "counters",
    .description = "idle shares from the system's running totals",
    .open = counters_open,
    .poll = counters_poll,
    .close = counters_close,
};
