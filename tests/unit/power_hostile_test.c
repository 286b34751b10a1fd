/* Power events and facts that are well formed but that no machine gives, through every output. */
#include "decode/fact.h"
#include "decode/gauge.h"
#include "decode/support/text.h"
#include "tests/support/automation.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/well_formed.h"

enum { CPUS = 3, LENGTH_S = 6, EVENTS_PER_S = 150 };

static uint64_t seed;

#define ONE_OF(...)                                                                                \
    ((const int64_t[]){                                                                            \
        __VA_ARGS__}[random_below(&seed, COUNT_OF(((const int64_t[]){__VA_ARGS__})))])

static int64_t below(int64_t limit)
{
    return (int64_t)random_below(&seed, (uint64_t)limit);
}

static int64_t any_length_ns(void)
{
    int64_t usual_ns = below(NS_PER_S);
    return ONE_OF(0, 1, usual_ns, NS_PER_S, NS_PER_S, 86400 * NS_PER_S, TIME_LIMIT_NS - 1);
}

/* Some differ only where they are cut, or only in what is made harmless. */
static const char *any_name(void)
{
    static const char *const names[] = {
        "",        "core", "core (package 0)", "zone 1", "(others)", "\x1b[2J\n",
        "\a[2J\t", "\xff", "\"},a=\\\"\\",     "%s%n",   "=1+1",     "\u202e電源"};
    static char name[TEXT_LIMIT_BYTES];
    if (below(4) > 0)
        return names[below(COUNT_OF(names))];
    name[0] = '\0';
    const char *part = below(2) ? "x" : "電";
    for (int64_t count = ONE_OF(20, 64, 330); count > 0; count--)
        text_append(name, sizeof name, "%s", part);
    text_append(name, sizeof name, "%d", (int)below(3));
    return name;
}

static void put_facts(struct bytes *facts, unsigned zone_count)
{
    struct event fact = event_make(FACT_WATTS_BASIS, 0, 0);
    fact.watts_basis.basis = (uint8_t)below(WATTS_BASIS_COUNT + 1);
    fact_put(facts, &fact, NULL);
    for (unsigned cpu = 0; cpu < CPUS; cpu++) {
        fact = event_make(FACT_CPU, cpu, 0);
        fact.place.core = (uint32_t)ONE_OF(0, 1, 2, CPU_LIMIT, UINT32_MAX);
        fact.place.package = (uint32_t)ONE_OF(0, 1, 2, CPU_LIMIT, UINT32_MAX);
        fact_put(facts, &fact, NULL);
    }
    for (unsigned id = 0; id < zone_count + 2; id++) {
        fact = event_make(FACT_ZONE, 0, 0);
        fact.zone.id = (uint16_t)(id < zone_count ? id : ONE_OF(7, ZONE_LIMIT, UINT16_MAX));
        fact.zone.kind = (uint8_t)(below(8) ? below(ZONE_KIND_COUNT + 1) : UINT8_MAX);
        fact.zone.package = (uint16_t)ONE_OF(0, 1, 1, 2, UINT16_MAX);
        fact_put(facts, &fact, any_name());
    }
    fact_put_note(facts, (enum note_topic)ONE_OF(NOTE_NO_POWER, NOTE_NO_ENERGY, NOTE_BATTERY), "%s",
                  any_name());
}

static uint32_t any_steps(void)
{
    int64_t usual = below(10000);
    return (uint32_t)ONE_OF(0, 1, usual, usual, GAUGE_STEP_LIMIT, GAUGE_STEP_LIMIT + 1,
                            GAUGE_UNKNOWN);
}

