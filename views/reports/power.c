#include "views/reports/power.h"

#include "views/reports/gauges.h"
#include "views/reports/power_text.h"
#include "views/text/gauge_words.h"
#include "views/text/power_words.h"

static void write_draw(struct writer *writer, struct power_draw draw)
{
    writer_real(writer, "watts", draw.watts);
    writer_count_if(writer, "energy_uj", draw.known_ns > 0, to_count(draw.joules * 1e6 + 0.5));
    writer_ns(writer, "known_ns", draw.known_ns);
}

static void write_machine(const struct report *report, struct writer *writer)
{
    writer_object(writer, gauge_words_list_key(SCOPE_MACHINE));
    writer_text(writer, "basis", power_basis_name(power_basis(report->model)));
    write_draw(writer, power_draw_of(report->figures, GAUGE_WATTS, 0));
    gauges_write(report, writer, SCOPE_MACHINE, 0);
    writer_end(writer);
}

static void write_zones(const struct report *report, struct writer *writer)
{
    struct power_zones zones = power_zones_of(report->model, report->figures);
    writer_list(writer, gauge_words_list_key(SCOPE_ZONE));
    ARRAY_EACH (zone, &zones) {
        writer_object(writer, NULL);
        writer_text(writer, "name",
                    zone->name[0] ? zone->name
                                  : power_words_zone(&report->model->facts, zone->id).text);
        writer_text(writer, "kind", power_zone_kind_name(zone->kind));
        writer_count_if(writer, "package", zone->package >= 0, (uint64_t)zone->package);
        write_draw(writer, power_draw_of(report->figures, GAUGE_ZONE_WATTS, zone->id));
        gauges_write(report, writer, SCOPE_ZONE, zone->id);
        writer_end(writer);
    }
    writer_end(writer);
    ARRAY_FREE(&zones);
}

static void write_battery(const struct report *report, struct writer *writer)
{
    struct power_battery battery = power_battery_of(report->model, report->figures);
    if (!battery.exists) {
        writer_null(writer, "battery");
        return;
    }
    writer_object(writer, "battery");
    writer_text(writer, "status", power_battery_status_name(battery.status));
    write_draw(writer, battery.draw);
    writer_real(writer, "charge_percent", battery.charge_percent);
    writer_ns(writer, "left_ns", battery.left_ns);
    writer_end(writer);
}

static void write_residency(struct writer *writer, struct power_residency residency)
{
    writer_list(writer, "residency");
    ARRAY_EACH (share, &residency) {
        writer_object(writer, NULL);
        writer_text(writer, "name", share->row->state);
        writer_real(writer, "percent", share->percent);
        writer_end(writer);
    }
    writer_end(writer);
    writer_real(writer, "rest_percent", residency.rest_percent);
}

/* A core's residency stands with each of its CPUs, so cores are listed only for other gauges. */
static void write_parts(const struct report *report, struct writer *writer, enum gauge_scope scope)
{
    bool has_any = gauges_has_any(report, scope);
    if (scope == SCOPE_CORE && !has_any)
        return;
    struct gauge_ids ids = gauge_ids_of(model_machine(report->model), report->figures, scope);
    if (!has_any && power_residency_of(report->figures, scope, &ids).count == 0)
        ids.count = 0;
    writer_list(writer, gauge_words_list_key(scope));
    ARRAY_EACH (id, &ids) {
        writer_object(writer, NULL);
        writer_integer(writer, gauge_scope_key(scope), *id);
        if (scope == SCOPE_PACKAGE)
            write_residency(writer, power_package_residency(report->figures, (unsigned)*id));
        gauges_write(report, writer, scope, (unsigned)*id);
        writer_end(writer);
    }
    writer_end(writer);
    ARRAY_FREE(&ids);
}

static void write_cpus(const struct report *report, struct writer *writer)
{
    writer_list(writer, gauge_words_list_key(SCOPE_CPU));
    ARRAY_EACH (processor, &model_machine(report->model)->cpus) {
        unsigned cpu = (unsigned)processor->cpu;
        double mhz = gauge_mean_of(report->figures, cpu, GAUGE_DELIVERED_MHZ);
        writer_cpu_object(writer, cpu);
        writer_count_if(writer, "delivered_mhz", !is_unknown(mhz), to_count(mhz + 0.5));
        write_residency(writer, power_core_residency(report->figures, processor));
        gauges_write(report, writer, SCOPE_CPU, cpu);
        writer_end(writer);
    }
    writer_end(writer);
}

static void write_power(const struct report *report, struct writer *writer, const char *key)
{
    char finding[TEXT_LIMIT_BYTES] = "";
    power_words_finding(report->model, report->figures, finding, sizeof finding);
    writer_object(writer, key);
    write_machine(report, writer);
    write_zones(report, writer);
    write_battery(report, writer);
    write_parts(report, writer, SCOPE_PACKAGE);
    write_parts(report, writer, SCOPE_CORE);
    write_cpus(report, writer);
    writer_text(writer, "finding", finding);
    writer_end(writer);
}

const struct section power_section = {.key = "power",
                                      .unavailable = power_unavailable,
                                      .write = write_power,
                                      .print = power_text_print};
