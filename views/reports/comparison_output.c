#include "views/reports/comparison_output.h"

#include "decode/support/text.h"
#include "views/reports/table.h"
#include "views/reports/writer.h"
#include "views/text/format.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    COMPARISON_SCHEMA = 1,
    PRINTED_LIMIT = 25,
    PRINTED_LIMIT_PER_METRIC = 6,
    ROW_NAME_BYTES = 56
};

static struct word format_step(const struct change *change)
{
    double step = change->after - change->before;
    char sign = step < 0 ? '-' : '+';
    if (change->metric->unit == UNIT_PERCENT)
        return format_word("%c%.*f points", sign, fabs(step) < 0.05 ? 3 : 1, fabs(step));
    return format_word("%c%s", sign, format_quantity(change->metric->unit, fabs(step)).text);
}

static struct word format_proportion(const struct change *change)
{
    double percent = comparison_change_percent(change);
    if (change->metric->unit == UNIT_PERCENT)
        return (struct word){""};
    if (is_unknown(percent))
        return format_word("%s", change->before == 0 ? "new" : "");
    return percent >= 900 ? format_word("x%.0f", 1 + percent / 100)
                          : format_word(fabs(percent) < 10 ? "%+.1f%%" : "%+.0f%%", percent);
}

/* Such as "CPU 2 C6", "noisy/tick-1k (timer)" or "redis-server in aeMain < main". */
static void name_row(const struct change *change, char out[ROW_NAME_BYTES])
{
    char whole[LABEL_LIMIT * LABEL_BYTES] = "";
    for (size_t i = 0; i < metric_label_count(change->metric); i++) {
        const char *name = change->metric->labels[i].name, *text = change->row->labels[i];
        const char *gap = !whole[0] ? "" : strcmp(name, "thread") == 0 ? "/" : " ";
        if (strcmp(name, "stack") == 0) { /* its kind is in the title */
            text_append(whole, sizeof whole, "%s%s", whole[0] ? " in " : "", text);
            break;
        }
        if (strcmp(name, "zone") == 0) { /* its package tells it from its namesakes */
            const char *package = change->row->labels[i + 1];
            text_append(whole, sizeof whole, "zone %s", text);
            if (package[0] && strcmp(package, "0") != 0 && !strstr(text, package))
                text_append(whole, sizeof whole, " (package %s)", package);
            break;
        }
        if (strcmp(name, "cpu") == 0)
            text_append(whole, sizeof whole, "CPU %s", text);
        else if (strcmp(name, "basis") == 0)
            text_append(whole, sizeof whole, "the %s", text);
        else if (strcmp(name, "core") == 0 || strcmp(name, "package") == 0)
            text_append(whole, sizeof whole, "%s %s", name, text);
        else if (strcmp(name, "index") == 0)
            text_append(whole, sizeof whole, change->row->labels[i + 1][0] ? "%.0s" : " #%s", text);
        else if (whole[0] && (strcmp(name, "cause") == 0 || strcmp(name, "kind") == 0))
            text_append(whole, sizeof whole, " (%s)", text);
        else if (text[0])
            text_append(whole, sizeof whole, "%s%s", gap, text);
    }
    bool is_cut = strlen(whole) >= ROW_NAME_BYTES;
    text_copy(out, ROW_NAME_BYTES - (is_cut ? strlen("...") : 0), whole);
    text_append(out, ROW_NAME_BYTES, "%s", is_cut ? "..." : "");
}

static const char *title_of(const struct change *change)
{
    if (strcmp(change->metric->name, "stack_count") != 0)
        return change->metric->title;
    const char *kind = change->row->labels[metric_label_count(change->metric) - 1];
    return strcmp(kind, "wait") == 0   ? "waits"
           : strcmp(kind, "wake") == 0 ? "wakes others"
                                       : "CPU samples";
}

