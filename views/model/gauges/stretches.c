#include "views/model/gauges/stretches.h"

#include "decode/hwp/measure.h"
#include "decode/running/spread.h"
#include "decode/schema.h"

/* Each change of a lane's state ends a stretch of every series. A sound chunk has few series or few
 * changes, and stays far below this. A damaged one could take the square of its size in time. */
enum { RELEASES_PER_EVENT_LIMIT = 64 };

/* A damaged mean could claim any weight, and overflow its integral. */
#define WEIGHT_LIMIT_NS (86400 * NS_PER_S)

struct held {
    int64_t series;
    int64_t since_ns;
    uint32_t steps; /* or GAUGE_UNKNOWN */
};

struct reader_state {
    struct span chunk, span;
    int64_t earliest_ns;
    struct gauge_sink sink;
    bool is_offline, has_interrupts, has_silence;
    ARRAY(struct held) held;        /* by series */
    size_t hints[GAUGE_SLOT_COUNT]; /* places in that; each is checked */
    size_t releases_left;           /* for changes of state */
    bool restrains[MEASURE_COUNT];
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
    bool *has_zero = gauge == GAUGE_SILENCE ? &state->has_silence : &state->has_interrupts;
    if (!*has_zero)
        give(state, (struct gauge_stretch){state->span, gauge, 0, false, 1});
    *has_zero = true;
    give(state, (struct gauge_stretch){{end_ns - length_ns, end_ns}, gauge, GAUGE_WHOLE, true, 1});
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
                                       false, 1});
    if (event->utility.delivered_percent)
        give(state,
             (struct gauge_stretch){
                 span, GAUGE_UTILITY,
                 (uint32_t)(busy_share * (event->utility.delivered_percent - 1) + 0.5), false, 1});
}

/* Ends the stretch, and begins another of the same value. */
static inline void release(const struct reader_state *state, struct held *held, int64_t time_ns)
{
    if (held->steps != GAUGE_UNKNOWN && !state->is_offline)
        give(state, (struct gauge_stretch){
                        {held->since_ns, time_ns}, (uint32_t)held->series, held->steps, false, 1});
    held->since_ns = time_ns;
}

static void release_all(const struct reader_state *state, int64_t time_ns)
{
    ARRAY_EACH (held, &state->held)
        release(state, held, time_ns);
}

static __attribute__((cold, noinline)) size_t find_or_add(struct reader_state *state,
                                                          uint32_t series)
{
    size_t at = ARRAY_POSITION(&state->held, series);
    if (at == state->held.count || state->held.items[at].series != series)
        *ARRAY_INSERT(&state->held, at) = (struct held){series, 0, GAUGE_UNKNOWN};
    return at;
}

static inline void hold(struct reader_state *state, uint32_t series, int64_t time_ns,
                        uint32_t steps)
{
    size_t *hint = &state->hints[gauge_slot(series)];
    if (*hint >= state->held.count || state->held.items[*hint].series != series)
        *hint = find_or_add(state, series);
    struct held *held = &state->held.items[*hint];
    steps = gauge_is_known(steps) ? steps : GAUGE_UNKNOWN;
    if (held->steps == steps)
        return;
    release(state, held, time_ns);
    held->steps = steps;
}

static uint32_t less_one(uint32_t plus_one)
{
    return plus_one ? plus_one - 1 : GAUGE_UNKNOWN;
}

static void hold_request(struct reader_state *state, const struct event *event)
{
    const struct hwp_request *request = &event->request;
    hold(state, GAUGE_MIN, event->time_ns, less_one(request->min_percent));
    hold(state, GAUGE_MAX, event->time_ns, less_one(request->max_percent));
    hold(state, GAUGE_DESIRED, event->time_ns,
         request->flags & HWP_AUTONOMOUS ? GAUGE_UNKNOWN : less_one(request->desired_percent));
    hold(state, GAUGE_EPP, event->time_ns, less_one(request->epp_percent));
    hold(state, GAUGE_WINDOW, event->time_ns,
         request->window_us > 1 ? less_one(request->window_us) : GAUGE_UNKNOWN);
}

