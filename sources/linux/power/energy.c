/* The counters are read at the start, at the end, and when a span is concluded that the last
 * reading does not cover. */
#include "sources/linux/power/energy.h"

#include "decode/power/zones.h"
#include "decode/support/text.h"
#include "sources/linux/clock.h"
#include "sources/linux/power/energy_pmu.h"
#include "sources/linux/power/powercap.h"
#include "sources/linux/sysfs.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

/* A working counter rises many times in this. */
#define SURELY_COUNTED_NS (200 * NS_PER_MS)

enum { ZONE_NAME_BYTES = 80 };

struct energy {
    struct collector_context *context;
    const struct energy_source *source;
    void *source_state;
    struct energy_zones found;
    struct zones zones;
    struct batch batch;
    int64_t read_ns, origin_hrtime_ns, missed_ns; /* at the last reading */
    int64_t opened_hrtime_ns;                     /* of the newest zone */
    size_t silent_count;                          /* of zones, as the note has it */
    bool has_told_of_waking;
    bool is_stopped;
};

/* Where a name comes more than once, its package goes in front: "package-1/dram". */
static void name_zone(const struct energy_zones *zones, const struct energy_zone *zone,
                      char name[ZONE_NAME_BYTES])
{
    bool has_peers = false;
    ARRAY_EACH (other, zones)
        has_peers |=
            other->package >= 0 && (other->package != zone->package || other->die != zone->die);
    name[0] = '\0';
    if (zone->kind == ZONE_PACKAGE || (zone->package >= 0 && has_peers)) {
        text_append(name, ZONE_NAME_BYTES, "package-%d", zone->package);
        if (zone->die >= 0)
            text_append(name, ZONE_NAME_BYTES, "-die-%d", zone->die);
    }
    text_append(name, ZONE_NAME_BYTES, "%s%s", name[0] && zone->name[0] ? "/" : "", zone->name);
}

static void add_new_zones(struct energy *self)
{
    for (size_t id = self->zones.all.count; id < self->found.count; id++) {
        const struct energy_zone *zone = &self->found.items[id];
        char name[ZONE_NAME_BYTES];
        name_zone(&self->found, zone, name);
        zones_add(&self->zones, name, zone->kind, zone->package, &self->batch.facts);
        self->opened_hrtime_ns = (int64_t)uv_hrtime();
    }
}

static bool has_slept(struct energy *self)
{
    int64_t missed_ns = clock_missed_since_boot_ns();
    if (missed_ns - self->missed_ns < SHORTEST_SLEEP_NS)
        return false;
    self->missed_ns = missed_ns;
    return true;
}

/* A suspension enters the capture's time after the reading that followed it. What has been counted
 * since must not be spread over it. */
static void follow_origin(struct energy *self)
{
    int64_t origin_hrtime_ns = (int64_t)self->context->origin_hrtime_ns;
    if (origin_hrtime_ns == self->origin_hrtime_ns)
        return;
    self->origin_hrtime_ns = origin_hrtime_ns;
    for (size_t id = 0; id < self->found.count; id++)
        zones_add_reading(&self->zones, id, self->found.items[id].hrtime_ns - origin_hrtime_ns,
                          NAN);
}

/* A counter may be reset in a suspension, or run on while the clock stands still. */
static void read_zones(struct energy *self, enum energy_occasion occasion)
{
    follow_origin(self);
    self->read_ns = collector_now_ns(self->context);
    occasion = has_slept(self) ? ENERGY_RESUME : occasion;
    self->source->read(self->source_state, occasion, &self->batch.facts);
    while (has_slept(self)) {
        occasion = ENERGY_RESUME;
        self->source->read(self->source_state, occasion, &self->batch.facts);
    }
    add_new_zones(self);
    for (size_t id = 0; id < self->found.count; id++) {
        struct energy_zone *zone = &self->found.items[id];
        if (zone->is_fresh)
            zones_add_reading(&self->zones, id, zone->hrtime_ns - self->origin_hrtime_ns,
                              occasion == ENERGY_RESUME ? (double)NAN : zone->joules);
        zone->is_fresh = false;
    }
}

static bool is_silent(const struct energy *self, size_t id)
{
    const struct energy_zone *zone = &self->found.items[id];
    return !self->zones.all.items[id].has_counted &&
           (zone->kind != ZONE_GRAPHICS || isnan(zone->joules)) &&
           zone->hrtime_ns - self->opened_hrtime_ns >= SURELY_COUNTED_NS;
}