static void print_side(const struct comparison *self, enum side side, struct bytes *out)
{
    const struct value *source = value_get(self->reports[side], "source");
    uint64_t cpu_count = to_count(value_number(source, "cpu_count"));
    double duration_ns = value_number(source, "duration_ns");
    bytes_printf(out, "%-7s ", side_names[side]);
    writer_put_clean_text(out, self->names[side]);
    bytes_printf(out, " (%s)", value_text(source, "kind"));
    if (!is_unknown(duration_ns))
        bytes_printf(out, ", %.3f s", duration_ns / NS_PER_S);
    if (cpu_count > 0)
        bytes_printf(out, ", %" PRIu64 " CPU%s", cpu_count, plural(cpu_count));
    bytes_printf(out, "\n");
    ARRAY_EACH (warning, &value_get(self->reports[side], "warnings")->members)
        table_put_paragraph(out, "        Warning: ", warning->text);
}

static void print_change(const struct change *change, struct table *table)
{
    char row_name[ROW_NAME_BYTES];
    name_row(change, row_name);
    table_cell(table, "%s", title_of(change));
    table_cell(table, "%s",
               metric_label_count(change->metric) == 0 ? "the machine"
               : row_name[0]                           ? row_name
                                                       : "(unnamed)");
    table_cell(table, "%s", format_quantity(change->metric->unit, change->before).text);
    table_cell(table, "%s", format_quantity(change->metric->unit, change->after).text);
    table_cell(table, "%s", format_step(change).text);
    table_cell(table, "%s", format_proportion(change).text);
    table_end_row(table);
}

/* Many CPUs that changed alike must not crowd out the thread that caused it. */
static void print_changes(const struct comparison *self, struct bytes *out)
{
    static const char *const titles[] = {"figure", "of", "before", "after", "change", ""};
    struct table table = {.left_aligned = 1 << 1};
    size_t *printed_of = array_allocate(self->metrics.count, sizeof *printed_of), printed = 0;
    for (size_t i = 0; i < COUNT_OF(titles); i++)
        table_cell(&table, "%s", titles[i]);
    table_end_row(&table);
    ARRAY_EACH (change, &self->changes) {
        if (printed == PRINTED_LIMIT ||
            ++printed_of[change->metric - self->metrics.items] > PRINTED_LIMIT_PER_METRIC)
            continue;
        print_change(change, &table);
        printed++;
    }
    table_finish(&table, out);
    if (printed < self->changes.count)
        bytes_printf(out, "  and %zu more; --format json has them all\n",
                     self->changes.count - printed);
    free(printed_of);
}

void comparison_output_verdict(const struct verdict *verdict, struct bytes *out)
{
    const struct change *worst = &verdict->worst;
    char row_name[ROW_NAME_BYTES];
    bytes_printf(out, "%s ",
                 !verdict->is_known     ? "UNKNOWN"
                 : verdict->is_exceeded ? "FAILED"
                                        : "ok");
    writer_put_clean_text(out, verdict->threshold.text);
    if (worst->row) {
        name_row(worst, row_name);
        bytes_printf(out, ": %s%s%s went from %s to %s", worst->metric->title,
                     row_name[0] ? " of " : "", row_name,
                     format_quantity(worst->metric->unit, worst->before).text,
                     format_quantity(worst->metric->unit, worst->after).text);
    }
    if (verdict->finding.text[0])
        bytes_printf(out, "%s %s%s", worst->row ? ";" : ":", verdict->is_exceeded ? "" : "but ",
                     verdict->finding.text);
    else if (!worst->row && !verdict->mismatch[0])
        bytes_printf(out, verdict->is_known ? ": no change" : ": the two do not share that figure");
    if (verdict->mismatch[0]) {
        bytes_printf(out, ": ");
        writer_put_clean_text(out, verdict->mismatch);
    }
}

/* Unless a verdict will say it. */
static void print_spinner(const struct comparison *self, struct bytes *out)
{
    ARRAY_EACH (verdict, &self->verdicts)
        if (verdict->threshold.guards_sleep)
            return;
    if (!self->spinner.text[0])
        return;
    bytes_printf(out, "\n");
    table_put_paragraph(out, "Note: ", self->spinner.text);
}

