/* The finding on a laptop whose CPUs wake at random, and ask for a mixture of states. */
#include "decode/fact.h"
#include "decode/gauge.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "views/text/power_words.h"

#include <math.h>

enum { CPU_COUNT = 16, CPUS_PER_CORE = 2, LENGTH_S = 6, STATE_COUNT = 4 };
#define WORK_NS (80 * NS_PER_US)

/* Each with the share of the sleeps that ask for it. */
struct request {
    const char *name;
    int percent;
};

static const struct request native[STATE_COUNT] = {{"C1E", 3}, {"C6", 7}, {"C8", 20}, {"C10", 70}};
static const struct request light[STATE_COUNT] = {{"C1E", 30}, {"C6", 20}, {"C10", 50}};
static const struct request acpi[STATE_COUNT] = {{"C1_ACPI", 3}, {"C2_ACPI", 27}, {"C3_ACPI", 70}};
static const struct request driverless[STATE_COUNT] = {{"halt", 100}};

struct laptop {
    const struct request *requests;
    int wakes_per_s;          /* of all CPUs together */
    bool is_periodic;         /* and not at random */
    int64_t busy_ns;          /* at the start, on one CPU */
    double core_deep_percent; /* zero for no counters */
    double package_c3_percent, package_c8_percent;
};

static double next_fraction(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return ((double)(*seed >> 40) + 0.5) / (1 << 24);
}

static void put_sleep(struct batch *batch, const struct laptop *laptop, unsigned cpu, int64_t at_ns,
                      uint64_t *seed)
{
    uint8_t state = 0;
    double left = 100 * next_fraction(seed);
    while ((left -= laptop->requests[state].percent) > 0)
        state++;
    event_add(&batch->events, EVENT_IDLE_ENTER, cpu, at_ns)->idle_enter.state = state;
}

static void put_cpu(struct batch *batch, const struct laptop *laptop, unsigned cpu, uint64_t *seed)
{
    struct event fact = event_make(FACT_CPU, cpu, 0);
    fact.place.core = 1 + cpu - cpu % CPUS_PER_CORE;
    fact.place.package = 1;
    fact_put(&batch->facts, &fact, NULL);
    fact = event_make(FACT_IDLE_STATE, cpu, 0);
    for (; fact.state.index < STATE_COUNT && laptop->requests[fact.state.index].name;
         fact.state.index++)
        fact_put(&batch->facts, &fact, laptop->requests[fact.state.index].name);
    if (laptop->core_deep_percent > 0 && cpu % CPUS_PER_CORE == 0)
        gauge_add(&batch->events, GAUGE_CORE_C7, cpu, 0, laptop->core_deep_percent);

    int64_t mean_ns = NS_PER_S * CPU_COUNT / laptop->wakes_per_s;
    event_add(&batch->events, EVENT_CPU_STATE, cpu, 0)->cpu_state.activity = ACTIVITY_BUSY;
    int64_t at_ns = cpu == 0 ? laptop->busy_ns : mean_ns * cpu / CPU_COUNT;
    while (at_ns + WORK_NS < LENGTH_S * NS_PER_S) {
        put_sleep(batch, laptop, cpu, at_ns + WORK_NS, seed);
        double sleep_ns = (double)(mean_ns - WORK_NS);
        at_ns +=
            WORK_NS + (int64_t)(sleep_ns * (laptop->is_periodic ? 1 : -log(next_fraction(seed))));
        if (at_ns < LENGTH_S * NS_PER_S)
            event_add(&batch->events, EVENT_IDLE_EXIT, cpu, at_ns)->idle_exit.state = STATE_NONE;
    }
}

static const char *finding_on(struct laptop laptop)
{
    static char text[TEXT_LIMIT_BYTES];
    struct batch batch = {0};
    uint64_t seed = 1;
    for (unsigned cpu = 0; cpu < CPU_COUNT; cpu++)
        put_cpu(&batch, &laptop, cpu, &seed);
    gauge_add(&batch.events, GAUGE_PACKAGE_C2, 0, 0, 20);
    gauge_add(&batch.events, GAUGE_PACKAGE_C3, 0, 0, laptop.package_c3_percent);
    gauge_add(&batch.events, GAUGE_PACKAGE_C8, 0, 0, laptop.package_c8_percent);
    struct bytes file = record_batch(&batch, CPU_COUNT, LENGTH_S * NS_PER_S);
    struct model *model = model_create(&(struct model_settings){0});
    read_capture(&file, (struct chunk_sink){model_take, model});
    text[0] = '\0';
    power_words_finding(model, model_totals(model), text, sizeof text);
    model_destroy(model);
    ARRAY_FREE(&file);
    return text;
}

TEST(a_laptop_at_rest_whose_package_is_stuck_is_a_finding)
{
    static const struct request *const tables[] = {native, acpi, driverless};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        assert_contains(finding_on((struct laptop){tables[i], 100, .core_deep_percent = 96}),
                        "never gets past C2.");
        assert_contains(finding_on((struct laptop){tables[i], 1000, .core_deep_percent = 91,
                                                   .package_c3_percent = 40}),
                        "never gets past C3.");
    }
    assert_contains(finding_on((struct laptop){native, .wakes_per_s = 1000}),
                    "never gets past C2.");
}

TEST(a_package_that_had_no_real_chance_is_none)
{
    static const struct laptop laptops[] = {
        {native, 300, .core_deep_percent = 95, .package_c8_percent = 30},
        {native, 1000, .is_periodic = true, .core_deep_percent = 91},
        {native, 4000, .core_deep_percent = 91},
        {native, 100, .busy_ns = 4 * NS_PER_S},
        {light, .wakes_per_s = 100},
        /* The cores do not follow, or nothing says that they do. */
        {native, 100, .core_deep_percent = 60},
        {acpi, 100, .core_deep_percent = 60},
        {acpi, .wakes_per_s = 100},
        {driverless, .wakes_per_s = 100},
    };
    for (size_t i = 0; i < COUNT_OF(laptops); i++)
        assert_string_equal(finding_on(laptops[i]), "");
}

RUN_TESTS(T(a_laptop_at_rest_whose_package_is_stuck_is_a_finding),
          T(a_package_that_had_no_real_chance_is_none))
