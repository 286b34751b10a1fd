#include "tui/commands/diff.h"

#include "sources/files/io.h"
#include "sources/files/output.h"
#include "tui/commands/commands.h"
#include "tui/commands/report.h"
#include "tui/say.h"
#include "views/reports/comparison_output.h"
#include "views/reports/saved_report.h"

#include <stdlib.h>
#include <string.h>

#define SAVED_REPORT_LIMIT_BYTES (256 * MIB)

/* The start of a plain file, which the caller frees; or NULL. A pipe is not opened, since what is
 * read from it would be missing from its capture. */
static char *read_start(const char *path, size_t most_bytes)
{
    uv_fs_t request = {0};
    bool is_plain = strcmp(path, "-") != 0 && uv_fs_stat(NULL, &request, path, NULL) == 0 &&
                    (request.statbuf.st_mode & S_IFMT) == S_IFREG;
    uv_file file = is_plain ? io_open_for_reading(path) : -1;
    if (file < 0)
        return NULL;
    struct file_view view = io_view(&file, MIN(request.statbuf.st_size, most_bytes));
    char *text = array_allocate((size_t)view.size + 1, 1);
    view.read_at(view.context, 0, text, (size_t)view.size);
    io_close(file);
    return text;
}

static bool is_saved_report(const char *path)
{
    char *start = read_start(path, KIB);
    bool is_likely = start && saved_report_is_likely(start);
    free(start);
    return is_likely;
}

static bool read_saved_report(const struct options *options, const char *file, bool is_in_sight,
                              struct value *tree, struct fault *fault)
{
    if (options->window.from_ns || options->window.to_ns)
        return fault_set(fault,
                         "%s is a report, from which --from and --to cannot cut a part; "
                         "give its capture",
                         file);
    struct fault cause;
    char *text = read_start(file, SAVED_REPORT_LIMIT_BYTES);
    bool is_read = saved_report_read(text ? text : "", tree, &cause);
    free(text);
    if (!is_read)
        return fault_set(fault, "cannot read %s: %s", file, cause.text);
    if (!is_in_sight)
        ARRAY_EACH (warning, &value_get(tree, "warnings")->members)
            say("warning: %s: %s", file, warning->text);
    return true;
}

static bool read_report(const struct options *given, const char *file, struct value *tree,
                        struct fault *fault)
{
    struct options options = *given;
    struct reporting reporting;
    options.file = file;
    bool is_in_sight =
        given->format == REPORT_TEXT && !given->output && uv_guess_handle(1) == UV_TTY;
    if (is_saved_report(file))
        return read_saved_report(given, file, is_in_sight, tree, fault);
    bool is_read = report_command_read(&reporting, &options, fault);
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
