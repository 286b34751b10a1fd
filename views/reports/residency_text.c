#include "views/reports/residency_text.h"

#include "views/model/idle/idle.h"
#include "views/model/power/power.h"
#include "views/reports/table.h"
#include "views/text/hwp_words.h"

#include <math.h>

enum { LISTED_CPU_LIMIT = 32 }; /* with more, those of one kind in a package share a row */

/* What a table has, which is what any of its rows has. */
struct residency_columns {
    const struct processor *namer; /* of the requested states */
    bool requested[ACTIVITY_COUNT];
    struct power_residency measured;
    bool has_mhz;
};

struct residency_line {
    struct word name;
    struct idle_figures requested;
    struct power_residency measured;
    double mhz;
};

static struct residency_columns columns_for(const struct report *report,
                                            const struct residency_line *total)
{
    struct residency_columns columns = {.namer = machine_cpu(model_machine(report->model), CPU_ALL),
                                        .measured = total->measured,
                                        .has_mhz = !is_unknown(total->mhz)};
    const struct idle_figures *idle = &total->requested;
    if (idle->idle_ns + idle->time_ns[ACTIVITY_BUSY] == 0)
        return columns;
    for (unsigned activity = 0; activity < ACTIVITY_COUNT; activity++)
        columns.requested[activity] =
            activity == ACTIVITY_BUSY ||
            (activity != ACTIVITY_OFFLINE && idle_percent(idle, idle->time_ns[activity]) >= 0.05);
    return columns;
}

static void put_titles(const struct report *report, struct table *table,
                       const struct residency_columns *columns, const char *owner,
                       const char *requested)
{
    table_cell(table, "%s", owner);
    if (columns->requested[ACTIVITY_BUSY])
        table_begin_group(table, requested);
    for (unsigned activity = 0; activity < ACTIVITY_COUNT; activity++)
        if (columns->requested[activity])
            table_cell(table, "%s%%", idle_share_name(report->model, columns->namer, activity));
    if (columns->measured.count > 0) {
        table_begin_group(table, "measured");
        table_cell(table, "other%%");
    }
    ARRAY_EACH (share, &columns->measured)
        table_cell(table, "%s%%", share->row->state);
    if (columns->has_mhz) {
        table_begin_group(table, "delivered");
        table_cell(table, "MHz");
    }
    table_end_row(table);
}

static double percent_in(const struct power_residency *residency, const struct gauge_row *row)
{
    ARRAY_EACH (share, residency)
        if (share->row == row)
            return share->percent;
    return NAN;
}

static void put_line(struct table *table, const struct residency_columns *columns,
                     const struct residency_line *line)
{
    table_cell(table, "%s", line->name.text);
    for (unsigned activity = 0; activity < ACTIVITY_COUNT; activity++)
        if (columns->requested[activity])
            table_cell(table, "%s",
                       format_percent(idle_activity_percent(&line->requested, activity)).text);
    if (columns->measured.count > 0)
        table_cell(table, "%s", format_percent(line->measured.rest_percent).text);
    ARRAY_EACH (share, &columns->measured)
        table_cell(table, "%s", format_percent(percent_in(&line->measured, share->row)).text);
    if (columns->has_mhz)
        table_cell(table, "%s", hwp_words_whole(line->mhz).text);
    table_end_row(table);
}

static bool is_alike(const struct processor *a, const struct processor *b)
{
    return a->place.package == b->place.package && a->core_class == b->core_class;
}

