#include "views/reports/openmetrics.h"

#include "decode/support/text.h"
#include "views/reports/metric_table.h"

/* Of a metric whose labels are names, only so many rows get a series of their own. */
enum { SERIES_LIMIT = 20 };

/* Each report stands alone, so nothing counts up from one to the next: all are gauges. */
static void put_heading(struct bytes *out, const char *name, const char *help)
{
    bytes_printf(out, "# HELP waketop_%s %s\n# TYPE waketop_%s gauge\n", name, help, name);
}

static void put_single(struct bytes *out, const char *name, const char *help, double value)
{
    if (is_unknown(value))
        return;
    put_heading(out, name, help);
    bytes_printf(out, "waketop_%s %.15g\n", name, value);
}

static void put_series(struct bytes *out, const char *name, const struct metric *metric,
                       const struct metric_sample *sample)
{
    bytes_printf(out, "waketop_%s", name);
    for (size_t i = 0; i < metric_label_count(metric); i++) {
        if (metric->labels[i].is_for_diff_only)
            continue;
        bytes_printf(out, "%c%s=\"", i == 0 ? '{' : ',', metric->labels[i].name);
        for (const char *at = sample->labels[i]; *at; at++)
            bytes_printf(out, *at == '"' || *at == '\\' ? "\\%c" : "%c", *at);
        bytes_printf(out, "\"");
    }
    bytes_printf(out, "%s %.12g\n", metric_label_count(metric) > 0 ? "}" : "",
                 sample->value * unit_table[metric->unit].base_factor);
}

static int largest_first(const void *one, const void *other)
{
    const struct metric_sample *a = one, *b = other;
    return a->value != b->value ? ORDER(b->value, a->value) : metric_compare_labels(a, b);
}

/* A routine in no known driver goes by its address, and every user may read the metrics. */
static bool shows_address(const struct metric *metric, const struct metric_sample *sample)
{
    for (size_t i = 0; i < metric_label_count(metric); i++)
        if (strcmp(metric->labels[i].name, "module") == 0)
            return text_starts_with(sample->labels[i], "0x");
    return false;
}

/* What a battery gives is no secret. A late reading may reach back beyond the window. */
static bool tells_too_much(const struct value *report, const struct metric *metric,
                           const struct metric_sample *sample)
{
    if (metric->unit != UNIT_WATTS)
        return false;
    double window_ns = value_number(value_get(report, "source"), "duration_ns");
    const char *basis = value_text(sample->largest, "basis");
    bool is_battery = sample->largest == value_get(value_get(report, "power"), "battery") ||
                      (basis && strcmp(basis, "battery") == 0);
    bool is_rows_own = strcmp(metric->key, "watts") == 0; /* its row tells of no other gauge */
    double known_ns = is_rows_own ? value_number(sample->largest, "known_ns") : window_ns;
    return !(is_rows_own && is_battery) && MIN(window_ns, known_ns) < OPENMETRICS_LEAST_METERED_NS;
}

static bool has_any_to_tell(const struct value *report, const struct metric *metric,
                            const struct metric_samples *list)
{
    ARRAY_EACH (sample, list)
        if (!tells_too_much(report, metric, sample))
            return true;
    return false;
}

static void put_metric(struct bytes *out, const struct value *report, const struct metric *metric,
                       struct metric_samples *list)
{
    static char others[] = "(others)";
    struct metric_sample rest = {.labels = {others, others, others, others}};
    bool has_rest = false;
    char name[2 * METRIC_NAME_BYTES];
    text_copy(name, sizeof name, metric->name);
    unit_append_key(name, sizeof name, unit_table[metric->unit].base_key);
    put_heading(out, name, metric->help);
    if (metric->is_open)
        ARRAY_SORT(list, largest_first);
    for (size_t i = 0; i < list->count; i++) {
        const struct metric_sample *row = &list->items[i];
        if (tells_too_much(report, metric, row))
            continue;
        if (!metric->is_open || (i < SERIES_LIMIT && metric_compare_labels(row, &rest) != 0 &&
                                 !shows_address(metric, row))) {
            put_series(out, name, metric, row);
            continue;
        }
        has_rest = true;
        rest.value = metric->aggregation == AGGREGATE_MAX ? MAX(rest.value, row->value)
                                                          : rest.value + row->value;
    }
    if (has_rest)
        put_series(out, name, metric, &rest);
}

static void put_source(struct bytes *out, const struct value *report)
{
    const struct value *source = value_get(report, "source");
    const struct value *warnings = value_get(report, "warnings");
    double duration_ns = value_number(source, "duration_ns");
    put_single(out, "window_seconds", "The time that the figures cover.", duration_ns / 1e9);
    put_single(out, "window_end_timestamp_seconds", "When that time ended.",
               (value_number(source, "start_unix_ns") + duration_ns) / 1e9);
    if (value_number(source, "cpu_count") > 0)
        put_single(out, "cpus", "Processors in the capture.", value_number(source, "cpu_count"));
    put_single(out, "lost_records", "Records that the capture lost.", value_number(source, "lost"));
    put_single(out, "warnings", "Warnings about the capture, whose texts go to standard error.",
               (double)warnings->members.count);
}

void openmetrics_write(const struct value *report, struct bytes *out)
{
    struct metric_table metrics = metric_table_make();
    put_source(out, report);
    ARRAY_EACH (metric, &metrics) {
        struct metric_samples list = metric_samples_of(report, metric);
        if (!metric->is_for_diff_only && has_any_to_tell(report, metric, &list))
            put_metric(out, report, metric, &list);
        metric_samples_free(&list);
    }
    bytes_printf(out, "# EOF\n");
    ARRAY_FREE(&metrics);
}
