#include "tui/commands/report.h"

#include "sources/files/output.h"
#include "tui/commands/commands.h"
#include "tui/platform.h"
#include "tui/say.h"
#include "views/model/power/power.h"
#include "views/reports/openmetrics.h"

#define DEFAULT_LIVE_NS (5 * NS_PER_S)

static void on_update(void *context)
{
    struct reporting *reporting = context;
    command_show_reading(&reporting->loop, reporting->started_ms);
}

static bool gather(struct reporting *reporting, const struct model *model, struct fault *fault)
{
    struct loop *loop = &reporting->loop;
    uv_file streams[3];
    command_choose_child_streams(loop->options, streams);
    if (!loop_open_source(loop, fault) || !loop_start(loop, streams, fault))
        return false;
    reporting->started_ms = uv_now(&loop->uv);
    loop_run_until(loop, &loop->source->ended);
    loop_release_signals(loop);
    say_progress_done();
    int64_t capture_ns = span_length_ns(model->span), from_ns = loop->options->window.from_ns;
    if (!command_check_reading(loop, fault))
        return false;
    if (from_ns == 0 || from_ns < capture_ns)
        return true;
    command_say_warnings(model, NULL); /* they may tell where the rest is */
    return command_fail_empty_window(loop->options, capture_ns, fault);
}

/* Of a trace. A text report has them on demand, and the metrics never. */
static bool wants_stacks(const struct options *options)
{
    if (options->command == COMMAND_DIFF)
        return true;
    return options->format == REPORT_TEXT ? options->live.collect & COLLECT_STACKS
                                          : options->format != REPORT_OPENMETRICS;
}

bool report_command_read(struct reporting *reporting, const struct options *options,
                         struct fault *fault)
{
    if (options->file)
        platform_expect_bulk_work();
    struct model *model = reporting->model = model_create(
        &(struct model_settings){.window = options->window, .buckets = options->buckets});
    loop_init(&reporting->loop, options,
              (struct source_host){.sink = {model_take, model},
                                   .keeps_no_chunks = true,
                                   .skips_stacks = !wants_stacks(options),
                                   .on_update = on_update,
                                   .context = reporting});
    if (!gather(reporting, model, fault))
        return false;
    reporting->report = loop_report(&reporting->loop, model, model_totals(model));
    return true;
}

void report_command_close(struct reporting *reporting)
{
    loop_close(&reporting->loop);
    model_destroy(reporting->model);
}

/* A warning that goes into a file, or to a program, must still reach the user. */
static void repeat_warnings(const struct options *options, const struct model *model)
{
    bool is_in_sight =
        options->format == REPORT_TEXT && !options->output && uv_guess_handle(1) == UV_TTY;
    if (!is_in_sight)
        command_say_warnings(model, NULL);
}

static void warn_of_withheld_watts(const struct options *options, const struct report *report)
{
    int64_t known_ns = power_draw_of(report->figures, GAUGE_WATTS, 0).known_ns;
    if (options->format == REPORT_OPENMETRICS && power_basis(report->model) != WATTS_BATTERY &&
        known_ns > 0 &&
        MIN(known_ns, span_length_ns(report->figures->span)) < OPENMETRICS_LEAST_METERED_NS)
        say("warning: others may read metrics, so watts are left out; measure for 2s or more");
}

enum exit_status command_report(const struct options *given)
{
    struct options options = *given;
    struct fault fault = {0};
    struct output output;
    if (!options.file && !options.child && !options.live.duration_ns && !options.window.to_ns)
        options.live.duration_ns = options.window.from_ns + DEFAULT_LIVE_NS;
    if (options.trigger_count > 0) /* the monitor comes here when it has no terminal */
        say("warning: --trigger has no effect here: without a terminal, use `waketop record`");
    if (!command_open_result(&options, true, &output, &fault))
        return command_exit_status(&fault);

    struct reporting reporting;
    if (report_command_read(&reporting, &options, &fault)) {
        struct bytes text = {0};
        report_write(&reporting.report, options.format, &text);
        repeat_warnings(&options, reporting.model);
        warn_of_withheld_watts(&options, &reporting.report);
        command_deliver_text(&output, &text, &fault);
        ARRAY_FREE(&text);
    } else {
        output_discard(&output);
    }
    report_command_close(&reporting);
    return command_exit_status(&fault);
}
