#include "views/reports/gauges.h"

#include "views/model/gauges/values.h"
#include "views/reports/table.h"
#include "views/text/gauge_words.h"

static const enum gauge_scope part_scopes[] = {SCOPE_PACKAGE, SCOPE_CORE, SCOPE_CPU};

struct listed_gauges {
    const struct gauge_row **items;
    size_t count, capacity;
};

/* Those that the window has, of one scope or with SCOPE_COUNT of all. The caller frees them. */
static struct listed_gauges listed_in(const struct report *report, enum gauge_scope scope)
{
    struct listed_gauges rows = {0};
    GAUGE_EACH (row)
        if (row->home == HOME_POWER && (scope == SCOPE_COUNT || row->scope == scope) &&
            gauge_is_in(report->figures, row))
            *ARRAY_PUSH(&rows) = row;
    return rows;
}

static struct gauge_ids ids_in(const struct report *report, enum gauge_scope scope)
{
    return gauge_ids_of(model_machine(report->model), report->figures, scope);
}

static double machine_value(const struct report *report, const struct gauge_row *row)
{
    struct gauge_ids ids = ids_in(report, row->scope);
    double value = gauge_joint_value(report->figures, row, &ids);
    ARRAY_FREE(&ids);
    return value;
}

static void write_parts(const struct report *report, struct writer *writer, enum gauge_scope scope)
{
    struct listed_gauges rows = listed_in(report, scope);
    if (rows.count == 0)
        return;
    struct gauge_ids ids = ids_in(report, scope);
    writer_list(writer, gauge_words_list_key(scope));
    ARRAY_EACH (id, &ids) {
        if (scope == SCOPE_CPU) {
            writer_cpu_object(writer, (unsigned)*id);
        } else {
            writer_object(writer, NULL);
            writer_integer(writer, gauge_scope_key(scope), *id);
        }
        ARRAY_EACH (row, &rows)
            writer_real(writer, gauge_words_key(*row).text,
                        gauge_value(report->figures, *row, (unsigned)*id));
        writer_end(writer);
    }
    writer_end(writer);
    ARRAY_FREE(&ids);
    ARRAY_FREE(&rows);
}

static void write_gauges(const struct report *report, struct writer *writer, const char *key)
{
    struct listed_gauges rows = listed_in(report, SCOPE_COUNT);
    writer_object(writer, key);
    writer_object(writer, gauge_words_list_key(SCOPE_MACHINE));
    ARRAY_EACH (row, &rows)
        writer_real(writer, gauge_words_key(*row).text, machine_value(report, *row));
    writer_end(writer);
    for (size_t i = 0; i < COUNT_OF(part_scopes); i++)
        write_parts(report, writer, part_scopes[i]);
    writer_end(writer);
    ARRAY_FREE(&rows);
}

static void print_parts(const struct report *report, enum gauge_scope scope, struct bytes *out)
{
    struct listed_gauges rows = listed_in(report, scope);
    if (rows.count == 0)
        return;
    struct gauge_ids ids = ids_in(report, scope);
    struct table table = {0};
    table_cell(&table, "%s", gauge_words_scope(scope));
    ARRAY_EACH (row, &rows)
        table_cell(&table, "%s", (*row)->label);
    table_end_row(&table);
    ARRAY_EACH (id, &ids) {
        table_cell(&table, "%u", (unsigned)*id);
        ARRAY_EACH (row, &rows) {
            double value = gauge_value(report->figures, *row, (unsigned)*id);
            table_cell(&table, "%s", format_quantity((*row)->unit, value).text);
        }
        table_end_row(&table);
    }
    bytes_printf(out, "\n");
    table_finish(&table, out);
    ARRAY_FREE(&ids);
    ARRAY_FREE(&rows);
}

static void print_gauges(const struct report *report, struct bytes *out)
{
    struct listed_gauges rows = listed_in(report, SCOPE_COUNT);
    struct table table = {.left_aligned = 1 << 2};
    bytes_printf(out, "Gauges: over the time in which each was known\n");
    ARRAY_EACH (row, &rows) {
        table_cell(&table, "%s", (*row)->label);
        table_cell(&table, "%s", format_quantity((*row)->unit, machine_value(report, *row)).text);
        table_cell(&table, "%s", gauge_words_basis(*row).text);
        table_end_row(&table);
    }
    table_finish(&table, out);
    for (size_t i = 0; i < COUNT_OF(part_scopes); i++)
        print_parts(report, part_scopes[i], out);
    ARRAY_FREE(&rows);
}

static bool lacks_gauges(const struct report *report)
{
    return !gauge_has_any_listed(report->figures);
}

const struct section gauges_section = {
    .key = "gauges", .is_left_out = lacks_gauges, .write = write_gauges, .print = print_gauges};
