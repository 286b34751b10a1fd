#include "decode/pipeline/suspension.h"

#include "decode/schema.h"

/* A CPU may log for this long while the machine goes down. Later, it must be up again. */
#define GOING_DOWN_NS NS_PER_S
/* The DPCs in which Windows holds the CPUs through a sleep have all ended by then. */
#define COMING_UP_NS (60 * NS_PER_S)

enum { SUSPENSION_LIMIT = 10000 }; /* each costs two events in every lane */

static void put_activity(struct suspension *self, int64_t cpu, uint8_t activity, int64_t time_ns)
{
    struct event event = event_make(EVENT_CPU_STATE, (unsigned)cpu, time_ns);
    event.cpu_state.activity = activity;
    self->out.take(self->out.context, &event, 1);
}

static void tell(struct suspension *self, int64_t time_ns, int64_t hardware_ns)
{
    struct event fact = event_make(FACT_SUSPENSION, 0, 0);
    fact.suspension.at_ns = self->span.from_ns;
    fact.suspension.length_ns = time_ns - self->span.from_ns;
    fact.suspension.hardware_ns = hardware_ns;
    fact_put(self->facts, &fact, NULL);
    self->told_until_ns = time_ns;
}

static void tell_until(struct suspension *self, int64_t time_ns)
{
    if (time_ns != self->told_until_ns && time_ns > self->span.from_ns)
        tell(self, time_ns, 0);
}

void suspension_begin(struct suspension *self, const struct packer *packer, int64_t time_ns)
{
    if (self->is_under_way || self->count == SUSPENSION_LIMIT)
        return;
    self->count++;
    self->is_under_way = true;
    self->span = (struct span){time_ns, INT64_MAX};
    self->told_until_ns = time_ns;
    self->watch_until_ns = INT64_MAX;
    self->lanes.count = 0;
    ARRAY_EACH (lane, &packer->open.lanes) {
        struct parked_lane parked = {lane->cpu, lane->opening};
        size_t first = lane->events.count; /* nothing before its last change of state has a say */
        while (first > 0 && !kind_is(lane->events.items[--first].kind, KIND_SETS_ACTIVITY))
            continue;
        for (; first < lane->events.count; first++)
            lane_apply(&parked.state, &lane->events.items[first]);
        if (lane->cpu != LANE_MEMORY)
            *ARRAY_PUSH(&self->lanes) = parked;
    }
    ARRAY_EACH (lane, &self->lanes)
        put_activity(self, lane->cpu, ACTIVITY_OFFLINE, time_ns);
}

void suspension_end(struct suspension *self, int64_t time_ns)
{
    if (!self->is_under_way)
        return;
    self->is_under_way = false;
    self->span.to_ns = time_ns;
    self->watch_until_ns = time_ns + COMING_UP_NS;
    tell_until(self, time_ns);
    ARRAY_EACH (lane, &self->lanes)
        put_activity(self, lane->cpu, lane->state.activity, time_ns);
}

/* A CPU's event of the same instant may have ended it already. */
void suspension_resume(struct suspension *self, const struct event *resume)
{
    suspension_end(self, resume->time_ns);
    if (resume->suspension.hardware_ns && resume->time_ns == self->span.to_ns)
        tell(self, resume->time_ns, resume->suspension.hardware_ns);
}

static bool shows_a_running_cpu(const struct event *event)
{
    return event->kind == EVENT_IDLE_ENTER || event->kind == EVENT_IDLE_EXIT ||
           event->kind == EVENT_IDLE_SAMPLE || event->kind == EVENT_CPU_SAMPLE;
}

static bool is_gauge_reading(const struct event *event)
{
    return event->kind == EVENT_GAUGE || event->kind == EVENT_GAUGE_MEAN ||
           event->kind == EVENT_BATTERY;
}

static bool is_near_resume(const struct suspension *self, int64_t from_ns, int64_t to_ns)
{
    return self->announced_resume_ns > 0 && to_ns >= self->announced_resume_ns - GOING_DOWN_NS &&
           from_ns < self->announced_resume_ns + COMING_UP_NS;
}

bool suspension_watches(const struct suspension *self, const struct event *events, size_t count)
{
    return events->cpu == CPU_ALL || events->time_ns < self->watch_until_ns ||
           is_near_resume(self, events->time_ns, events[count - 1].time_ns);
}

/* The second holds when the record of going down was lost, and with it the sleep's start. */
static bool was_slept_in(const struct suspension *self, const struct event *interrupt)
{
    int64_t start_ns = interrupt->time_ns - interrupt->interrupt.length_ns;
    return (self->count > 0 && start_ns < self->span.to_ns) ||
           (is_near_resume(self, interrupt->time_ns, interrupt->time_ns) &&
            interrupt->interrupt.length_ns > GOING_DOWN_NS && start_ns < self->announced_resume_ns);
}

/* NULL for a lane that is not parked. */
static struct parked_lane *find_parked(const struct suspension *self, unsigned cpu)
{
    size_t at = ARRAY_POSITION(&self->lanes, cpu);
    bool is_parked =
        self->is_under_way && at < self->lanes.count && self->lanes.items[at].cpu == cpu;
    return is_parked ? &self->lanes.items[at] : NULL;
}

/* A gauge's first value may make a lane during the sleep, which must not count towards it. */
static void park_new_lane(struct suspension *self, unsigned cpu, int64_t time_ns)
{
    size_t at = ARRAY_POSITION(&self->lanes, cpu);
    *ARRAY_INSERT(&self->lanes, at) = (struct parked_lane){cpu, packer_first_state(cpu, time_ns)};
    put_activity(self, cpu, ACTIVITY_OFFLINE, time_ns);
}

void suspension_filter(struct suspension *self, const struct event *event)
{
    /* The record of the resume may have been lost, or come a moment after another CPU's first. */
    if (shows_a_running_cpu(event) && (event->time_ns > self->span.from_ns + GOING_DOWN_NS ||
                                       event->time_ns == self->announced_resume_ns))
        suspension_end(self, event->time_ns);
    if (event->kind == EVENT_INTERRUPT && was_slept_in(self, event))
        return;
    /* Readings of memory and of gauges may come during it, and cut chunks. Those need its fact. */
    if (self->is_under_way && (event->cpu == LANE_MEMORY || is_gauge_reading(event)) &&
        round_down(event->time_ns, NS_PER_S) > self->told_until_ns)
        tell_until(self, MAX(self->announced_resume_ns, event->time_ns));
    struct parked_lane *parked = find_parked(self, event->cpu);
    if (self->is_under_way && !parked && is_gauge_reading(event))
        park_new_lane(self, event->cpu, event->time_ns);
    if (parked && kind_is(event->kind, KIND_IN_CHAIN))
        lane_apply(&parked->state, event);
    else
        self->out.take(self->out.context, event, 1);
}

void suspension_free(struct suspension *self)
{
    ARRAY_FREE(&self->lanes);
}
