#include "views/reports/power_text.h"

#include "decode/support/text.h"
#include "views/reports/gauges.h"
#include "views/reports/residency_text.h"
#include "views/reports/table.h"
#include "views/text/hwp_words.h"
#include "views/text/power_words.h"

/* The first reading comes a moment after the start, which is not worth a remark. */
static bool is_part_of(struct power_draw draw, int64_t whole_ns)
{
    return draw.known_ns > 0 && whole_ns - draw.known_ns > MIN(whole_ns / 20, 50 * NS_PER_MS);
}

static int64_t awake_ns(const struct report *report)
{
    struct span window = report->figures->span;
    return span_length_ns(window) - machine_suspended_ns(model_machine(report->model), window);
}

static void put_draw(const struct report *report, struct table *table, const char *name,
                     struct power_draw draw, const char *remark)
{
    table_cell(table, "%s", name);
    table_cell(table, "%s", format_quantity(UNIT_WATTS, draw.watts).text);
    table_cell(table, "%s", power_words_joules(draw.joules).text);
    table_cell(table, "%s%s", remark,
               is_part_of(draw, awake_ns(report))
                   ? format_word("; known for %s", format_length(draw.known_ns).text).text
                   : "");
    table_end_row(table);
}

static const char *meaning_of(enum zone_kind kind)
{
    static const char *const meanings[ZONE_KIND_COUNT] = {
        [ZONE_OTHER] = "a zone",  [ZONE_PACKAGE] = "a package, with its cores and graphics",
        [ZONE_CORES] = "cores",   [ZONE_GRAPHICS] = "graphics",
        [ZONE_MEMORY] = "memory", [ZONE_PLATFORM] = "the whole platform"};
    return meanings[kind];
}

/* Packages and memory lie apart, and so do cores and graphics. Any other may hold the rest. */
static bool any_overlap(const struct power_zones *zones, const struct power_battery *battery)
{
    size_t counts[ZONE_KIND_COUNT] = {0};
    size_t battery_count = battery->draw.known_ns > 0;
    ARRAY_EACH (zone, zones)
        counts[zone->kind]++;
    return (counts[ZONE_PACKAGE] > 0 && counts[ZONE_CORES] + counts[ZONE_GRAPHICS] > 0) ||
           (counts[ZONE_PLATFORM] + counts[ZONE_OTHER] + battery_count > 0 &&
            zones->count + battery_count > 1);
}

static void print_draws(const struct report *report, struct bytes *out)
{
    struct model *model = report->model;
    struct power_zones zones = power_zones_of(model, report->figures);
    struct power_battery battery = power_battery_of(model, report->figures);
    struct table table = {.left_aligned = 1 << 3};
    ARRAY_EACH (zone, &zones)
        put_draw(report, &table, power_words_zone(&model->facts, zone->id).text,
                 power_draw_of(report->figures, GAUGE_ZONE_WATTS, zone->id),
                 meaning_of(zone->kind));
    if (battery.exists)
        put_draw(report, &table, "battery", battery.draw, power_words_battery(&battery).text);
    table_finish(&table, out);
    if (any_overlap(&zones, &battery))
        bytes_printf(out, "  (these overlap, so they do not add up)\n");
    ARRAY_FREE(&zones);
}

void power_text_print(const struct report *report, struct bytes *out)
{
    struct power_draw draw = power_draw_of(report->figures, GAUGE_WATTS, 0);
    char missing[TEXT_LIMIT_BYTES] = "";
    bytes_printf(out, "Power: ");
    if (draw.known_ns > 0)
        bytes_printf(out, "%s drew %s, or %s in %s\n", power_words_basis(report->model).text,
                     format_quantity(UNIT_WATTS, draw.watts).text,
                     power_words_joules(draw.joules).text, format_length(draw.known_ns).text);
    else
        bytes_printf(out, "the machine's watts are not known\n");
    print_draws(report, out);
    if (power_describe_missing(report->model, missing, sizeof missing))
        table_put_paragraph(out, "  ", missing);
    residency_text_print(report, out);
    gauges_print(report, out);
}

static void print_run(const struct report *report, struct bytes *out)
{
    struct power_draw draw = power_draw_of(report->figures, GAUGE_WATTS, 0);
    char text[TEXT_LIMIT_BYTES] = "";
    if (!report->command_ended || draw.known_ns == 0)
        return;
    int64_t run_ns = span_length_ns(report->model->span);
    if (is_part_of(draw, run_ns))
        text_append(text, sizeof text, "In %s of the run's %s", format_length(draw.known_ns).text,
                    format_length(run_ns).text);
    text_append(text, sizeof text, "%s, %s used %s (%s) for all that ran, not the command alone.",
                text[0] ? "" : "In the run", power_words_basis(report->model).text,
                power_words_joules(draw.joules).text, format_quantity(UNIT_WATTS, draw.watts).text);
    table_put_paragraph(out, "", text);
}

void power_text_print_summary(const struct report *report, struct bytes *out)
{
    char finding[TEXT_LIMIT_BYTES] = "", caps[TEXT_LIMIT_BYTES] = "";
    print_run(report, out);
    if (power_words_finding(report->model, report->figures, finding, sizeof finding))
        table_put_paragraph(out, "", finding);
    if (hwp_words_caps(report->model, report->figures, caps, sizeof caps))
        table_put_paragraph(out, "", caps);
}
