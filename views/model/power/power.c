#include "views/model/power/power.h"

#include "decode/support/text.h"

#include <math.h>

static const enum note_topic missing_topics[] = {NOTE_NO_POWER, NOTE_NO_ENERGY, NOTE_NO_DISCHARGE,
                                                 NOTE_NO_RESIDENCY, NOTE_NO_DELIVERED};

static bool is_of_linux(const struct model *model)
{
    const struct fact *capture = fact_single(&model->facts, FACT_CAPTURE, 0);
    return capture && capture->event.capture.system == SYSTEM_LINUX;
}

static const struct fact *zone_fact(const struct fact_table *facts, unsigned id)
{
    struct event key = event_make(FACT_ZONE, 0, 0);
    key.zone.id = (uint16_t)id;
    return id < ZONE_LIMIT ? fact_find(facts, &key) : NULL;
}

/* The frequency that Windows logs is one of its performance events, and no sign of these. */
static bool has_figures(const struct model *model)
{
    return model->has_listed_gauges || zone_fact(&model->facts, 0) ||
           power_basis(model) != WATTS_NONE ||
           (model->gauges_seen[GAUGE_DELIVERED_MHZ] && is_of_linux(model));
}

const char *power_unavailable(const struct model *model)
{
    if (has_figures(model))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(missing_topics); i++)
        if (fact_note(&model->facts, missing_topics[i]))
            return fact_note(&model->facts, missing_topics[i]);
    return "They are only read live, and `waketop record` keeps them.";
}

bool power_describe_missing(const struct model *model, char *out, size_t size)
{
    bool lacks_any = false;
    for (size_t i = 0; i < COUNT_OF(missing_topics) && has_figures(model); i++) {
        const char *note = fact_note(&model->facts, missing_topics[i]);
        if (note && !strstr(out, note))
            text_append(out, size, "%s%s", lacks_any ? " " : "", note);
        lacks_any |= note != NULL;
    }
    return lacks_any;
}

struct power_draw power_draw_of(const struct figures *figures, enum gauge gauge, unsigned id)
{
    const struct gauge_row *row = gauge_row(gauge);
    double watts = gauge_value(figures, row, id);
    int64_t known_ns = is_unknown(watts) ? 0 : gauge_known_ns(figures, row, id);
    return (struct power_draw){watts, watts * (double)known_ns / NS_PER_S, known_ns};
}

enum watts_basis power_basis(const struct model *model)
{
    const struct fact *fact = fact_single(&model->facts, FACT_WATTS_BASIS, 0);
    return fact && fact->event.watts_basis.basis < WATTS_BASIS_COUNT ? fact->event.watts_basis.basis
                                                                     : WATTS_NONE;
}

struct power_zone power_zone_of(const struct fact_table *facts, unsigned id)
{
    const struct fact *fact = zone_fact(facts, id);
    if (!fact)
        return (struct power_zone){id, "", ZONE_OTHER, -1};
    unsigned kind = fact->event.zone.kind;
    return (struct power_zone){id, fact->text, kind < ZONE_KIND_COUNT ? kind : ZONE_OTHER,
                               fact->event.zone.package - 1};
}

struct power_zones power_zones_of(struct model *model, const struct figures *figures)
{
    struct power_zones zones = {0};
    struct gauge_ids ids = gauge_ids_of(model_machine(model), figures, SCOPE_ZONE);
    while (zone_fact(&model->facts, (unsigned)zones.count)) {
        struct power_zone zone = power_zone_of(&model->facts, (unsigned)zones.count);
        *ARRAY_PUSH(&zones) = zone;
    }
    int64_t named_count = (int64_t)zones.count;
    ARRAY_EACH (id, &ids)
        if (*id >= named_count && *id < ZONE_LIMIT)
            *ARRAY_PUSH(&zones) = power_zone_of(&model->facts, (unsigned)*id);
    ARRAY_FREE(&ids);
    return zones;
}

