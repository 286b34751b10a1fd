#include "sources/windows/power/collector.h"

#include "decode/power/zones.h"
#include "decode/support/text.h"
#include "sources/windows/machine.h"
#include "sources/windows/power/emi_device.h"
#include "sources/windows/power/interfaces.h"

#include <math.h>

/* For all drivers together, at the start and at the end. In between, none is waited for. */
#define PATIENCE_NS (250 * NS_PER_MS)
#define LATEST_ANSWER_NS (10 * NS_PER_S)
/* Less is the two clocks' own disagreement. */
#define SHORTEST_SLEEP_NS (100 * NS_PER_MS)
/* For this long after a suspension, a meter may still answer with a sample from before it. */
#define AWAKENING_NS (500 * NS_PER_MS)
/* A refresh that is this late was held up, as by Modern Standby. */
#define SHORTEST_PAUSE_NS (60 * NS_PER_S)
/* Of a zone's watts in a pause, to its mean while it was watched. */
#define HIGHEST_PAUSE_RATIO 2
/* In a row. The energy of fewer is not lost, since the next answer holds it. */
enum { FAILURE_LIMIT = 3 };

static const GUID energy_meters = {
    0x45bd8344, 0x7ed6, 0x49cf, {0xa4, 0x40, 0xc2, 0x76, 0xc9, 0x33, 0xb0, 0x53}};

struct followed_channel {
    const char *omission; /* why it is no zone, or NULL */
    size_t zone;
    struct emi_sample last;
    double watched_joules, watched_ns; /* without the pauses */
};

struct energy_meter {
    struct emi_device device;
    ARRAY(struct followed_channel) channels; /* as in its metadata */
    DWORD error;                             /* the last that cost it readings */
    unsigned failures;
    bool is_asked, is_overdue;
    int64_t asked_ns;
};

struct energy_meters {
    struct collector_context *context;
    ARRAY(struct energy_meter) all;
    ARRAY(const struct emi_channel *) chosen; /* by zone */
    struct zones zones;
    struct bytes facts; /* for the next poll */
    int64_t read_ns, slept_ns;
    int64_t doubted_until_ns; /* a counter may have jumped since a sample from then or before */
    bool has_ended;
};

static void explain_error(struct fault *fault, DWORD error)
{
    if (error == ERROR_ACCESS_DENIED)
        fault_set(fault, "Windows denies access to an energy meter. Run waketop as administrator.");
    else if (error == ERROR_INVALID_DATA)
        fault_set(fault, "An energy meter's answers are of an unknown form. Please report this.");
    else if (error == ERROR_IO_INCOMPLETE)
        fault_set(fault, "An energy meter does not answer. Check its driver in Device Manager.");
    else
        fault_set(fault, "An energy meter has failed (error %lu). Check it in Device Manager.",
                  error);
}

static void follow_sleep(struct energy_meters *self)
{
    int64_t known_ns = self->slept_ns;
    self->slept_ns = os_slept_ns();
    if (self->slept_ns - known_ns >= SHORTEST_SLEEP_NS)
        self->doubted_until_ns = collector_now_ns(self->context) + AWAKENING_NS;
}

/* A driver counts on through Modern Standby. But it may take a register that has lost its power for
 * one that has wrapped, and a machine draws no more in standby than it does awake. */
static double joules_until(const struct energy_meters *self, struct followed_channel *channel,
                           struct emi_sample sample)
{
    double joules = emi_joules_between(channel->last, sample);
    int64_t length_ns = sample.time_ns - channel->last.time_ns;
    if (is_unknown(joules) || channel->last.time_ns <= self->doubted_until_ns)
        return NAN;
    if (length_ns < self->context->settings->interval_ns + SHORTEST_PAUSE_NS) {
        channel->watched_joules += joules;
        channel->watched_ns += (double)length_ns;
        return joules;
    }
    double usual_joules = channel->watched_joules * (double)length_ns / MAX(channel->watched_ns, 1);
    return joules <= HIGHEST_PAUSE_RATIO * usual_joules ? joules : (double)NAN;
}

/* An empty measurement says that nothing is known up to that time. */
static void add_samples(struct energy_meters *self, struct energy_meter *meter,
                        struct reader measurement, int64_t time_ns)
{
    follow_sleep(self);
    ARRAY_EACH (channel, &meter->channels) {
        struct emi_sample sample = emi_read_sample(&measurement, time_ns);
        if (channel->omission || emi_is_repeat(channel->last, sample))
            continue;
        zones_add_reading(&self->zones, channel->zone, time_ns,
                          joules_until(self, channel, sample));
        channel->last = sample;
    }
}

