#include "views/reports/metric.h"

#include "decode/support/text.h"
#include "views/reports/writer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* An object of the report, and those that it lies in. */
struct scope {
    const struct value *object;
    const struct scope *outer;
};

struct sample_gathering {
    const struct metric *metric;
    struct metric_samples list;
    double window_ns;
};

size_t metric_label_count(const struct metric *metric)
{
    size_t count = 0;
    while (count < LABEL_LIMIT && metric->labels[count].name)
        count++;
    return count;
}

/* Numbers come in their own order, and before any name. */
static int compare_label(const char *a, const char *b)
{
    size_t a_digits = a[strspn(a, "0123456789")] ? SIZE_MAX : strlen(a);
    size_t b_digits = b[strspn(b, "0123456789")] ? SIZE_MAX : strlen(b);
    return a_digits != b_digits ? ORDER(a_digits, b_digits) : strcmp(a, b);
}

int metric_compare_labels(const void *one_sample, const void *other_sample)
{
    const struct metric_sample *a = one_sample, *b = other_sample;
    int order = 0;
    for (size_t i = 0; order == 0 && i < LABEL_LIMIT && a->labels[i]; i++)
        order = compare_label(a->labels[i], b->labels[i]);
    return order;
}

/* Code in no known module goes by its address, which is another in each run. */
static void hide_addresses(char *stack)
{
    for (char *at = stack; (at = strstr(at, "0x")); at++) {
        const char *end = at + 2 + strspn(at + 2, "0123456789abcdef");
        if (at > stack && at[-1] != ' ')
            continue;
        *at = '?';
        memmove(at + 1, end, strlen(end) + 1);
    }
}

/* It is cleaned and cut before rows are joined, so that no two can end up looking alike. */
static char *label_text(const struct scope *scope, const char *key)
{
    const struct value *value = NULL;
    struct bytes whole = {0};
    char text[LABEL_BYTES];
    for (; scope && !value; scope = scope->outer)
        value = value_get(scope->object, key);
    writer_put_clean_text(&whole, value && value->text ? value->text : "");
    text_copy(text, sizeof text, (const char *)whole.items);
    ARRAY_FREE(&whole);
    return array_duplicate(text, strlen(text) + 1);
}

static double seen_ns(const struct scope *scope)
{
    while (scope->outer && !value_get(scope->object, "busy_ns"))
        scope = scope->outer;
    const struct value *row = scope->object;
    double known_ns = value_number(row, "busy_ns") + value_number(row, "idle_ns");
    /* What is too little for a rate is no fair sample of the shares either. */
    bool is_sliver = known_ns > 0 && !is_unknown(value_number(row, "periods")) &&
                     is_unknown(value_number(row, "wakes_per_s"));
    return is_sliver ? (double)NAN : known_ns;
}

double metric_awake_ns(const struct value *report)
{
    double length_ns = value_number(value_get(report, "source"), "duration_ns");
    const struct value *suspensions = value_get(report, "suspensions");
    for (size_t i = 0; suspensions && i < suspensions->members.count; i++)
        length_ns -= value_number(&suspensions->members.items[i], "length_ns");
    return length_ns;
}

/* A dump's lists name only the CPUs that it captured, so they count the machine's only if it has
 * them all. */
static double listed_cpus(const struct value *dump, const struct value *list)
{
    const struct value *captured = value_get(dump, "captured"), *cpus = value_get(dump, "cpus");
    return captured && cpus && captured->members.count == cpus->members.count
               ? (double)list->members.count
               : (double)NAN;
}

static void add_row(struct sample_gathering *self, const struct scope *scope)
{
    const struct metric *metric = self->metric;
    const struct value *value = value_get(scope->object, metric->key);
    if (!value || (metric->sums_known_rows && is_unknown(value->number)))
        return;
    struct metric_sample *sample = ARRAY_PUSH(&self->list);
    *sample = (struct metric_sample){
        .value = metric->aggregation == AGGREGATE_LISTED_CPUS ? listed_cpus(scope->object, value)
                                                              : value->number,
        .largest = scope->object,
        .divisor = metric->aggregation == AGGREGATE_PER_SEEN_TIME ? seen_ns(scope) : 1};
    for (size_t i = 0; i < metric_label_count(metric); i++) {
        const struct label *label = &metric->labels[i];
        sample->labels[i] = label_text(scope, label->key ? label->key : label->name);
        if (strcmp(label->name, "stack") == 0)
            hide_addresses(sample->labels[i]);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the path */
static void gather(struct sample_gathering *self, const struct scope *scope, size_t step)
{
    const struct metric *metric = self->metric;
    if (step == COUNT_OF(metric->path) || !metric->path[step]) {
        add_row(self, scope);
        return;
    }
    const struct value *next = value_get(scope->object, metric->path[step]);
    if (!next)
        return;
    if (next->type != VALUE_LIST) {
        gather(self, &(struct scope){next, scope}, step + 1);
        return;
    }
    bool is_last = step + 1 == COUNT_OF(metric->path) || !metric->path[step + 1];
    self->list.is_known |= metric->empty_means_none && is_last && next->members.count == 0;
    ARRAY_EACH (member, &next->members)
        gather(self, &(struct scope){member, scope}, step + 1);
}

static double finished_value(const struct sample_gathering *self, const struct metric_sample *total)
{
    switch (self->metric->aggregation) {
    case AGGREGATE_MEAN: return total->value / total->divisor;
    case AGGREGATE_PER_SEEN_TIME: return 100 * total->value / total->divisor;
    case AGGREGATE_PER_WINDOW:
        return (self->metric->unit == UNIT_PERCENT ? 100 : 1e9) * total->value / self->window_ns;
    default: return total->value;
    }
}

static void free_labels(struct metric_sample *sample)
{
    for (size_t i = 0; i < LABEL_LIMIT; i++)
        free(sample->labels[i]);
}

static void aggregate_rows(struct sample_gathering *self)
{
    struct metric_samples *list = &self->list;
    size_t kept = 0;
    ARRAY_SORT(list, metric_compare_labels);
    for (size_t at = 0; at < list->count;) {
        struct metric_sample total = list->items[at++];
        double largest_value = total.value;
        for (; at < list->count && metric_compare_labels(&total, &list->items[at]) == 0; at++) {
            struct metric_sample *row = &list->items[at];
            total.largest = row->value > largest_value ? row->largest : total.largest;
            largest_value = MAX(largest_value, row->value);
            total.value = self->metric->aggregation == AGGREGATE_MAX ? MAX(total.value, row->value)
                                                                     : total.value + row->value;
            total.divisor += row->divisor;
            free_labels(row);
        }
        total.value = finished_value(self, &total);
        if (is_unknown(total.value))
            free_labels(&total);
        else
            list->items[kept++] = total;
    }
    list->count = kept;
    list->is_known |= kept > 0;
}

struct metric_samples metric_samples_of(const struct value *report, const struct metric *metric)
{
    struct sample_gathering self = {.metric = metric, .window_ns = metric_awake_ns(report)};
    gather(&self, &(struct scope){report, NULL}, 0);
    aggregate_rows(&self);
    return self.list;
}

const struct metric_sample *metric_samples_find(const struct metric_samples *list,
                                                const struct metric_sample *like)
{
    return list->count > 0
               ? bsearch(like, list->items, list->count, sizeof *like, metric_compare_labels)
               : NULL;
}

void metric_samples_free(struct metric_samples *list)
{
    ARRAY_EACH (sample, list)
        free_labels(sample);
    ARRAY_FREE(list);
}