static bool is_restrained_by(const struct reader_state *state, enum measure_use use)
{
    for (unsigned measure = 0; measure < MEASURE_COUNT; measure++)
        if (state->restrains[measure] && measure_row(measure)->use == use)
            return true;
    return false;
}

static void hold_measure(struct reader_state *state, const struct event *event)
{
    const struct measure_row *row = measure_row(event->measure.measure);
    uint32_t value = event->measure.value;
    if (row->use == USE_AS_GAUGE) {
        hold(state, row->gauge, event->time_ns, value == MEASURE_WITHDRAWN ? GAUGE_UNKNOWN : value);
    } else if (row->use == USE_AS_PARKING || row->use == USE_AS_CAP) {
        state->restrains[event->measure.measure] = measure_restrains(event->measure.measure, value);
        hold(state, row->gauge, event->time_ns, is_restrained_by(state, row->use) ? 100 : 0);
    }
}

static void hold_sample(struct reader_state *state, const struct event *event)
{
    struct gauge_place place = gauge_place_of_event(event);
    if (gauge_row_at(place))
        hold(state, place.series, event->time_ns, event->gauge.steps);
}

static void give_mean(const struct reader_state *state, const struct event *event)
{
    struct gauge_place place = gauge_place_of_event(event);
    struct span span = spread_span(event, event->gauge.span_ns, state->chunk);
    double weight =
        (double)MIN(event->gauge.weight_ns, WEIGHT_LIMIT_NS) / (double)span_length_ns(span);
    if (gauge_row_at(place) && gauge_is_known(event->gauge.steps) && weight > 0 &&
        !state->is_offline)
        give(state, (struct gauge_stretch){span, place.series, event->gauge.steps, false, weight});
}

/* What is in force stays so, but no time offline counts towards it. Once the releases are used
 * up, the lane stays offline, so that its gauges are unknown for the rest of the chunk. */
static void set_offline(struct reader_state *state, bool is_offline, int64_t time_ns)
{
    if (state->releases_left == 0)
        return;
    release_all(state, time_ns);
    state->releases_left -= MIN(state->held.count, state->releases_left);
    state->is_offline = is_offline || state->releases_left == 0;
}

static void read_rare_event(struct reader_state *state, const struct event *event)
{
    if (event->kind == EVENT_CPU_STATE)
        set_offline(state, event->cpu_state.activity == ACTIVITY_OFFLINE, event->time_ns);
    else if (event->kind == EVENT_SILENCE)
        give_silence(state, event);
    else if (event->kind == EVENT_UTILITY)
        give_utility(state, event);
    else if (event->kind == EVENT_HWP_REQUEST)
        hold_request(state, event);
    else if (event->kind == EVENT_MEASURE)
        hold_measure(state, event);
    else if (event->kind == EVENT_GAUGE)
        hold_sample(state, event);
    else if (event->kind == EVENT_GAUGE_MEAN)
        give_mean(state, event);
}

void gauges_read(const struct track *track, struct span chunk, struct span span,
                 int64_t earliest_ns, struct gauge_sink sink)
{
    struct reader_state state = {
        .chunk = chunk, .span = span, .earliest_ns = earliest_ns, .sink = sink};
    const struct event_list events = *track->events;
    state.releases_left = RELEASES_PER_EVENT_LIMIT * events.count;
    state.is_offline = track->steps.items[0].activity == ACTIVITY_OFFLINE;
    ARRAY_EACH (event, &events) {
        if (event->kind == EVENT_INTERRUPT) {
            if (holds_cpu(event->interrupt.routine & ID_KIND_MASK))
                give_extra(&state, GAUGE_INTERRUPTS, event->time_ns, event->interrupt.length_ns);
        } else if (event->kind == EVENT_IDLE_ENTER || event->kind == EVENT_IDLE_EXIT) {
            if (state.is_offline)
                set_offline(&state, false, event->time_ns);
        } else {
            read_rare_event(&state, event);
        }
    }
    release_all(&state, span.to_ns);
    ARRAY_FREE(&state.held);
}
