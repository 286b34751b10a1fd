#include "views/model/gauges/stretches.h"

#include "decode/schema.h"

/* Above this, a month of one value would overflow its integral. */
enum { VALUE_LIMIT = 4 * 1000 * 1000 };

struct reader_state {
    struct span span;
    int64_t earliest_ns;
    struct gauge_sink sink;
    bool is_offline;
    bool has_extras[GAUGE_COUNT];
    struct gauge_stretch held[GAUGE_COUNT]; /* each stands from its span's start on */
    bool holds[GAUGE_COUNT];
    unsigned restraints; /* a bit for each measure that parks or caps the CPU */
};

static inline void give(const struct reader_state *state, struct gauge_stretch stretch)
{
    stretch.span = span_overlap(stretch.span, (struct span){state->earliest_ns, state->span.to_ns});
    if (span_length_ns(stretch.span) > 0)
        state->sink.take(state->sink.context, &stretch);
}

/* Something that is logged at its end. The rest of the time the gauge reads zero. */
static inline void give_extra(struct reader_state *state, enum gauge gauge, int64_t end_ns,
                              int64_t length_ns)
{
    if (!state->has_extras[gauge])
        give(state, (struct gauge_stretch){state->span, gauge, 0, false});
    state->has_extras[gauge] = true;
    give(state, (struct gauge_stretch){{end_ns - length_ns, end_ns}, gauge, GAUGE_WHOLE, true});
}

static void give_silence(struct reader_state *state, const struct event *event)
{
    int64_t ahead_ns = event->silence.is_over ? 0 : SILENCE_CHECK_NS;
    give_extra(state, GAUGE_SILENCE, event->time_ns + ahead_ns,
               event->silence.length_ns + ahead_ns);
}

static void give_utility(const struct reader_state *state, const struct event *event)
{
    struct span span = {event->time_ns - event->utility.span_us * NS_PER_US, event->time_ns};
    double busy_share = (double)event->utility.busy /
                        MAX((double)event->utility.busy + (double)event->utility.idle, 1);
    give(state, (struct gauge_stretch){span, GAUGE_UTILIZATION, (uint32_t)(100 * busy_share + 0.5),
                                       false});
    if (event->utility.delivered_percent)
        give(state,
             (struct gauge_stretch){
                 span, GAUGE_UTILITY,
                 (uint32_t)(busy_share * (event->utility.delivered_percent - 1) + 0.5), false});
}

static void release(struct reader_state *state, enum gauge gauge, int64_t time_ns)
{
    state->held[gauge].span.to_ns = time_ns;
    if (state->holds[gauge] && !state->is_offline)
        give(state, state->held[gauge]);
    state->holds[gauge] = false;
}

static void hold(struct reader_state *state, enum gauge gauge, int64_t time_ns, uint32_t value)
{
    value = MIN(value, VALUE_LIMIT);
    if (state->holds[gauge] && state->held[gauge].value == value)
        return;
    release(state, gauge, time_ns);
    state->held[gauge] = (struct gauge_stretch){{time_ns, time_ns}, gauge, value, false};
    state->holds[gauge] = true;
}

static void hold_request(struct reader_state *state, const struct event *event)
{
    const struct hwp_request *request = &event->request;
    uint32_t values_plus_one[] = {request->min_percent, request->max_percent,
                                  request->flags & HWP_AUTONOMOUS ? 0 : request->desired_percent,
                                  request->epp_percent,
                                  request->window_us > 1 ? request->window_us : 0};
    for (enum gauge gauge = GAUGE_MIN; gauge <= GAUGE_WINDOW; gauge++) {
        if (values_plus_one[gauge - GAUGE_MIN])
            hold(state, gauge, event->time_ns, values_plus_one[gauge - GAUGE_MIN] - 1);
        else
            release(state, gauge, event->time_ns);
    }
}

static void hold_measure(struct reader_state *state, const struct event *event)
{
    enum { PARKING = 7 << MEASURE_PARKED, CAPS = 7 << MEASURE_FIRMWARE_CAP_PERCENT };
    unsigned measure = event->measure.measure;
    if (measure < MEASURE_PARKED && event->measure.value == MEASURE_WITHDRAWN)
        release(state, GAUGE_DELIVERED + measure, event->time_ns);
    else if (measure < MEASURE_PARKED)
        hold(state, GAUGE_DELIVERED + measure, event->time_ns, event->measure.value);
    if (measure < MEASURE_PARKED || measure > MEASURE_PLATFORM_CAP_PERCENT)
        return;
    bool is_cap = measure >= MEASURE_FIRMWARE_CAP_PERCENT;
    bool restrains = is_cap ? event->measure.value < 100 : event->measure.value != 0;
    state->restraints = (state->restraints & ~(1u << measure)) | (unsigned)restrains << measure;
    hold(state, is_cap ? GAUGE_CAPPED : GAUGE_PARKED, event->time_ns,
         state->restraints & (is_cap ? CAPS : PARKING) ? 100 : 0);
}

/* What is in force stays so, but no time offline counts towards it. */
static void set_offline(struct reader_state *state, bool is_offline, int64_t time_ns)
{
    for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        bool holds = state->holds[gauge];
        release(state, gauge, time_ns);
        state->holds[gauge] = holds;
        state->held[gauge].span.from_ns = time_ns;
    }
    state->is_offline = is_offline;
}

void gauges_read(const struct track *track, struct span span, int64_t earliest_ns,
                 struct gauge_sink sink)
{
    struct reader_state state = {.span = span, .earliest_ns = earliest_ns, .sink = sink};
    const struct event_list events = *track->events;
    state.is_offline = track->steps.items[0].activity == ACTIVITY_OFFLINE;
    ARRAY_EACH (event, &events) {
        if (event->kind == EVENT_CPU_STATE ||
            (state.is_offline && kind_is(event->kind, KIND_SETS_ACTIVITY)))
            set_offline(&state,
                        event->kind == EVENT_CPU_STATE &&
                            event->cpu_state.activity == ACTIVITY_OFFLINE,
                        event->time_ns);
        if (event->kind == EVENT_INTERRUPT && holds_cpu(event->interrupt.routine & ID_KIND_MASK))
            give_extra(&state, GAUGE_INTERRUPTS, event->time_ns, event->interrupt.length_ns);
        else if (event->kind == EVENT_SILENCE)
            give_silence(&state, event);
        else if (event->kind == EVENT_UTILITY)
            give_utility(&state, event);
        else if (event->kind == EVENT_HWP_REQUEST)
            hold_request(&state, event);
        else if (event->kind == EVENT_MEASURE)
            hold_measure(&state, event);
    }
    for (enum gauge gauge = 0; gauge < GAUGE_COUNT; gauge++)
        release(&state, gauge, span.to_ns);
}
