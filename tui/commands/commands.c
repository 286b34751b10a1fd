#include "tui/commands/commands.h"

#include "tui/platform.h"
#include "tui/say.h"
#include "views/model/warnings.h"
#include "views/text/format.h"

enum { TIMEOUT_MS = 500, BAR_WIDTH = 30 };

bool command_open_result(const struct options *options, bool may_replace, struct output *output,
                         struct fault *fault)
{
    if (options->file && options->output && output_is_same_file(options->file, options->output))
        return fault_set(fault, "%s is the file being read; write to another", options->output);
    if (options->second_file && options->output &&
        output_is_same_file(options->second_file, options->output))
        return fault_set(fault, "%s is a file being read; write to another", options->output);
    enum output_mode mode = options->force ? OUTPUT_REPLACE
                            : may_replace  ? OUTPUT_REPLACE_TEXT
                                           : OUTPUT_NEW;
    if (options->format == REPORT_OPENMETRICS) /* a collector reads it, as another user */
        mode |= OUTPUT_PUBLIC;
    return output_open(output, options->output, mode, fault);
}

bool command_deliver_text(struct output *output, const struct bytes *text, struct fault *fault)
{
    if (!output->path && uv_guess_handle(output->file) == UV_TTY) {
        platform_print(output->file, text->items, text->count);
    } else if (!output_write(output, text->items, text->count, fault)) {
        output_discard(output);
        return false;
    }
    return output_close(output, fault);
}

void command_choose_child_streams(const struct options *options, uv_file streams[3])
{
    bool stdout_is_taken = !options->output || strcmp(options->output, "-") == 0;
    streams[0] = 0;
    streams[1] = stdout_is_taken ? 2 : 1;
    streams[2] = 2;
}

void command_show_reading(const struct loop *loop, uint64_t started_ms)
{
    const struct source *source = loop->source;
    int filled = (int)(source->progress * BAR_WIDTH);
    if (!source->endless && uv_now(&loop->uv) - started_ms >= TIMEOUT_MS)
        say_progress("reading [%.*s%*s] %3.0f%%", filled, "##############################",
                     BAR_WIDTH - filled, "", 100 * source->progress);
}

bool command_check_reading(const struct loop *loop, struct fault *fault)
{
    if (fault_is_set(&loop->source->fault))
        return fault_set(fault, "cannot read %s: %s", loop_source_name(loop),
                         loop->source->fault.text);
    if (loop->was_interrupted && !loop->source->endless)
        return fault_set(fault, "interrupted while reading %s", loop_source_name(loop));
    return true;
}

bool command_fail_empty_window(const struct options *options, int64_t capture_ns,
                               struct fault *fault)
{
    return fault_set(fault, "--from %s lies beyond the capture, which lasts %.3f s",
                     format_length(options->window.from_ns).text, (double)capture_ns / NS_PER_S);
}

void command_say_warnings(const struct model *model, const char *file)
{
    struct warnings warnings;
    warnings_collect(model, &warnings);
    for (size_t i = 0; i < warnings.count; i++)
        say("warning: %s%s%s", file ? file : "", file ? ": " : "", warnings.texts[i]);
}

enum exit_status command_exit_status(const struct fault *fault)
{
    say_progress_done();
    if (!fault_is_set(fault))
        return EXIT_DONE;
    say("%s", fault->text);
    return EXIT_FAILED;
}
