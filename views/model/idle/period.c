#include "views/model/idle/period.h"

#include "decode/schema.h"

/* The search for an idle period runs on the loop, so it gives up after this many periods. */
enum { SEARCH_LIMIT = 256 };

struct sighting {
    const struct segment *segment;
    const struct track *track;
};

static bool sight(struct model *model, size_t node, unsigned cpu, struct sighting *sighting)
{
    const struct tracks *tracks = model_tracks(model, &model->history.levels[0].items[node]);
    sighting->track = tracks ? tracks_find(tracks, cpu) : NULL;
    sighting->segment = tracks ? &tracks->segment : NULL;
    return sighting->track != NULL;
}

static bool sight_at(struct model *model, int64_t time_ns, unsigned cpu, size_t *node,
                     struct sighting *sighting)
{
    const struct node_list *chunks = &model->history.levels[0];
    *node = history_node_after(chunks, time_ns);
    if (*node == chunks->count && chunks->count > 0 &&
        chunks->items[*node - 1].span.to_ns == time_ns)
        --*node;
    return *node < chunks->count && chunks->items[*node].span.from_ns <= time_ns &&
           sight(model, *node, cpu, sighting);
}

/* A chunk opens with the start of its open period, so the last one that a period reaches can be
 * found by halving. Most end in the very next, so that is tried first, with doubling strides. */
static void find_end(struct model *model, unsigned cpu, size_t node, struct period *period)
{
    struct sighting later;
    for (size_t beyond = model->history.levels[0].count, stride = 1; node + 1 < beyond;
         stride *= 2) {
        stride = MIN(stride, (beyond - node) / 2);
        size_t middle = node + stride;
        if (!sight(model, middle, cpu, &later) ||
            later.track->steps.items[0].time_ns > period->span.from_ns ||
            later.track->steps.items[0].activity != period->activity) {
            beyond = middle;
            continue;
        }
        node = middle;
        bool ends_here = later.track->steps.count > 1;
        period->span.to_ns =
            ends_here ? later.track->steps.items[1].time_ns : later.segment->span.to_ns;
        period->end_seen = ends_here && later.track->steps.items[1].seen;
        if (ends_here)
            return;
    }
}

static void keep_event(struct period *period, const struct event *event)
{
    if (kind_is(event->kind, KIND_ABOUT_IDLE) && period->event_count < PERIOD_EVENT_LIMIT)
        period->events[period->event_count++] = *event;
}

/* Whether an event tells of the period that has just ended, and not of the next one. */
static bool is_aftermath(const struct event *event)
{
    return event->kind == EVENT_EXIT_LATENCY ||
           (event->kind == EVENT_COORDINATED_IDLE && !event->coordinated.entering) ||
           ((event->kind == EVENT_DEEP_IDLE || event->kind == EVENT_DEEP_IDLE_FIELD) &&
            !event->deep_idle.entering);
}

/* Takes the events from the exit before the period up to its own exit. */
static void gather_start(const struct segment_lane *lane, struct period *period)
{
    struct lane_state state = lane->opening;
    bool entered = false;
    ARRAY_EACH (event, &lane->events) {
        if (event->kind == EVENT_IDLE_EXIT && event->time_ns > period->span.from_ns)
            break;
        if (event->kind == EVENT_IDLE_EXIT)
            period->event_count = 0;
        else if (!is_aftermath(event) && event->time_ns <= period->span.to_ns)
            keep_event(period, event);
        if (!entered && event->time_ns <= period->span.from_ns)
            lane_apply(&state, event);
        entered = event->time_ns > period->span.from_ns;
    }
    period->target = state.target;
}

static void gather_end(const struct segment_lane *lane, struct period *period)
{
    bool exited = false;
    for (size_t i = ARRAY_POSITION(&lane->events, period->span.from_ns + 1); i < lane->events.count;
         i++) {
        const struct event *event = &lane->events.items[i];
        if (exited && event->kind == EVENT_IDLE_ENTER)
            break;
        if (is_aftermath(event) || (!exited && event->kind == EVENT_IDLE_EXIT))
            keep_event(period, event);
        exited |= event->kind == EVENT_IDLE_EXIT;
    }
}

static void gather_failures(const struct segment_lane *lane, struct period *period)
{
    ARRAY_EACH (event, &lane->events)
        if (event->kind == EVENT_IDLE_EXIT && event->idle_exit.failed &&
            event->time_ns >= period->span.from_ns && event->time_ns <= period->span.to_ns)
            keep_event(period, event);
}

bool period_at(struct model *model, unsigned cpu, int64_t time_ns, struct period *period)
{
    struct sighting here;
    size_t node;
    if (!sight_at(model, time_ns, cpu, &node, &here))
        return false;
    size_t next = MAX(ARRAY_POSITION(&here.track->steps, time_ns + 1), 1);
    const struct step *step = &here.track->steps.items[next - 1];
    bool ends_here = next < here.track->steps.count;
    *period = (struct period){
        .span = {step->time_ns, ends_here ? step[1].time_ns : here.segment->span.to_ns},
        .activity = step->activity,
        .start_seen = step->seen,
        .end_seen = ends_here && step[1].seen,
        .target = STATE_NONE,
    };
    if (cpu < CPU_LIMIT && period->activity == ACTIVITY_BUSY)
        gather_failures(segment_find(here.segment, cpu), period);
    if (!ends_here)
        find_end(model, cpu, node, period);
    if (cpu >= CPU_LIMIT || !is_idle(period->activity))
        return true;
    if (period->start_seen && sight_at(model, period->span.from_ns, cpu, &node, &here))
        gather_start(segment_find(here.segment, cpu), period);
    if (period->end_seen && sight_at(model, period->span.to_ns, cpu, &node, &here))
        gather_end(segment_find(here.segment, cpu), period);
    return true;
}

bool period_next_idle(struct model *model, unsigned cpu, int64_t time_ns, bool forward,
                      struct period *period)
{
    if (!period_at(model, cpu, time_ns, period))
        return false;
    for (int tries = 0; tries < SEARCH_LIMIT; tries++) {
        struct span left = period->span;
        if (!period_at(model, cpu, forward ? left.to_ns : left.from_ns - 1, period) ||
            (period->span.from_ns == left.from_ns && period->span.to_ns == left.to_ns))
            return false;
        if (is_idle(period->activity))
            return true;
    }
    return false;
}

const struct event *period_event(const struct period *period, enum event_kind kind)
{
    for (size_t i = 0; i < period->event_count; i++)
        if (period->events[i].kind == kind)
            return &period->events[i];
    return NULL;
}
