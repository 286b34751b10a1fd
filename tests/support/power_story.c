#include "tests/support/power_story.h"

#include "decode/fact.h"
#include "decode/gauge.h"
#include "tests/support/capture.h"
#include "views/text/format.h"

enum { CPUS_PER_CORE = 2, CPUS_PER_PACKAGE = 8, LENGTH_S = 20, NOMINAL_MHZ = 2000 };
enum { BUSY_PERCENT = 4, STATE_C1 = 1, STATE_C10 = 3 };

static const struct span asleep = {5 * NS_PER_S, 15 * NS_PER_S};

static const struct {
    const char *name;
    enum zone_kind kind;
    double watts;
} zones[] = {{NULL, ZONE_PACKAGE, 4.2},
             {"core", ZONE_CORES, 1.5},
             {"uncore", ZONE_GRAPHICS, 0.3},
             {"dram", ZONE_MEMORY, 0.8}};

static bool has_counters(const struct power_story *story)
{
    return !story->has_only_battery && !story->has_nothing;
}

static bool is_asleep(const struct power_story *story, int64_t time_ns)
{
    return story->sleeps && time_ns >= asleep.from_ns && time_ns < asleep.to_ns;
}

static void put_cpu(struct batch *batch, const struct power_story *story, unsigned cpu)
{
    static const struct {
        const char *name;
        int64_t latency_us, break_even_us;
    } states[] = {{"POLL", 0, 0}, {"C1", 1, 1}, {"C6", 170, 500}, {"C10", 230, 700}};
    struct event fact = event_make(FACT_CPU, cpu, 0);
    fact.place.core = 1 + cpu - cpu % CPUS_PER_CORE;
    fact.place.package = 1 + cpu / CPUS_PER_PACKAGE;
    fact_put(&batch->facts, &fact, NULL);
    for (size_t i = 0; i < COUNT_OF(states); i++) {
        fact = event_make(FACT_IDLE_STATE, cpu, 0);
        fact.state.index = (uint8_t)i;
        fact.state.latency_ns = states[i].latency_us * NS_PER_US;
        fact.state.break_even_ns = states[i].break_even_us * NS_PER_US;
        fact_put(&batch->facts, &fact, states[i].name);
    }
    event_add(&batch->events, EVENT_CPU_STATE, cpu, 0)->cpu_state.activity = ACTIVITY_BUSY;
    for (int64_t at_ns = 0; at_ns < LENGTH_S * NS_PER_S; at_ns += story->cycle_ns) {
        if (is_asleep(story, at_ns))
            continue;
        event_add(&batch->events, EVENT_IDLE_ENTER, cpu,
                  at_ns + story->cycle_ns * BUSY_PERCENT / 100)
            ->idle_enter.state = story->asks_for_c1 ? STATE_C1 : STATE_C10;
        event_add(&batch->events, EVENT_IDLE_EXIT, cpu, at_ns + story->cycle_ns - 1)
            ->idle_exit.state = STATE_NONE;
    }
}

static void put_facts(struct bytes *facts, const struct power_story *story)
{
    struct event fact = event_make(FACT_CAPTURE, 0, 0);
    fact.capture.system = SYSTEM_LINUX;
    fact_put(facts, &fact, "laptop");
    for (unsigned id = 0; has_counters(story) && id < story->package_count * COUNT_OF(zones);
         id++) {
        unsigned package = id / (unsigned)COUNT_OF(zones);
        const char *name = zones[id % COUNT_OF(zones)].name;
        fact = event_make(FACT_ZONE, 0, 0);
        fact.zone.id = (uint16_t)id;
        fact.zone.kind = (uint8_t)zones[id % COUNT_OF(zones)].kind;
        fact.zone.package = (uint16_t)(package + 1);
        fact_put(facts, &fact, name ? name : format_word("package-%u", package).text);
    }
    fact = event_make(FACT_WATTS_BASIS, 0, 0);
    fact.watts_basis.basis = has_counters(story) ? WATTS_PACKAGES : WATTS_BATTERY;
    if (!story->has_nothing)
        fact_put(facts, &fact, NULL);
    if (!has_counters(story)) {
        fact_put_note(facts, NOTE_NO_ENERGY, "This machine has no energy counters.");
        fact_put_note(facts, NOTE_NO_RESIDENCY, "This machine has no residency counters.");
    }
}

static void put_mean(struct event_list *events, enum gauge gauge, unsigned id, struct span second,
                     double value)
{
    gauge_add_mean(events, gauge, id, second, value, NS_PER_S);
}

