#include "tests/support/automation.h"

#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tui/options/conditions.h"
#include "views/exports/export.h"
#include "views/reports/comparison_output.h"

static struct bytes text;

static void append_text(void *all, const struct bytes *part)
{
    bytes_put(all, part->items, part->count);
}

const char *automation_export(const struct bytes *file, enum export_format format,
                              struct span window)
{
    text.count = 0;
    struct exporter *exporter = export_create(&(struct export_settings){
        .format = format, .window = window, .write = append_text, .context = &text});
    read_capture(file, (struct chunk_sink){export_preview, exporter});
    read_capture(file, (struct chunk_sink){export_take, exporter});
    assert_true(export_finish(exporter, &(struct fault){0}));
    export_destroy(exporter);
    bytes_put_u8(&text, 0);
    return (const char *)text.items;
}

static struct value tree_of(struct bytes file)
{
    struct model *model = model_create(&(struct model_settings){0});
    read_capture(&file, (struct chunk_sink){model_take, model});
    struct value tree = report_tree(
        &(struct report){.model = model, .figures = model_totals(model), .kind = "wtr"});
    model_destroy(model);
    ARRAY_FREE(&file);
    return tree;
}

const char *automation_diff(struct bytes before, struct bytes after, const char *condition,
                            enum report_format format)
{
    struct value trees[SIDE_COUNT] = {tree_of(before), tree_of(after)};
    struct comparison comparison = {.names = {"a", "b"},
                                    .reports = {&trees[BEFORE], &trees[AFTER]}};
    struct threshold threshold;
    assert_true(condition_parse_threshold(condition, &threshold, &(struct fault){0}));
    comparison_make(&comparison);
    comparison_judge(&comparison, threshold);
    text.count = 0;
    (format == REPORT_JSON ? comparison_output_json : comparison_output_print)(&comparison, &text);
    bytes_put_u8(&text, 0);
    comparison_free(&comparison);
    value_free(&trees[BEFORE]);
    value_free(&trees[AFTER]);
    return (const char *)text.items;
}
