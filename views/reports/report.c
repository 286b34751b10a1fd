#include "views/reports/report.h"

#include "decode/support/text.h"
#include "views/model/dump/dump.h"
#include "views/model/hwp/hwp.h"
#include "views/model/rows.h"
#include "views/model/warnings.h"
#include "views/reports/dump.h"
#include "views/reports/heap.h"
#include "views/reports/hwp.h"
#include "views/reports/idle.h"
#include "views/reports/openmetrics.h"
#include "views/reports/power.h"
#include "views/reports/power_text.h"
#include "views/reports/pt.h"
#include "views/reports/running.h"
#include "views/reports/stacks.h"
#include "views/reports/table.h"
#include "views/reports/wakers.h"
#include "views/text/culprit_words.h"
#include "views/text/format.h"
#include "views/text/limit_words.h"
#include "views/text/power_words.h"
#include "views/text/wake_words.h"

#include <inttypes.h>

enum { REPORT_SCHEMA = 1, PRINTED_SUSPENSION_LIMIT = 10 };

static const struct section *const sections[] = {
    &dump_section,       &running_section, &idle_section,  &wakers_section, &stacks_section,
    &interrupts_section, &hwp_section,     &power_section, &heap_section,   &pt_section,
};

/* Whether another dump could have filled the section, so that its reason is of use. */
static bool suits_dump(const struct section *section, const struct model *model)
{
    return !dump_is_of_process(model) && (section == &running_section || section == &idle_section);
}

/* The other reasons tell how to record, which is no help with a dump. */
static const char *unavailable(const struct section *section, const struct report *report)
{
    const struct model *model = report->model;
    const char *reason = section->unavailable ? section->unavailable(model) : NULL;
    return reason && dump_is_present(model) && !suits_dump(section, model) ? "The dump holds none."
                                                                           : reason;
}

static bool is_missed(const struct section *section, const struct model *model)
{
    return dump_is_present(model) ? suits_dump(section, model)
                                  : section != &dump_section && section != &pt_section;
}

static struct event capture_of(const struct model *model)
{
    const struct fact *fact = fact_single(&model->facts, FACT_CAPTURE, 0);
    return fact ? fact->event : (struct event){0};
}

static int64_t window_unix_ns(const struct report *report)
{
    uint64_t start_ns = capture_of(report->model).capture.start_unix_ns;
    return start_ns ? to_ns(start_ns, 1) + report->figures->span.from_ns : TIME_LIMIT_NS;
}

static const char *system_name(const struct model *model)
{
    unsigned system = capture_of(model).capture.system;
    return system == SYSTEM_LINUX ? "linux" : system == SYSTEM_WINDOWS ? "windows" : NULL;
}

static void write_source(const struct report *report, struct writer *writer)
{
    struct model *model = report->model;
    struct counts counts = model_counts(model);
    uint32_t os_build = capture_of(model).capture.os_build;
    writer_object(writer, "source");
    writer_text(writer, "kind", report->kind);
    size_t cpu_count = model_machine(model)->cpus.count;
    writer_count_if(writer, "cpu_count", cpu_count > 0, cpu_count);
    writer_text(writer, "system", system_name(model));
    writer_count_if(writer, "os_build", os_build != 0, os_build);
    writer_text(writer, "host", fact_single_text(&model->facts, FACT_CAPTURE));
    writer_text(writer, "cpu_model", fact_single_text(&model->facts, FACT_CPU_MODEL));
    writer_ns(writer, "start_unix_ns", window_unix_ns(report));
    writer_ns(writer, "from_ns", report->figures->span.from_ns - model->span.from_ns);
    writer_ns(writer, "duration_ns", span_length_ns(report->figures->span));
    writer_count(writer, "records", report->records);
    writer_count(writer, "lost", counts.lost);
    writer_count(writer, "late", counts.late);
    writer_count(writer, "undecoded", counts.undecoded);
    writer_bool(writer, "truncated", warnings_is_truncated(model));
    writer_count_if(writer, "command_status", report->command_ended && !report->exit_signal,
                    (uint64_t)report->exit_status);
    writer_count_if(writer, "command_signal", report->exit_signal != 0,
                    (uint64_t)report->exit_signal);
    writer_end(writer);
}

