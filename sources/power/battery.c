/* A refresh asks for a reading, and a later poll picks it up. It holds from the time of asking
 * until the next, unless that is overdue or the machine sleeps. */
#include "sources/power/battery.h"

#include "decode/gauge.h"
#include "sources/power/battery_reader.h"

#include <math.h>

/* Every fifth second, though one refresh may be less punctual than another. */
#define READING_PACE_NS (4900 * NS_PER_MS)
/* Firmware that takes longer to answer counts as hanging. */
#define ANSWER_WAIT_NS NS_PER_S
/* A smaller step between two clocks may come of their ticks. */
#define SHORTEST_STEP_NS (100 * NS_PER_MS)
#define NEVER INT64_MAX

struct battery_watch {
    const struct collector_context *context;
    struct battery_reader *reader;
    int64_t polled_ns, due_ns;
    int64_t slept_ns, resumed_ns; /* the first is from some fixed moment */
    int64_t unanswered_since_ns, expiry_ns;
    bool gives_watts, has_been_present, has_hung, is_ending;
    bool has_had_rate, lacks_rate; /* the second as the note has it */
};

static const struct battery_reading unknown = {BATTERY_UNKNOWN, NAN, NAN, NAN, NAN};

static uint32_t plus_one(double value)
{
    return value >= 0 && value < INT32_MAX ? (uint32_t)(value + 1.5) : 0;
}

static void put_reading(const struct battery_watch *self, const struct battery_reading *reading,
                        int64_t time_ns, struct event_list *events)
{
    if (!self->has_been_present)
        return;
    time_ns = MAX(time_ns, self->context->released_ns);
    struct event *event = event_add(events, EVENT_BATTERY, CPU_PLATFORM, time_ns);
    event->battery.status = (uint8_t)reading->status;
    event->battery.energy_mwh = plus_one(1000 * reading->energy_wh);
    event->battery.charge_permille = (uint16_t)plus_one(10 * reading->charge_percent);
    gauge_add(events, GAUGE_BATTERY_WATTS, 0, time_ns, reading->watts);
    if (self->gives_watts)
        gauge_add(events, GAUGE_WATTS, 0, time_ns, reading->watts);
}

/* Ends the reading in force, if it is no longer good at this time. */
static void expire(struct battery_watch *self, int64_t time_ns, struct event_list *events)
{
    if (self->expiry_ns > time_ns)
        return;
    put_reading(self, &unknown, self->expiry_ns, events);
    self->expiry_ns = NEVER;
}

static void ask(struct battery_watch *self, int64_t now_ns)
{
    battery_reader_ask(self->reader, now_ns);
    self->due_ns = now_ns + READING_PACE_NS;
    self->unanswered_since_ns = MIN(self->unanswered_since_ns, now_ns);
}

/* On one system the clock runs on through a suspension, and on the other its origin is moved. */
static int64_t slept_ns_of(const struct collector_context *context)
{
    return os_slept_ns() - (int64_t)context->origin_hrtime_ns;
}

/* It began at the last poll, or at some time since. */
static void notice_suspension(struct battery_watch *self, int64_t now_ns, struct event_list *events)
{
    int64_t known_ns = self->slept_ns;
    self->slept_ns = slept_ns_of(self->context);
    if (self->slept_ns - known_ns < SHORTEST_STEP_NS)
        return;
    self->expiry_ns = MIN(self->expiry_ns, self->polled_ns);
    expire(self, now_ns, events);
    self->resumed_ns = now_ns;
    self->unanswered_since_ns = NEVER;
    ask(self, now_ns);
}

/* Many have none for a moment after the charger is pulled, so the first rate withdraws the note. */
static void explain_rate(struct battery_watch *self, const struct battery_reading *reading,
                         struct bytes *facts)
{
    if (reading->status != BATTERY_DISCHARGING)
        return;
    self->has_had_rate |= !is_unknown(reading->watts);
    if (self->lacks_rate == !self->has_had_rate)
        return;
    self->lacks_rate = !self->has_had_rate;
    fact_put_note(facts, NOTE_NO_DISCHARGE, "%s",
                  self->lacks_rate ? "The battery's firmware gives no rate in watts; compare its "
                                     "charge over a long capture."
                                   : "");
}