static void put_cpu_means(struct event_list *events, const struct power_story *story, unsigned cpu,
                          struct span second)
{
    unsigned place = cpu % CPUS_PER_PACKAGE, core_place = place / CPUS_PER_CORE;
    double mhz = NOMINAL_MHZ + 100 * place, percent = 100 * mhz / NOMINAL_MHZ;
    int64_t busy_ns = NS_PER_S * BUSY_PERCENT / 100;
    bool is_hot = story->is_throttled && (cpu == 2 || cpu == 3) &&
                  span_contains((struct span){12 * NS_PER_S, 16 * NS_PER_S}, second);
    gauge_add_mean(events, GAUGE_DELIVERED_MHZ, cpu, second, mhz, busy_ns);
    gauge_add_mean(events, GAUGE_DELIVERED, cpu, second, percent, busy_ns);
    put_mean(events, GAUGE_UTILITY, cpu, second, percent * BUSY_PERCENT / 100);
    put_mean(events, GAUGE_THROTTLED, cpu, second, is_hot ? 100 : 0);
    if (cpu % CPUS_PER_CORE != 0)
        return;
    bool is_shallow = story->asks_for_c1 || story->has_shallow_cores;
    put_mean(events, GAUGE_CORE_C1, cpu, second, is_shallow ? 95 : 0.5);
    put_mean(events, GAUGE_CORE_C6, cpu, second, is_shallow ? 0 : 1);
    put_mean(events, GAUGE_CORE_C7, cpu, second, is_shallow ? 0 : 93.5 - core_place);
}

/* Returns its watts. */
static double put_package_means(struct event_list *events, const struct power_story *story,
                                unsigned package, struct span second)
{
    static const struct {
        enum gauge gauge;
        double percent, held_percent;
    } states[] = {{GAUGE_PACKAGE_C2, 9, 90},
                  {GAUGE_PACKAGE_C3, 2, 0},
                  {GAUGE_PACKAGE_C6, 3, 0},
                  {GAUGE_PACKAGE_C8, 15, 0},
                  {GAUGE_PACKAGE_C10, 61, 0}};
    bool is_held = package < 32 && story->held_packages >> package & 1;
    double more_watts = (second.from_ns >= 10 * NS_PER_S) - story->saved_watts;
    for (size_t i = 0; i < COUNT_OF(states); i++)
        put_mean(events, states[i].gauge, package, second,
                 is_held ? states[i].held_percent : states[i].percent);
    for (unsigned i = 0; i < COUNT_OF(zones); i++)
        put_mean(events, GAUGE_ZONE_WATTS, package * (unsigned)COUNT_OF(zones) + i, second,
                 zones[i].watts + (zones[i].kind <= ZONE_CORES ? more_watts : 0));
    return zones[0].watts + more_watts;
}

static void put_battery(struct event_list *events, const struct power_story *story,
                        struct span second)
{
    bool charges = story->is_plugged_in && second.from_ns >= 15 * NS_PER_S;
    struct event *event = event_add(events, EVENT_BATTERY, CPU_PLATFORM, second.from_ns);
    event->battery.status = charges ? BATTERY_CHARGING : BATTERY_DISCHARGING;
    event->battery.energy_mwh = 50100 + 1;
    event->battery.charge_permille = 810 + 1;
    if (!charges)
        put_mean(events, GAUGE_BATTERY_WATTS, 0, second, 7.9 - story->saved_watts);
    if (!charges && story->has_only_battery)
        put_mean(events, GAUGE_WATTS, 0, second, 7.9 - story->saved_watts);
}

static void put_second(struct event_list *events, const struct power_story *story,
                       struct span second)
{
    double watts = 0;
    if (!story->has_no_battery && !story->has_nothing)
        put_battery(events, story, second);
    if (!has_counters(story))
        return;
    for (unsigned package = 0; package < story->package_count; package++)
        watts += put_package_means(events, story, package, second);
    put_mean(events, GAUGE_WATTS, 0, second, watts);
    for (unsigned cpu = 0; cpu < story->package_count * CPUS_PER_PACKAGE; cpu++)
        put_cpu_means(events, story, cpu, second);
}

/* It replaces the pipeline's own fact of the suspension. */
static void put_hardware_sleep(struct bytes *facts)
{
    struct event fact = event_make(FACT_SUSPENSION, 0, asleep.to_ns);
    fact.suspension.at_ns = asleep.from_ns;
    fact.suspension.length_ns = span_length_ns(asleep);
    fact.suspension.hardware_ns = 9800 * NS_PER_MS + 1;
    fact_put(facts, &fact, NULL);
}

struct bytes power_story_record(struct power_story story)
{
    struct batch batch = {0};
    story.package_count = MAX(story.package_count, 1);
    story.cycle_ns = story.cycle_ns ? story.cycle_ns : 100 * NS_PER_MS;
    put_facts(&batch.facts, &story);
    for (unsigned cpu = 0; cpu < story.package_count * CPUS_PER_PACKAGE; cpu++)
        put_cpu(&batch, &story, cpu);
    for (int64_t at_ns = 0; at_ns < LENGTH_S * NS_PER_S; at_ns += NS_PER_S)
        if (!is_asleep(&story, at_ns))
            put_second(&batch.events, &story, (struct span){at_ns, at_ns + NS_PER_S});
    if (story.sleeps) {
        event_add(&batch.events, EVENT_SUSPEND, CPU_ALL, asleep.from_ns);
        event_add(&batch.events, EVENT_RESUME, CPU_ALL, asleep.to_ns);
        put_hardware_sleep(&batch.facts);
    }
    if (story.put_more)
        story.put_more(&batch);
    return record_batch(&batch, story.package_count * CPUS_PER_PACKAGE, LENGTH_S * NS_PER_S);
}