/* A mark set as the capture ended lies at the window's very end, so that counts as within. */
static bool is_in_window(const struct report *report, int64_t time_ns)
{
    return time_ns >= report->figures->span.from_ns && time_ns <= report->figures->span.to_ns;
}

static void write_suspensions(const struct report *report, struct writer *writer)
{
    struct span window = report->figures->span;
    struct suspensions suspensions = machine_suspensions(model_machine(report->model), window);
    writer_list(writer, "suspensions");
    ARRAY_EACH (suspension, &suspensions) {
        struct span span = span_overlap(*suspension, window);
        writer_object(writer, NULL);
        writer_ns(writer, "at_ns", span.from_ns - window.from_ns);
        writer_ns(writer, "length_ns", span_length_ns(span));
        writer_ns(writer, "hardware_sleep_ns", power_hardware_sleep_ns(report->model, span));
        writer_end(writer);
    }
    writer_end(writer);
}

static void write_tree(const struct report *report, struct writer *writer)
{
    struct warnings warnings;
    warnings_collect(report->model, &warnings);
    wake_words_add_stall_warnings(report->model, report->figures, &warnings);
    writer_object(writer, NULL);
    writer_count(writer, "schema", REPORT_SCHEMA);
    write_source(report, writer);
    writer_list(writer, "warnings");
    for (size_t i = 0; i < warnings.count; i++)
        writer_text(writer, NULL, warnings.texts[i]);
    writer_end(writer);

    writer_object(writer, "unavailable");
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        if (unavailable(sections[i], report))
            writer_text(writer, sections[i]->key, unavailable(sections[i], report));

    writer_end(writer);

    char missing[TEXT_LIMIT_BYTES];
    wakers_describe_missing_causes(report->model, missing, sizeof missing);
    writer_object(writer, "incomplete");
    if (missing[0])
        writer_text(writer, "wakers", missing);
    if (!interrupts_unavailable(report->model) && warnings_silence_unavailable(report->model))
        writer_text(writer, "interrupts", warnings_unseen_silence(report->model, missing));
    missing[0] = '\0';
    if (hwp_describe_missing(report->model, missing, sizeof missing))
        writer_text(writer, "perf", missing);
    missing[0] = '\0';
    if (power_describe_missing(report->model, missing, sizeof missing))
        writer_text(writer, "power", missing);
    writer_end(writer);

    writer_list(writer, "marks_ns");
    ARRAY_EACH (mark_ns, &model_machine(report->model)->marks_ns)
        if (is_in_window(report, *mark_ns))
            writer_ns(writer, NULL, *mark_ns - report->figures->span.from_ns);
    writer_end(writer);

    write_suspensions(report, writer);
    stacks_write_targets(report, writer, "stack_targets");

    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (unavailable(sections[i], report))
            writer_null(writer, sections[i]->key);
        else
            sections[i]->write(report, writer, sections[i]->key);
    }

    writer_end(writer);
}

static void print_heading(const struct report *report, struct bytes *out)
{
    struct model *model = report->model;
    struct counts counts = model_counts(model);
    const char *host = fact_single_text(&model->facts, FACT_CAPTURE);
    const char *cpu_model = fact_single_text(&model->facts, FACT_CPU_MODEL);
    char machine[96];
    rows_describe_machine(model_machine(model), machine, sizeof machine);
    bytes_printf(out, "waketop: ");
    writer_put_clean_text(out, report->file_name ? text_base_name(report->file_name) : host);
    bytes_printf(out, " (%s), %s%s", report->kind, machine, cpu_model[0] ? ", " : "");
    writer_put_clean_text(out, cpu_model);
    if (capture_of(model).capture.os_build)
        bytes_printf(out, ", Windows build %" PRIu32, capture_of(model).capture.os_build);
    if (dump_is_present(model) && span_length_ns(model->span) == 0) { /* it is one moment */
        struct item written = dump_item(model, ITEM_UNIX_NS);
        if (written.known)
            bytes_printf(out, ", %s UTC", format_date(dump_item_ns(written) / NS_PER_S).text);
        bytes_printf(out, "\n");
        return;
    }
    bytes_printf(out, "\n%.3f s", (double)span_length_ns(report->figures->span) / NS_PER_S);
    if (window_unix_ns(report) < TIME_LIMIT_NS)
        bytes_printf(out, " from %s UTC", format_date(window_unix_ns(report) / NS_PER_S).text);
    bytes_printf(out, "; %" PRIu64 " records, %" PRIu64 " lost, %" PRIu64 " undecoded\n",
                 report->records, counts.lost, counts.undecoded);

    const char *lead = "Marks at";
    ARRAY_EACH (mark_ns, &model_machine(model)->marks_ns) {
        if (!is_in_window(report, *mark_ns))
            continue;
        bytes_printf(out, "%s %.3f s", lead,
                     (double)(*mark_ns - report->figures->span.from_ns) / NS_PER_S);
        lead = ",";
    }
    bytes_printf(out, "%s", lead[0] == ',' ? "\n" : "");
}