/* The mean of those among `count` CPUs that are like the first, or with `takes_all` of them all. */
static struct residency_line line_of(const struct report *report, const struct processor *first,
                                     size_t count, bool takes_all)
{
    struct residency_line line = {0};
    struct gauge_ids cpus = {0}, cores = {0};
    for (const struct processor *processor = first; processor < first + count; processor++) {
        if (!takes_all && !is_alike(first, processor))
            continue;
        struct idle_figures idle =
            idle_figures_of(report->model, report->figures, (unsigned)processor->cpu);
        idle_figures_add(&line.requested, &idle);
        *ARRAY_PUSH(&cpus) = processor->cpu;
        if (processor->place.core)
            *ARRAY_PUSH(&cores) = processor->place.core - 1;
    }
    line.measured = power_residency_of(report->figures, SCOPE_CORE, &cores);
    line.mhz = gauge_joint_value(report->figures, gauge_row(GAUGE_DELIVERED_MHZ), &cpus);
    line.name = cpus.count == 1 ? format_word("%d %.1s", (int)first->cpu, &first->core_class)
                                : format_word("%zu%s%.1s in package %d", cpus.count,
                                              first->core_class ? " " : "", &first->core_class,
                                              (int)MAX(first->place.package, 1) - 1);
    ARRAY_FREE(&cpus);
    ARRAY_FREE(&cores);
    return line;
}

/* A mean of many would hide the one core that keeps its package awake. */
static void put_groups(const struct report *report, struct table *table,
                       const struct residency_columns *columns)
{
    const struct machine *machine = model_machine(report->model);
    const struct processor *cpus = machine->cpus.items, *most_awake = NULL;
    double most_percent = 0;
    for (size_t i = 0; i < machine->cpus.count; i++) {
        size_t first = 0;
        while (!is_alike(&cpus[first], &cpus[i]))
            first++;
        if (first == i) {
            struct residency_line line = line_of(report, &cpus[i], machine->cpus.count - i, false);
            put_line(table, columns, &line);
        }
        double percent = power_core_residency(report->figures, &cpus[i]).rest_percent;
        if (percent > most_percent) {
            most_percent = percent;
            most_awake = &cpus[i];
        }
    }
    if (!most_awake)
        return;
    struct residency_line line = line_of(report, most_awake, 1, true);
    line.name = format_word("most awake: CPU %d", (int)most_awake->cpu);
    put_line(table, columns, &line);
}

static bool print_cpus(const struct report *report, struct bytes *out)
{
    const struct machine *machine = model_machine(report->model);
    if (machine->cpus.count == 0)
        return false;
    struct residency_line total = line_of(report, machine->cpus.items, machine->cpus.count, true);
    struct residency_columns columns = columns_for(report, &total);
    struct table table = {0};
    bool is_listed = machine->cpus.count <= LISTED_CPU_LIMIT;
    if (total.measured.count == 0) /* the section of performance has the frequencies too */
        return false;
    put_titles(report, &table, &columns, is_listed ? "CPU" : "CPUs", "requested");
    for (size_t i = 0; is_listed && i < machine->cpus.count; i++) {
        struct residency_line line = line_of(report, &machine->cpus.items[i], 1, true);
        put_line(&table, &columns, &line);
    }
    if (!is_listed)
        put_groups(report, &table, &columns);
    bytes_printf(out, "\n");
    table_finish(&table, out);
    return true;
}

static bool print_packages(const struct report *report, struct bytes *out)
{
    struct gauge_ids ids =
        gauge_ids_of(model_machine(report->model), report->figures, SCOPE_PACKAGE);
    struct residency_line line = {
        .requested = idle_figures_of(report->model, report->figures, CPU_ALL),
        .measured = power_residency_of(report->figures, SCOPE_PACKAGE, &ids),
        .mhz = NAN};
    struct residency_columns columns = columns_for(report, &line);
    struct table table = {0};
    if (columns.measured.count > 0) {
        put_titles(report, &table, &columns, "package", "requested by all CPUs");
        ARRAY_EACH (id, &ids) {
            line.name = format_word("%u", (unsigned)*id);
            line.measured = power_package_residency(report->figures, (unsigned)*id);
            put_line(&table, &columns, &line);
        }
        bytes_printf(out, "\n");
        table_finish(&table, out);
    }
    ARRAY_FREE(&ids);
    return columns.measured.count > 0;
}

void residency_text_print(const struct report *report, struct bytes *out)
{
    bool has_packages = print_packages(report, out);
    if (print_cpus(report, out) || has_packages)
        bytes_printf(out,
                     "  (the OS requests, and the hardware measures; \"other\" is at work, or in "
                     "no counted state)\n");
}