void comparison_output_print(const struct comparison *self, struct bytes *out)
{
    print_side(self, BEFORE, out);
    print_side(self, AFTER, out);
    bytes_printf(out, "\n");
    if (self->saving.text[0]) {
        table_put_paragraph(out, "", self->saving.text);
        bytes_printf(out, "\n");
    }
    if (self->changes.count > 0)
        print_changes(self, out);
    else if (self->compared > 0)
        bytes_printf(out, "No change in %zu figure%s.\n", self->compared, plural(self->compared));
    else
        bytes_printf(out, "The two share no figures.\n");
    print_spinner(self, out);
    if (self->unshared.count > 0)
        bytes_printf(out, "\nNot shared\n");
    ARRAY_EACH (unshared, &self->unshared)
        table_put_paragraph(out, "  ", unshared->text);
    ARRAY_EACH (verdict, &self->verdicts) {
        bytes_printf(out, "%s", verdict == self->verdicts.items ? "\n" : "");
        comparison_output_verdict(verdict, out);
        bytes_printf(out, "\n");
    }
}

static void copy_count(struct writer *writer, const struct value *object, const char *key)
{
    double count = value_number(object, key);
    writer_count_if(writer, key, !is_unknown(count), to_count(count));
}

static void write_side(const struct comparison *self, enum side side, struct writer *writer)
{
    const struct value *source = value_get(self->reports[side], "source");
    writer_object(writer, side_names[side]);
    writer_text(writer, "file", self->names[side]);
    writer_text(writer, "kind", value_text(source, "kind"));
    copy_count(writer, source, "duration_ns");
    copy_count(writer, source, "cpu_count");
    writer_list(writer, "warnings");
    ARRAY_EACH (warning, &value_get(self->reports[side], "warnings")->members)
        writer_text(writer, NULL, warning->text);
    writer_end(writer);
    writer_end(writer);
}

static void write_change(struct writer *writer, const char *key, const struct change *change)
{
    const struct metric *metric = change->metric;
    if (!change->row) {
        writer_null(writer, key);
        return;
    }
    writer_object(writer, key);
    writer_text(writer, "section", metric->path[0]);
    writer_text(writer, "figure", metric->name);
    writer_object(writer, "labels");
    for (size_t i = 0; i < metric_label_count(metric); i++)
        writer_text(writer, metric->labels[i].name, change->row->labels[i]);
    writer_end(writer);
    writer_text(writer, "unit", unit_table[metric->unit].key);
    writer_real(writer, "before", change->before);
    writer_real(writer, "after", change->after);
    writer_real(writer, "change", change->after - change->before);
    writer_real(writer, "change_percent", comparison_change_percent(change));
    writer_real(writer, "weight", change->weight);
    writer_end(writer);
}

static void write_verdict(struct writer *writer, const struct verdict *verdict)
{
    writer_object(writer, NULL);
    writer_text(writer, "condition", verdict->threshold.text);
    if (verdict->is_known)
        writer_bool(writer, "failed", verdict->is_exceeded);
    else
        writer_null(writer, "failed");
    write_change(writer, "worst", &verdict->worst);
    writer_text(writer, "finding", verdict->finding.text);
    write_change(writer, "culprit", &verdict->culprit);
    writer_end(writer);
}

static void write_saving(struct writer *writer, const char *key, const struct saving *saving)
{
    if (!saving->text[0]) {
        writer_null(writer, key);
        return;
    }
    writer_object(writer, key);
    writer_text(writer, "figure", saving->figure);
    writer_real(writer, "watts", saving->watts);
    writer_real(writer, "percent", saving->percent);
    writer_text(writer, "finding", saving->text);
    writer_end(writer);
}

void comparison_output_json(const struct comparison *self, struct bytes *out)
{
    struct writer writer = {.format = WRITER_JSON, .out = out};
    writer_object(&writer, NULL);
    writer_count(&writer, "schema", COMPARISON_SCHEMA);
    write_side(self, BEFORE, &writer);
    write_side(self, AFTER, &writer);
    write_saving(&writer, "saving", &self->saving);
    writer_count(&writer, "compared", self->compared);
    writer_list(&writer, "changes");
    ARRAY_EACH (change, &self->changes)
        write_change(&writer, NULL, change);
    writer_end(&writer);
    writer_list(&writer, "not_shared");
    ARRAY_EACH (unshared, &self->unshared) {
        writer_object(&writer, NULL);
        writer_text(&writer, "section", unshared->section);
        writer_text(&writer, "what", unshared->text);
        writer_end(&writer);
    }
    writer_end(&writer);
    writer_list(&writer, "thresholds");
    ARRAY_EACH (verdict, &self->verdicts)
        write_verdict(&writer, verdict);
    writer_end(&writer);
    writer_end(&writer);
}
