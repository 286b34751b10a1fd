#include "tui/commands/diff.h"

#include "sources/files/output.h"
#include "tui/commands/commands.h"
#include "tui/commands/report.h"
#include "tui/say.h"
#include "views/reports/comparison_output.h"

static bool read_report(const struct options *given, const char *file, struct value *tree,
                        struct fault *fault)
{
    struct options options = *given;
    struct reporting reporting;
    options.file = file;
    bool is_read = report_command_read(&reporting, &options, fault);
    bool is_in_sight =
        given->format == REPORT_TEXT && !given->output && uv_guess_handle(1) == UV_TTY;
    if (is_read && !is_in_sight)
        command_say_warnings(reporting.model, loop_source_name(&reporting.loop));
    if (is_read)
        *tree = report_tree(&reporting.report);
    report_command_close(&reporting);
    return is_read;
}

/* A threshold that cannot be judged is a failure of its own: it must not let a build through. */
static bool judge(const struct options *options, struct comparison *comparison, struct fault *doubt)
{
    bool is_in_sight = options->format == REPORT_TEXT && !options->output;
    bool is_exceeded = false;
    for (size_t i = 0; i < options->threshold_count; i++) {
        const struct verdict *verdict = comparison_judge(comparison, options->thresholds[i]);
        struct bytes line = {0};
        comparison_output_verdict(verdict, &line);
        if (!verdict->is_known)
            fault_set(doubt, "cannot judge '%s': %s", verdict->threshold.text,
                      verdict->mismatch[0] ? verdict->mismatch
                                           : "the two captures do not share that figure");
        else if (verdict->is_exceeded && !is_in_sight)
            say("%s", (const char *)line.items);
        is_exceeded |= verdict->is_exceeded;
        ARRAY_FREE(&line);
    }
    return is_exceeded;
}

static enum exit_status compare(const struct options *options, const struct value *reports,
                                struct output *output)
{
    struct comparison comparison = {.names = {options->file, options->second_file},
                                    .reports = {&reports[BEFORE], &reports[AFTER]}};
    struct bytes text = {0};
    struct fault fault = {0};
    comparison_make(&comparison);
    bool is_exceeded = judge(options, &comparison, &fault);
    (options->format == REPORT_JSON ? comparison_output_json : comparison_output_print)(&comparison,
                                                                                        &text);
    bool is_delivered = command_deliver_text(output, &text, &fault);
    comparison_free(&comparison);
    ARRAY_FREE(&text);
    enum exit_status status = command_exit_status(&fault);
    return is_exceeded && is_delivered ? EXIT_EXCEEDED : status;
}

enum exit_status command_diff(const struct options *options)
{
    struct value reports[SIDE_COUNT] = {0};
    struct fault fault = {0};
    struct output output;
    enum exit_status status;
    if (!command_open_result(options, true, &output, &fault))
        return command_exit_status(&fault);
    if (read_report(options, options->file, &reports[BEFORE], &fault) &&
        read_report(options, options->second_file, &reports[AFTER], &fault)) {
        status = compare(options, reports, &output);
    } else {
        output_discard(&output);
        status = command_exit_status(&fault);
    }
    value_free(&reports[BEFORE]);
    value_free(&reports[AFTER]);
    return status;
}