static void tell_of_flaws(struct energy *self)
{
    size_t count = 0;
    char name[ZONE_NAME_BYTES], text[TEXT_LIMIT_BYTES] = "";
    for (size_t id = 0; id < self->found.count; id++)
        if (is_silent(self, id) && count++ == 0)
            name_zone(&self->found, &self->found.items[id], name);
    if (count == self->silent_count && self->has_told_of_waking == self->found.has_woken_cpu)
        return;
    self->silent_count = count;
    self->has_told_of_waking = self->found.has_woken_cpu;
    if (count > 0)
        text_append(text, sizeof text,
                    "The energy counter of %s%s stands still or cannot be read; firmware leaves "
                    "some unused.",
                    name, count > 1 ? ", among others," : "");
    if (self->has_told_of_waking)
        text_append(text, sizeof text,
                    "%sReading energy wakes a sleeping CPU every %d s; %s spares it.",
                    text[0] ? " " : "", SLEEPER_PACE_S,
                    self->source == &powercap_source ? "the power PMU (`modprobe rapl`)"
                                                     : "a capture with tracepoints");
    fact_put_note(&self->batch.facts, NOTE_NO_ENERGY, "%s", text);
}

static void explain_refusal(int root, int error, struct fault *fault)
{
    bool is_denial = error == -EACCES || error == -EPERM;
    if (is_denial && energy_source_has_lent_rights())
        fault_set(fault, "Energy counters need the user's own rights. Run `sudo waketop`.");
    else if (is_denial && geteuid() != 0)
        fault_set(fault, "Energy counters need root. Run `sudo waketop`.");
    else if (is_denial)
        fault_set(fault, "Even root is refused the energy counters here. Grant CAP_PERFMON, or run "
                         "waketop on the host.");
    else if (error)
        fault_set(fault, "The energy counters cannot be opened: %s.", strerror(-error));
    else if (sysfs_cpuinfo_has(root, "flags", "hypervisor"))
        fault_set(fault, "This virtual machine has no energy counters; its host may.");
    else
        fault_set(fault, "The kernel offers no energy counters. On Intel and AMD, try `modprobe "
                         "rapl` or a newer kernel.");
}

static bool open_source(struct energy *self, struct fault *fault)
{
    static const struct energy_source *const sources[] = {&energy_pmu_source, &powercap_source};
    int first_error = 0;
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        int error;
        self->found.count = 0;
        self->source = sources[i];
        self->source_state = self->source->open(self->context, &self->found, &error);
        if (self->source_state)
            return true;
        first_error = first_error ? first_error : error;
    }
    explain_refusal(self->context->machine->root, first_error, fault);
    return false;
}

static void energy_close(void *state)
{
    struct energy *self = state;
    if (self->source_state)
        self->source->close(self->source_state);
    ARRAY_FREE(&self->found);
    zones_free(&self->zones);
    batch_free(&self->batch);
    free(self);
}

static void *energy_open(struct collector_context *context, struct fault *fault)
{
    struct energy *self = array_allocate(1, sizeof *self);
    self->context = context;
    self->origin_hrtime_ns = (int64_t)context->origin_hrtime_ns;
    self->missed_ns = clock_missed_since_boot_ns();
    if (!open_source(self, fault)) {
        energy_close(self);
        return NULL;
    }
    add_new_zones(self);
    context->watts_basis = zones_settle(&self->zones, &self->batch.facts);
    read_zones(self, ENERGY_EDGE);
    self->opened_hrtime_ns = (int64_t)uv_hrtime();
    context->early.take(context->early.context, &self->batch);
    return self;
}

static void energy_conclude(void *state, struct span span, int64_t watermark_ns, struct batch *out)
{
    struct energy *self = state;
    bool is_last = self->is_stopped && span.to_ns == watermark_ns &&
                   span.to_ns != self->context->settings->duration_ns;
    if (self->read_ns < span.to_ns)
        read_zones(self, ENERGY_REFRESH);
    if (self->batch.facts.count == 0) /* a source's own note says more */
        tell_of_flaws(self);
    (is_last ? zones_conclude_last : zones_conclude)(&self->zones, span, &self->batch.events);
    batch_move(out, &self->batch);
}

static void energy_reattach(void *state, unsigned cpu)
{
    struct energy *self = state;
    self->source->reattach(self->source_state, cpu);
}

static void energy_stop(void *state)
{
    struct energy *self = state;
    self->is_stopped = true;
    read_zones(self, ENERGY_EDGE);
}

static void energy_explain(void *state, struct bytes *text, bool raw_samples)
{
    const struct energy *self = state;
    (void)raw_samples;
    bytes_printf(text, "  energy: from %s", self->source->name);
    for (size_t id = 0; id < self->found.count; id++) {
        char name[ZONE_NAME_BYTES];
        name_zone(&self->found, &self->found.items[id], name);
        bytes_printf(text, "%s %s%s", id ? "," : ", for", name,
                     is_silent(self, id) ? " (silent)" : "");
    }
    bytes_printf(text, "\n");
}

const struct collector energy_collector = {
    .name = "energy",
    .description = "energy by zone, from the power PMU or powercap",
    .collects = COLLECT_POWER,
    .refusal_topic = NOTE_NO_ENERGY,
    .open = energy_open,
    .conclude = energy_conclude,
    .stop = energy_stop,
    .reattach = energy_reattach,
    .close = energy_close,
    .explain = energy_explain,
};
