#include "views/reports/gauges.h"

#include "views/model/gauges/values.h"
#include "views/reports/table.h"
#include "views/text/gauge_words.h"

static const enum gauge_scope part_scopes[] = {SCOPE_ZONE, SCOPE_PACKAGE, SCOPE_CORE, SCOPE_CPU};

struct listed_gauges {
    const struct gauge_row **items;
    size_t count, capacity;
};

static bool has_own_place(const struct gauge_row *row)
{
    return row->home != HOME_POWER || row->state || row->gauge == GAUGE_WATTS ||
           row->gauge == GAUGE_ZONE_WATTS || row->gauge == GAUGE_BATTERY_WATTS;
}

/* Those that the window has, of one scope or with SCOPE_COUNT of all. The caller frees them. */
static struct listed_gauges listed_in(const struct report *report, enum gauge_scope scope)
{
    struct listed_gauges rows = {0};
    GAUGE_EACH (row)
        if (!has_own_place(row) && (scope == SCOPE_COUNT || row->scope == scope) &&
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

bool gauges_has_any(const struct report *report, enum gauge_scope scope)
{
    struct listed_gauges rows = listed_in(report, scope);
    bool has_any = rows.count > 0;
    ARRAY_FREE(&rows);
    return has_any;
}

void gauges_write(const struct report *report, struct writer *writer, enum gauge_scope scope,
                  unsigned id)
{
    struct listed_gauges rows = listed_in(report, scope == SCOPE_MACHINE ? SCOPE_COUNT : scope);
    ARRAY_EACH (row, &rows)
        writer_real(writer, gauge_words_key(*row).text,
                    scope == SCOPE_MACHINE ? machine_value(report, *row)
                                           : gauge_value(report->figures, *row, id));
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
        table_cell(&table, "%s",
                   scope == SCOPE_ZONE
                       ? gauge_words_owner(&report->model->facts, scope, (unsigned)*id).text
                       : format_word("%u", (unsigned)*id).text);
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

void gauges_print(const struct report *report, struct bytes *out)
{
    struct listed_gauges rows = listed_in(report, SCOPE_COUNT);
    struct table table = {.left_aligned = 1 << 2};
    bytes_printf(out, "%s", rows.count > 0 ? "\n" : "");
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