struct power_battery power_battery_of(struct model *model, const struct figures *figures)
{
    enum { JOULES_PER_WH = 3600 };
    struct event like = event_make(EVENT_BATTERY, CPU_PLATFORM, 0);
    const struct event *last = last_values_find(model_last_values(model, figures->span), &like);
    struct power_battery battery = {.status = BATTERY_UNKNOWN,
                                    .draw = power_draw_of(figures, GAUGE_BATTERY_WATTS, 0),
                                    .charge_percent = NAN,
                                    .left_ns = TIME_LIMIT_NS};
    battery.exists = last || battery.draw.known_ns > 0;
    if (!last)
        return battery;
    if (last->battery.status < BATTERY_STATUS_COUNT)
        battery.status = last->battery.status;
    if (last->battery.charge_permille > 0)
        battery.charge_percent = MIN((last->battery.charge_permille - 1) / 10.0, 100);
    if (battery.status == BATTERY_DISCHARGING && last->battery.energy_mwh > 0 &&
        battery.draw.watts > 0) {
        double joules = (last->battery.energy_mwh - 1) / 1000.0 * JOULES_PER_WH;
        battery.left_ns = to_ns(to_count(joules / battery.draw.watts + 0.5), NS_PER_S);
    }
    return battery;
}

struct power_residency power_residency_of(const struct figures *figures, enum gauge_scope scope,
                                          const struct gauge_ids *ids)
{
    struct power_residency residency = {0};
    double counted_percent = 0;
    GAUGE_EACH (row) {
        if (!row->state || row->scope != scope || residency.count == COUNT_OF(residency.items))
            continue;
        double percent = gauge_joint_value(figures, row, ids);
        if (is_unknown(percent))
            continue;
        residency.items[residency.count++] = (struct residency_share){row, MIN(percent, 100)};
        counted_percent += percent;
    }
    residency.rest_percent = residency.count ? MAX(100 - counted_percent, 0) : (double)NAN;
    return residency;
}

struct power_residency power_package_residency(const struct figures *figures, unsigned package)
{
    return power_residency_of(figures, SCOPE_PACKAGE,
                              &(struct gauge_ids){&(int64_t){package}, .count = 1});
}

struct power_residency power_core_residency(const struct figures *figures,
                                            const struct processor *processor)
{
    int64_t core = (int64_t)processor->place.core - 1;
    return power_residency_of(figures, SCOPE_CORE, &(struct gauge_ids){&core, .count = core >= 0});
}

int64_t power_hardware_sleep_ns(struct model *model, struct span span)
{
    struct suspensions suspensions = machine_suspensions(model_machine(model), span);
    struct event key = event_make(FACT_SUSPENSION, 0, 0);
    int64_t slept_ns = 0;
    ARRAY_EACH (suspension, &suspensions) {
        key.suspension.at_ns = suspension->from_ns;
        const struct fact *fact = fact_find(&model->facts, &key);
        if (!fact || fact->event.suspension.hardware_ns == 0 || !span_contains(span, *suspension))
            return TIME_LIMIT_NS;
        slept_ns += MIN(fact->event.suspension.hardware_ns - 1, span_length_ns(*suspension));
        slept_ns = MIN(slept_ns, TIME_LIMIT_NS);
    }
    return suspensions.count ? slept_ns : TIME_LIMIT_NS;
}

const char *power_basis_name(enum watts_basis basis)
{
    static const char *const names[WATTS_BASIS_COUNT] = {[WATTS_PACKAGES] = "packages",
                                                         [WATTS_PLATFORM] = "platform",
                                                         [WATTS_ONLY_ZONE] = "zone",
                                                         [WATTS_BATTERY] = "battery"};
    return names[basis < WATTS_BASIS_COUNT ? basis : WATTS_NONE];
}

const char *power_zone_kind_name(enum zone_kind kind)
{
    static const char *const names[ZONE_KIND_COUNT] = {
        [ZONE_OTHER] = "other",       [ZONE_PACKAGE] = "package", [ZONE_CORES] = "cores",
        [ZONE_GRAPHICS] = "graphics", [ZONE_MEMORY] = "memory",   [ZONE_PLATFORM] = "platform"};
    return names[kind < ZONE_KIND_COUNT ? kind : ZONE_OTHER];
}

const char *power_battery_status_name(enum battery_status status)
{
    static const char *const names[BATTERY_STATUS_COUNT] = {[BATTERY_ABSENT] = "absent",
                                                            [BATTERY_UNKNOWN] = "unknown",
                                                            [BATTERY_DISCHARGING] = "discharging",
                                                            [BATTERY_CHARGING] = "charging",
                                                            [BATTERY_NOT_CHARGING] = "not charging",
                                                            [BATTERY_FULL] = "full"};
    return names[status < BATTERY_STATUS_COUNT ? status : BATTERY_UNKNOWN];
}
