#include "decode/power/zones.h"

#include "decode/fact.h"
#include "decode/gauge.h"

#include <math.h>

/* The most that the gauges can store. A counter that was reset looks like far more. */
#define MOST_WATTS 4000.0
/* A counter rises in steps, so two readings in quick succession may differ by any one of them. */
#define SHORTEST_JUDGED_NS (10 * NS_PER_MS)

bool zones_add(struct zones *zones, const char *name, enum zone_kind kind, int package,
               struct bytes *facts)
{
    if (zones->all.count == ZONE_LIMIT)
        return false;
    struct event fact = event_make(FACT_ZONE, 0, 0);
    fact.zone.id = (uint16_t)zones->all.count;
    fact.zone.kind = (uint8_t)kind;
    fact.zone.package = package >= 0 && package < CPU_LIMIT ? (uint16_t)(package + 1) : 0;
    fact_put(facts, &fact, name);
    *ARRAY_PUSH(&zones->all) = (struct zone){.kind = kind};
    return true;
}

enum watts_basis zones_settle(struct zones *zones, struct bytes *facts)
{
    size_t counts[ZONE_KIND_COUNT] = {0};
    ARRAY_EACH (zone, &zones->all)
        counts[zone->kind]++;
    zones->basis = counts[ZONE_PACKAGE] > 0     ? WATTS_PACKAGES
                   : counts[ZONE_PLATFORM] == 1 ? WATTS_PLATFORM
                   : zones->all.count == 1      ? WATTS_ONLY_ZONE
                                                : WATTS_NONE;
    struct event fact = event_make(FACT_WATTS_BASIS, 0, 0);
    fact.watts_basis.basis = (uint8_t)zones->basis;
    if (zones->basis != WATTS_NONE)
        fact_put(facts, &fact, NULL);
    return zones->basis;
}

static bool counts_for_machine(const struct zones *zones, const struct zone *zone)
{
    return (zones->basis == WATTS_ONLY_ZONE && zone == zones->all.items) ||
           (zones->basis == WATTS_PACKAGES && zone->kind == ZONE_PACKAGE) ||
           (zones->basis == WATTS_PLATFORM && zone->kind == ZONE_PLATFORM);
}

void zones_add_reading(struct zones *zones, size_t id, int64_t time_ns, double joules)
{
    struct zone *zone = &zones->all.items[id];
    double length_ns = (double)time_ns - (double)meter_read_until_ns(&zone->joules);
    if (joules < 0 || joules > MOST_WATTS * MAX(length_ns, SHORTEST_JUDGED_NS) / NS_PER_S)
        joules = NAN;
    zone->has_counted |= joules > 0 && zone->joules.readings.count > 0;
    if (!zone->has_counted && zone->kind != ZONE_GRAPHICS)
        joules = NAN;
    meter_add(&zone->joules, time_ns, joules);
    if (counts_for_machine(zones, zone))
        meter_add(&zone->machine_joules, time_ns, joules);
}

static double watts_of(struct meter_part part)
{
    return part.length_ns > 0 ? part.growth * NS_PER_S / (double)part.length_ns : (double)NAN;
}

/* One package may be read later than another. Their sum waits for the last. */
static void conclude_machine(struct zones *zones, struct span span, int64_t until_ns,
                             struct event_list *events)
{
    int64_t weight_ns = INT64_MAX;
    double watts = 0;
    ARRAY_EACH (zone, &zones->all)
        if (counts_for_machine(zones, zone))
            until_ns = MIN(until_ns, meter_read_until_ns(&zone->machine_joules));
    ARRAY_EACH (zone, &zones->all) {
        if (!counts_for_machine(zones, zone))
            continue;
        struct meter_part part = meter_take(&zone->machine_joules, until_ns);
        watts += watts_of(part);
        weight_ns = MIN(weight_ns, part.length_ns);
    }
    gauge_add_mean(events, GAUGE_WATTS, 0, span, watts, weight_ns);
}

static void conclude(struct zones *zones, struct span span, int64_t until_ns,
                     struct event_list *events)
{
    if (zones->basis != WATTS_NONE)
        conclude_machine(zones, span, until_ns, events);
    for (unsigned id = 0; id < zones->all.count; id++) {
        struct meter_part part = meter_take(&zones->all.items[id].joules, until_ns);
        gauge_add_mean(events, GAUGE_ZONE_WATTS, id, span, watts_of(part), part.length_ns);
    }
}

void zones_conclude(struct zones *zones, struct span span, struct event_list *events)
{
    conclude(zones, span, span.to_ns, events);
}

void zones_conclude_last(struct zones *zones, struct span span, struct event_list *events)
{
    conclude(zones, span, INT64_MAX, events);
}

void zones_free(struct zones *zones)
{
    ARRAY_EACH (zone, &zones->all) {
        meter_free(&zone->joules);
        meter_free(&zone->machine_joules);
    }
    ARRAY_FREE(&zones->all);
}
