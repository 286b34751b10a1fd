#include "tests/support/sampled_gauges.h"

#include "tests/support/capture.h"

#include <math.h>

/* A core goes by its first CPU. */
enum { CPU_COUNT = 8, CPUS_PER_CORE = 2, CPUS_PER_PACKAGE = 4, LENGTH_S = 20 };

static void put_activity(struct batch *batch, unsigned cpu, enum activity activity, int64_t time_ns)
{
    event_add(&batch->events, EVENT_CPU_STATE, cpu, time_ns)->cpu_state.activity =
        (uint8_t)activity;
}

/* Every CPU tells of its package and its core, as a sampler that reads on each would. */
static void put_gauges(struct event_list *events, struct gauge_variant variant, unsigned cpu)
{
    unsigned package = cpu / CPUS_PER_PACKAGE, core = cpu - cpu % CPUS_PER_CORE;
    if (package == 0) {
        gauge_add(events, FANS, 0, 0, 4 + variant.more_watts);
        gauge_add(events, FANS, 0, 10500 * NS_PER_MS, 8 + variant.more_watts);
    } else if (!variant.lacks_package_1) {
        gauge_add(events, FANS, 1, 0, 2.5);
    }
    if (core != 6)
        gauge_add(events, GAUGE_CORE_C7, core, 0, 90.5 - 15 * core);
    gauge_add(events, GAUGE_BATTERY_WATTS, 0, 0, 7.9);
    gauge_add(events, GAUGE_BATTERY_WATTS, 0, 5 * NS_PER_S, NAN);
    gauge_add(events, CLOCK, cpu, 0, 1000 + 100 * cpu);
    if (cpu == 3) {
        gauge_add(events, CLOCK, cpu, 12000 * NS_PER_MS, 4000);
        gauge_add(events, CLOCK, cpu, 12005 * NS_PER_MS, 1300);
    }
}

static void put_naps(struct batch *batch, unsigned cpu)
{
    for (int64_t at_ns = NS_PER_MS; at_ns < LENGTH_S * NS_PER_S; at_ns += 10 * NS_PER_MS) {
        event_add(&batch->events, EVENT_IDLE_ENTER, cpu, at_ns);
        event_add(&batch->events, EVENT_IDLE_EXIT, cpu, at_ns + NS_PER_MS);
    }
}

struct bytes sampled_gauges_record(struct gauge_variant variant)
{
    struct batch batch = {0};
    for (unsigned cpu = 0; cpu < CPU_COUNT; cpu++) {
        struct event fact = event_make(FACT_CPU, cpu, 0);
        fact.place.core = 1 + cpu - cpu % CPUS_PER_CORE;
        fact.place.package = 1 + cpu / CPUS_PER_PACKAGE;
        fact_put(&batch.facts, &fact, NULL);
        put_activity(&batch, cpu, ACTIVITY_BUSY, 0);
        if (!variant.has_no_gauges)
            put_gauges(&batch.events, variant, cpu);
        if (variant.is_crowded)
            put_naps(&batch, cpu);
        if (variant.loses_first_cpus && cpu < CPUS_PER_PACKAGE)
            put_activity(&batch, cpu, ACTIVITY_OFFLINE, 10 * NS_PER_S);
    }
    if (variant.sleeps) {
        event_add(&batch.events, EVENT_SUSPEND, CPU_ALL, 1 * NS_PER_S);
        event_add(&batch.events, EVENT_RESUME, CPU_ALL, 11 * NS_PER_S);
    }
    if (variant.put_more)
        variant.put_more(&batch.events);
    return record_batch(&batch, CPU_COUNT, LENGTH_S * NS_PER_S);
}
