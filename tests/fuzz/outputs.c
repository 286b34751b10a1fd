#include "tests/fuzz/outputs.h"

#include "tests/support/capture.h"
#include "tests/support/well_formed.h"
#include "views/exports/export.h"
#include "views/model/triggers.h"
#include "views/reports/comparison_output.h"
#include "views/reports/openmetrics.h"

#include <stdlib.h>

/* No text from a capture may act on a terminal, or start a line of its own. */
static void check_text(void *context, const struct bytes *text)
{
    (void)context;
    if (!well_formed_text((const char *)text->items, text->count))
        abort();
}

static void export_as(const struct bytes *file, enum export_format format)
{
    struct span window = {file->count % 2 ? NS_PER_MS : 0, 0};
    struct exporter *exporter =
        export_create(&(struct export_settings){format, window, .write = check_text});
    read_capture(file, (struct chunk_sink){export_take, exporter});
    export_finish(exporter, &(struct fault){0});
    export_destroy(exporter);
}

struct watching {
    struct model *model;
    struct trigger_state watch;
};

static void watch_chunk(void *context, struct chunk chunk)
{
    struct watching *self = context;
    model_take(self->model, chunk);
    if (chunk_type(chunk) == CHUNK_EVENTS)
        triggers_check(&self->watch, self->model);
}

static struct value tree_until(struct model *model, int64_t to_ns)
{
    struct span span = span_overlap(history_span(&model->history), (struct span){0, to_ns});
    return report_tree(
        &(struct report){.model = model, .figures = model_figures(model, span), .kind = "etl"});
}

static void watch_and_compare(const struct bytes *file)
{
    const struct trigger triggers[] = {
        {TRIGGER_WAKES, 1, "", NULL},  {TRIGGER_BUSY, 1, "", NULL},
        {TRIGGER_GROWTH, 1, "", NULL}, {TRIGGER_DPC, 1, "", NULL},
        {TRIGGER_SILENT, 1, "", NULL}, {TRIGGER_GAUGE, 1, "", gauge_row(GAUGE_WATTS)}};
    struct watching self = {model_create(&(struct model_settings){.history_bytes = MIB}),
                            {.triggers = triggers, .count = COUNT_OF(triggers)}};
    read_capture(file, (struct chunk_sink){watch_chunk, &self});
    struct value before = tree_until(self.model, 20 * NS_PER_MS);
    struct value after = tree_until(self.model, ALL_TIME.to_ns);
    struct comparison comparison = {.names = {"", ""}, .reports = {&before, &after}};
    struct bytes text = {0};
    comparison_make(&comparison);
    comparison_output_print(&comparison, &text);
    comparison_output_json(&comparison, &text);
    check_text(NULL, &text);
    text.count = 0;
    openmetrics_write(&after, &text);
    check_text(NULL, &text);
    if (!well_formed_metrics((const char *)text.items))
        abort();
    ARRAY_FREE(&text);
    comparison_free(&comparison);
    value_free(&before);
    value_free(&after);
    triggers_free(&self.watch);
    model_destroy(self.model);
}

void exercise_outputs(const struct bytes *file)
{
    size_t turn = file->count / 2 % (EXPORT_FOLDED + 2);
    if (turn <= EXPORT_FOLDED)
        export_as(file, (enum export_format)turn);
    else
        watch_and_compare(file);
}