/* It may recover, as after a resume. Meanwhile the packages' sum must not wait for it. */
static void mark_gap(struct energy_meters *self, struct energy_meter *meter, DWORD error)
{
    struct fault fault;
    add_samples(self, meter, (struct reader){0}, self->read_ns);
    if (error == meter->error)
        return;
    meter->error = error;
    explain_error(&fault, error);
    fact_put_note(&self->facts, NOTE_NO_ENERGY, "%s", fault.text);
}

static void take_answer(struct energy_meters *self, struct energy_meter *meter,
                        uint64_t deadline_hrtime_ns)
{
    struct reader answer = {0};
    if (!meter->is_asked)
        return;
    DWORD error = emi_device_take(&meter->device, deadline_hrtime_ns, &answer);
    if (error == ERROR_IO_INCOMPLETE) {
        int64_t waited_from_ns = MAX(meter->asked_ns, self->doubted_until_ns);
        meter->is_overdue |= self->read_ns - waited_from_ns > LATEST_ANSWER_NS;
        if (meter->is_overdue)
            mark_gap(self, meter, error);
        return;
    }
    if (!error && answer.left < meter->channels.count * EMI_SAMPLE_BYTES)
        error = ERROR_INVALID_DATA;
    meter->failures = error ? meter->failures + 1 : 0;
    if (interfaces_says_gone(error))
        emi_device_close(&meter->device); /* or Windows could not finish removing it */
    if (meter->failures >= FAILURE_LIMIT || !meter->device.link)
        mark_gap(self, meter, error);
    else if (!error && !meter->is_overdue) /* or its time has been given as a gap */
        add_samples(self, meter, answer, meter->asked_ns);
    meter->is_asked = meter->is_overdue = false;
}

static void read_meters(struct energy_meters *self)
{
    follow_sleep(self);
    self->read_ns = collector_now_ns(self->context);
    uint64_t deadline_hrtime_ns = self->has_ended ? uv_hrtime() + PATIENCE_NS : 0;
    ARRAY_EACH (meter, &self->all) {
        take_answer(self, meter, 0);
        if (!meter->device.link) {
            mark_gap(self, meter, meter->error);
        } else if (!meter->is_asked) {
            meter->asked_ns = collector_now_ns(self->context);
            meter->is_asked = true;
            emi_device_ask(&meter->device);
        }
    }
    ARRAY_EACH (meter, &self->all)
        take_answer(self, meter, deadline_hrtime_ns);
}

static const char *omission_of(const struct energy_meters *self, const struct emi_channel *channel)
{
    if (!channel->has_known_unit)
        return "its unit is unknown";
    if (channel->is_of_one_core) /* AMD's are a device each, and only a core can read its own */
        return "reading each core would wake it";
    ARRAY_EACH (chosen, &self->chosen)
        if (text_equal_ignoring_case((*chosen)->zone_name, channel->zone_name))
            return "it is listed already";
    return self->chosen.count == ZONE_LIMIT ? "there are too many" : NULL;
}

/* As on Linux, an only package is not named in front of its parts. */
static const char *name_of(const struct energy_meters *self, const struct emi_channel *channel)
{
    bool is_plain = channel->kind != ZONE_OTHER && channel->package == 0 &&
                    machine_package_count(self->context->machine) == 1;
    return is_plain ? text_base_name(channel->zone_name) : channel->zone_name;
}

static void add_meter(struct energy_meters *self, const wchar_t *path, uint64_t deadline_hrtime_ns)
{
    struct energy_meter meter = {0};
    size_t earlier_count = self->chosen.count;
    meter.error = emi_device_open(&meter.device, path, deadline_hrtime_ns);
    ARRAY_EACH (channel, &meter.device.metadata.channels) {
        struct followed_channel followed = {omission_of(self, channel), .zone = self->chosen.count};
        *ARRAY_PUSH(&meter.channels) = followed;
        if (followed.omission)
            continue;
        zones_add(&self->zones, name_of(self, channel), channel->kind, channel->package,
                  &self->facts);
        *ARRAY_PUSH(&self->chosen) = channel;
    }
    if (self->chosen.count == earlier_count)
        emi_device_close(&meter.device);
    *ARRAY_PUSH(&self->all) = meter;
}

/* A part of the machine must not pass for the whole. */
static void settle(struct energy_meters *self, struct fault *lack)
{
    size_t packages = 0;
    ARRAY_EACH (chosen, &self->chosen)
        packages += (*chosen)->kind == ZONE_PACKAGE;
    bool is_whole = packages > 0 ? packages >= machine_package_count(self->context->machine)
                                 : !fault_is_set(lack);
    if (is_whole && self->context->watts_basis == WATTS_NONE)
        self->context->watts_basis = zones_settle(&self->zones, &self->facts);
    if (!is_whole && !fault_is_set(lack))
        fault_set(lack, "A package has no energy meter, so the machine has no total.");
    if (fault_is_set(lack))
        fact_put_note(&self->facts, NOTE_NO_ENERGY, "%s", lack->text);
}