static void put_event(struct event_list *events, int64_t time_ns)
{
    const struct gauge_row *row = &gauge_table[below((int64_t)gauge_count)];
    unsigned lane = below(5) ? gauge_place_of(row, (unsigned)below(CPUS)).lane
                             : (unsigned)ONE_OF(0, CPU_LIMIT - 1, CPU_PLATFORM, LANE_MEMORY);
    enum event_kind kind = below(8) ? EVENT_GAUGE_MEAN : below(2) ? EVENT_GAUGE : EVENT_BATTERY;
    struct event *event = event_add(events, kind, lane, time_ns);
    if (kind == EVENT_BATTERY) {
        event->battery.status =
            (uint8_t)(below(2) ? BATTERY_DISCHARGING : below(BATTERY_STATUS_COUNT + 2));
        event->battery.charge_permille = (uint16_t)ONE_OF(0, 1, 500, 1001, UINT16_MAX);
        event->battery.energy_mwh = (uint32_t)ONE_OF(0, 1, 50000, UINT32_MAX);
        return;
    }
    event->gauge.gauge = (uint8_t)(below(20) ? row->gauge : UINT8_MAX);
    event->gauge.id =
        (uint16_t)(below(3) ? 0 : ONE_OF(1, ZONE_LIMIT - 1, ZONE_LIMIT, CPU_LIMIT - 1, UINT16_MAX));
    event->gauge.steps = any_steps();
    event->gauge.span_ns = any_length_ns();
    event->gauge.weight_ns = any_length_ns();
}

static struct bytes hostile_recording(unsigned zone_count)
{
    struct batch batch = {0};
    put_facts(&batch.facts, zone_count);
    for (unsigned cpu = 0; cpu < CPUS; cpu++)
        event_add(&batch.events, EVENT_IDLE_ENTER, cpu, 0);
    for (int64_t step = 0; step < LENGTH_S * EVENTS_PER_S; step++)
        put_event(&batch.events, step * NS_PER_S / EVENTS_PER_S);
    for (unsigned id = 0; id < zone_count; id++)
        gauge_add_mean(&batch.events, GAUGE_ZONE_WATTS, id, (struct span){0, NS_PER_S}, id,
                       NS_PER_S);
    event_add(&batch.events, EVENT_SUSPEND, CPU_ALL, 2 * NS_PER_S);
    event_add(&batch.events, EVENT_RESUME, CPU_ALL, 4 * NS_PER_S)->suspension.hardware_ns =
        any_length_ns();
    return record_batch(&batch, CPUS, LENGTH_S * NS_PER_S);
}

/* No name has these letters. */
static void check_text(const char *text)
{
    assert_true(well_formed_text(text, strlen(text)));
    assert_lacks(text, "nan");
    assert_lacks(text, "inf");
}

static void check_reports_and_exports(const struct bytes *file, struct span window)
{
    check_text(report_capture(file, window, REPORT_TEXT));
    check_text(report_capture(file, window, REPORT_CSV));
    const char *text = report_capture(file, window, REPORT_JSON);
    check_text(text);
    assert_contains(text, "\"zones\": [\n");
    text = report_capture(file, window, REPORT_OPENMETRICS);
    check_text(text);
    assert_true(well_formed_metrics(text));
    check_text(automation_export(file, EXPORT_JSONL, window));
    check_text(automation_export(file, EXPORT_TRACE_EVENT, window));
}

static void check_screens(const struct bytes *file)
{
    static const char *const keys[] = {"1", "2", "4", "8", "Enter Down Enter", "End + +", "v Left"};
    struct rig rig;
    rig_open(&rig, file, 160, 50);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        check_text(rig_keys(&rig, keys[i]));
    assert_contains(rig_screen(&rig), "Power: measured");
    rig_close(&rig);
}

static void check_all_outputs(unsigned zone_count)
{
    struct bytes file = hostile_recording(zone_count);
    check_reports_and_exports(&file, (struct span){0});
    check_reports_and_exports(&file, (struct span){300 * NS_PER_MS, 4500 * NS_PER_MS});
    check_screens(&file);
    struct bytes part = record_capture(&file, (struct span){NS_PER_MS, 5 * NS_PER_S});
    check_text(automation_diff(file, part, "watts>+10%", REPORT_TEXT));
    check_text(automation_diff(hostile_recording(zone_count), hostile_recording(zone_count),
                               "watts>+10%", REPORT_JSON));
}

TEST(a_few_zones)
{
    for (unsigned round = 1; round <= 10; round++) {
        seed = round;
        check_all_outputs(round);
    }
}

TEST(as_many_zones_as_there_can_be)
{
    seed = 1;
    check_all_outputs(ZONE_LIMIT);
}

RUN_TESTS(T(a_few_zones), T(as_many_zones_as_there_can_be))