static void take_answer(struct battery_watch *self, struct batch *out)
{
    struct battery_answer answer;
    if (!battery_reader_take(self->reader, &answer) || answer.asked_ns < self->resumed_ns)
        return;
    self->unanswered_since_ns = NEVER;
    self->has_been_present |= answer.joint.status != BATTERY_ABSENT;
    expire(self, answer.asked_ns, &out->events);
    put_reading(self, &answer.joint, answer.asked_ns, &out->events);
    explain_rate(self, &answer.joint, &out->facts);
    self->expiry_ns =
        answer.asked_ns + READING_PACE_NS + self->context->settings->interval_ns + ANSWER_WAIT_NS;
}

static void battery_poll(void *state, struct batch *out)
{
    struct battery_watch *self = state;
    const struct collector_context *context = self->context;
    int64_t now_ns = collector_now_ns(context);
    notice_suspension(self, now_ns, &out->events);
    take_answer(self, out);
    /* A short capture would have no figure at all. */
    if (self->is_ending && self->expiry_ns == NEVER && self->unanswered_since_ns != NEVER) {
        battery_reader_await(self->reader, self->unanswered_since_ns + ANSWER_WAIT_NS - now_ns);
        take_answer(self, out);
        now_ns = collector_now_ns(context);
    }
    expire(self, now_ns, &out->events);
    if (!self->has_hung && now_ns - ANSWER_WAIT_NS >= self->unanswered_since_ns) {
        self->has_hung = true;
        fact_put_note(&out->facts, NOTE_BATTERY,
                      "The battery's firmware took over a second to answer, so its figures may "
                      "have gaps.");
    }
    if (context->refreshed && !self->is_ending && now_ns >= self->due_ns)
        ask(self, now_ns);
    self->polled_ns = now_ns;
}

static void *battery_open(struct collector_context *context, struct fault *fault)
{
    struct os_batteries *batteries = os_batteries_open(context->machine);
    if (!batteries)
        return NULL;
    struct battery_reader *reader = battery_reader_open(batteries, fault);
    struct batch batch = {0};
    bool gives_watts = reader && context->watts_basis == WATTS_NONE;
    if (gives_watts) {
        struct event fact = event_make(FACT_WATTS_BASIS, 0, 0);
        fact.watts_basis.basis = context->watts_basis = WATTS_BATTERY;
        fact_put(&batch.facts, &fact, NULL);
    }
    if (!reader)
        fact_put_note(&batch.facts, NOTE_BATTERY, "The battery's figures are missing: %s.",
                      fault->text);
    context->early.take(context->early.context, &batch);
    batch_free(&batch);
    if (!reader)
        return NULL;

    struct battery_watch *self = array_allocate(1, sizeof *self);
    *self = (struct battery_watch){.context = context,
                                   .reader = reader,
                                   .slept_ns = slept_ns_of(context),
                                   .expiry_ns = NEVER,
                                   .unanswered_since_ns = collector_now_ns(context),
                                   .due_ns = READING_PACE_NS,
                                   .gives_watts = gives_watts};
    battery_reader_ask(reader, 0); /* the first stands for the capture's start too */
    return self;
}

static void battery_stop(void *state)
{
    ((struct battery_watch *)state)->is_ending = true;
}

static void battery_close(void *state)
{
    struct battery_watch *self = state;
    battery_reader_close(self->reader);
    free(self);
}

const struct collector battery_collector = {
    .name = "battery",
    .description = "the batteries' charge and discharge, from their firmware",
    .collects = COLLECT_POWER,
    .open = battery_open,
    .poll = battery_poll,
    .close = battery_close,
    .stop = battery_stop,
};