static void emi_close(void *state)
{
    struct energy_meters *self = state;
    ARRAY_EACH (meter, &self->all) {
        emi_device_close(&meter->device);
        ARRAY_FREE(&meter->device.metadata.channels);
        ARRAY_FREE(&meter->channels);
    }
    ARRAY_FREE(&self->all);
    ARRAY_FREE(&self->chosen);
    ARRAY_FREE(&self->facts);
    zones_free(&self->zones);
    free(self);
}

static void *emi_open(struct collector_context *context, struct fault *fault)
{
    struct energy_meters *self = array_allocate(1, sizeof *self);
    *self = (struct energy_meters){context, .slept_ns = os_slept_ns(), .doubted_until_ns = -1};
    wchar_t *paths = interfaces_list(energy_meters);
    uint64_t deadline_hrtime_ns = uv_hrtime() + PATIENCE_NS;
    for (const wchar_t *path = paths; *path; path += wcslen(path) + 1)
        add_meter(self, path, deadline_hrtime_ns);
    free(paths);
    ARRAY_EACH (meter, &self->all)
        if (meter->error && !fault_is_set(fault))
            explain_error(fault, meter->error);
    if (self->chosen.count > 0) {
        settle(self, fault);
        read_meters(self);
        return self;
    }
    if (self->all.count == 0)
        fault_set(fault, "Windows lists no energy meter. Most need Windows 11 on real hardware.");
    else if (!fault_is_set(fault))
        fault_set(fault, "No energy meter has a channel that waketop can use. Please report this.");
    emi_close(self);
    return NULL;
}

/* ETW's events lag, so these readings are concluded some refreshes later. */
static void emi_poll(void *state, struct batch *out)
{
    struct energy_meters *self = state;
    if (self->context->refreshed && !self->has_ended)
        read_meters(self);
    bytes_put(&out->facts, self->facts.items, self->facts.count);
    self->facts.count = 0;
}

static void emi_conclude(void *state, struct span span, int64_t watermark_ns, struct batch *out)
{
    struct energy_meters *self = state;
    if (self->read_ns < watermark_ns) /* a storm, in which the refresh is longer than the lag */
        read_meters(self);
    if (self->has_ended && span.to_ns == watermark_ns &&
        span.to_ns != self->context->settings->duration_ns)
        zones_conclude_last(&self->zones, span, &out->events);
    else
        zones_conclude(&self->zones, span, &out->events);
}

static void emi_mark_end(void *state)
{
    struct energy_meters *self = state;
    self->has_ended = true;
    read_meters(self);
}

static void emi_explain(void *state, struct bytes *text, bool raw_samples)
{
    const struct energy_meters *self = state;
    (void)raw_samples;
    ARRAY_EACH (meter, &self->all) {
        const struct emi_metadata *metadata = &meter->device.metadata;
        bytes_printf(text, "energy meter %zu", (size_t)(meter - self->all.items) + 1);
        if (meter->device.version)
            bytes_printf(text, ", version %u", meter->device.version);
        if (metadata->channels.count > 0)
            bytes_printf(text, ", %s %s", metadata->maker, metadata->model);
        if (meter->error)
            bytes_printf(text, ", failed with error %lu", meter->error);
        for (size_t i = 0; i < metadata->channels.count; i++) {
            const char *omission = meter->channels.items[i].omission;
            bytes_printf(text, "%s %s", i == 0 ? ":" : ",", metadata->channels.items[i].name);
            if (omission)
                bytes_printf(text, " (left out: %s)", omission);
        }
        bytes_printf(text, "\n");
    }
}

const struct collector emi_collector = {
    .name = "energy meters",
    .description = "watts by zone from the Energy Meter Interface",
    .collects = COLLECT_POWER,
    .refusal_topic = NOTE_NO_ENERGY,
    .open = emi_open,
    .poll = emi_poll,
    .close = emi_close,
    .conclude = emi_conclude,
    .mark_end = emi_mark_end,
    .explain = emi_explain,
};

static void *refuse_residency(struct collector_context *context, struct fault *fault)
{
    (void)context;
    fault_set(fault, "Windows gives measured residency to no program without a driver.");
    return NULL;
}

const struct collector no_residency_collector = {
    .name = "residency",
    .description = "the hardware's own time in idle states",
    .collects = COLLECT_POWER,
    .refusal_topic = NOTE_NO_RESIDENCY,
    .open = refuse_residency,
};