static void print_suspensions(const struct report *report, struct bytes *out)
{
    struct span window = report->figures->span;
    struct suspensions suspensions = machine_suspensions(model_machine(report->model), window);
    struct bytes text = {0};
    if (suspensions.count == 0)
        return;
    for (size_t i = 0; i < MIN(suspensions.count, PRINTED_SUSPENSION_LIMIT); i++) {
        struct span span = span_overlap(suspensions.items[i], window);
        bytes_printf(&text, "%s for %s at %.3f s", text.count ? "," : "Suspended",
                     power_words_suspended(report->model, span).text,
                     (double)(span.from_ns - window.from_ns) / NS_PER_S);
    }
    if (suspensions.count > PRINTED_SUSPENSION_LIMIT)
        bytes_printf(&text, ", and %zu more times", suspensions.count - PRINTED_SUSPENSION_LIMIT);
    bytes_printf(&text, ". Shares and rates are of the time awake.");
    table_put_paragraph(out, "", (const char *)text.items);
    ARRAY_FREE(&text);
}

static void print_culprit(const struct report *report, struct bytes *out)
{
    struct idle_figures total = {0};
    char text[TEXT_LIMIT_BYTES] = "";
    ARRAY_EACH (processor, &model_machine(report->model)->cpus) {
        struct idle_figures idle =
            idle_figures_of(report->model, report->figures, (unsigned)processor->cpu);
        idle_figures_add(&total, &idle);
    }
    if (!culprit_words(report->model, report->figures, &total, false, NULL, text, sizeof text))
        return;
    text_append(text, sizeof text, ".");
    table_put_paragraph(out, "", text);
}

static void print_report(const struct report *report, struct bytes *out)
{
    struct warnings warnings;
    char summary[TEXT_LIMIT_BYTES] = "";
    print_heading(report, out);
    if (limit_words_hindrance(report->model, report->figures, summary, sizeof summary))
        table_put_paragraph(out, "", summary);
    power_text_print_summary(report, out);
    print_culprit(report, out);
    print_suspensions(report, out);
    warnings_collect(report->model, &warnings);
    wake_words_add_stall_warnings(report->model, report->figures, &warnings);
    for (size_t i = 0; i < warnings.count; i++)
        table_put_paragraph(out, "Warning: ", warnings.texts[i]);
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        if (unavailable(sections[i], report))
            continue;
        bytes_printf(out, "\n");
        sections[i]->print(report, out);
    }
    const char *gap = "\n";
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        const char *reason = unavailable(sections[i], report);
        if (!reason || !is_missed(sections[i], report->model))
            continue;
        bytes_printf(out, "%s", gap);
        table_put_paragraph(out, format_word("No %s figures: ", sections[i]->key).text, reason);
        gap = "";
    }
}

struct value report_tree(const struct report *report)
{
    struct bytes scratch = {0};
    struct writer writer = {.format = WRITER_TREE, .out = &scratch};
    write_tree(report, &writer);
    ARRAY_FREE(&scratch);
    return writer.root;
}

void report_write(const struct report *report, enum report_format format, struct bytes *out)
{
    struct writer writer = {.format = format == REPORT_CSV ? WRITER_CSV : WRITER_JSON, .out = out};
    if (format == REPORT_TEXT) {
        print_report(report, out);
    } else if (format == REPORT_OPENMETRICS) {
        struct value tree = report_tree(report);
        openmetrics_write(&tree, out);
        value_free(&tree);
    } else {
        write_tree(report, &writer);
    }
}
