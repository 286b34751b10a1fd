#include "tui/commands/record.h"

#include "sources/live/live.h"
#include "tui/commands/commands.h"
#include "tui/commands/flight_recorder.h"
#include "tui/commands/recording_writer.h"
#include "tui/platform.h"
#include "tui/say.h"
#include "views/model/idle/idle.h"
#include "views/model/warnings.h"
#include "views/text/format.h"

#include <inttypes.h>

struct session_to_file {
    struct loop loop;
    struct recording_writer *recording;
    struct model *facts; /* given the facts alone, for the warnings */
    struct span span;
    uint64_t started_ms;
    /* A monitor at the other end of the pipe may own the terminal, so nothing is said then. */
    bool is_quiet, has_warned_of_fallback;
};

static void take(void *context, struct chunk chunk)
{
    struct session_to_file *self = context;
    struct reader payload = chunk_payload(chunk);
    struct span span;
    if (chunk_type(chunk) == CHUNK_FACTS)
        model_take(self->facts, chunk);
    else if (chunk_type(chunk) == CHUNK_EVENTS && segment_read_span(&payload, &span))
        self->span =
            (struct span){self->span.to_ns ? self->span.from_ns : span.from_ns, span.to_ns};
    recording_writer_take(self->recording, chunk);
}

/* A COMMAND ends with the capture, so for its sake the capture goes on without a recording. */
static void stop_unless_command_runs(struct session_to_file *self)
{
    struct source *source = self->loop.source;
    if (!source->ended && !loop_child_runs(&self->loop))
        source->operations->stop(source);
}

static void on_update(void *context)
{
    struct session_to_file *self = context;
    const struct source *source = self->loop.source;
    const char *fallback = fact_note(&self->facts->facts, NOTE_FALLBACK);
    if (self->recording->ended)
        stop_unless_command_runs(self);
    if (source->ended || source->awaits_names || self->is_quiet || self->recording->ended)
        return;
    if (fallback && !self->has_warned_of_fallback) /* while there is still time to start again */
        say("warning: %s", fallback);
    self->has_warned_of_fallback |= fallback != NULL;
    if (source->endless)
        say_progress("recording %s  %s  lost %" PRIu64 "  (Ctrl-C stops)",
                     format_clock(span_length_ns(self->span)).text,
                     format_bytes(self->recording->written_bytes).text,
                     model_counts(self->facts).lost);
    else
        command_show_reading(&self->loop, self->started_ms);
}

/* It ends by itself only when it cannot write. */
static void on_recording_ended(void *context)
{
    struct session_to_file *self = context;
    stop_unless_command_runs(self);
    if (!self->loop.source->ended && !self->loop.source->awaits_names &&
        loop_child_runs(&self->loop))
        say("%s. Nothing more is recorded, and %s runs on.", self->recording->fault.text,
            self->loop.options->child[0]);
}

/* False when waketop has been told to go, and the stream's reader takes no more. */
static bool await_recording(struct session_to_file *self, bool is_file)
{
    struct recording_writer *recording = self->recording;
    if (is_file || !self->loop.was_terminated)
        loop_run_until(&self->loop, &recording->ended);
    for (uint64_t before_bytes = recording->written_bytes;
         !loop_run_at_most(&self->loop, &recording->ended, 2 * (uint64_t)STALL_MS);
         before_bytes = recording->written_bytes)
        if (recording->written_bytes == before_bytes)
            return false;
    return true;
}

static void say_outcome(const struct session_to_file *self)
{
    const struct recording_writer *recording = self->recording;
    const char *fallback = fact_note(&self->facts->facts, NOTE_FALLBACK);
    struct warnings warnings;
    warnings_collect(self->facts, &warnings);
    for (size_t i = 0; i < warnings.count; i++)
        if (!self->has_warned_of_fallback || !fallback || strcmp(warnings.texts[i], fallback) != 0)
            say("warning: %s", warnings.texts[i]);
    if (idle_unavailable(self->facts) && fact_note(&self->facts->facts, NOTE_NO_IDLE))
        say("warning: %s", idle_unavailable(self->facts));
    say("wrote %s: %s in %s", recording->name, format_length(recording->recorded_ns).text,
        format_bytes(recording->written_bytes).text);
}

static void record(struct session_to_file *self, struct output *output, struct fault *fault)
{
    struct loop *loop = &self->loop;
    const struct options *options = loop->options;
    struct recording_writer_settings settings = {loop->source->endless ? PACE_LIVE : PACE_WAITED,
                                                 options->window, on_recording_ended, self};
    bool is_file = output->is_regular;
    uv_file streams[3];
    command_choose_child_streams(options, streams);
    if (!loop_start(loop, streams, fault)) {
        output_discard(output);
        return;
    }
    struct recording_writer *recording = self->recording =
        recording_writer_start(&loop->uv, output, &settings);
    if (!options->file)
        live_set_recording(loop->source, true);
    self->started_ms = uv_now(&loop->uv);
    loop_run_until(loop, &loop->source->ended);
    loop_release_signals(loop);
    (command_check_reading(loop, fault) ? recording_writer_finish
                                        : recording_writer_abandon)(recording);
    if (!await_recording(self, is_file)) {
        fault_set(fault, "cannot finish %s: the program that was reading has stalled",
                  recording->name);
        recording_writer_give_up(recording);
        return;
    }

    recording_writer_warn_of_gaps(recording);
    if (fault_is_set(&recording->fault))
        fault_set(fault, "%s%s", recording->fault.text,
                  is_file && !recording->is_discarded ? ". What was written is kept." : "");
    else if (!fault_is_set(fault) && recording->is_empty && options->window.from_ns > 0)
        command_fail_empty_window(options, span_length_ns(self->span), fault);
    else if (!fault_is_set(fault) && !self->is_quiet)
        say_outcome(self);
    else if (fact_note(&self->facts->facts, NOTE_FILE_REST)) /* the recording does not carry it */
        say("warning: %s", fact_note(&self->facts->facts, NOTE_FILE_REST));
    recording_writer_free(recording);
}

enum exit_status command_record(const struct options *options)
{
    struct session_to_file self = {.is_quiet = strcmp(options->output, "-") == 0};
    struct fault fault = {0};
    struct output output;
    if (options->trigger_count > 0)
        return command_flight_recorder(options);
    if (self.is_quiet && uv_guess_handle(1) == UV_TTY) {
        say("a recording is binary, so it will not go to a terminal; pipe it, or name a file");
        return EXIT_USAGE;
    }
    if (!command_open_result(options, options->force, &output, &fault))
        return command_exit_status(&fault);

    self.facts = model_create(&(struct model_settings){0});
    loop_init(
        &self.loop, options,
        (struct source_host){.sink = {take, &self}, .on_update = on_update, .context = &self});
    self.loop.is_quiet = self.is_quiet;
    if (loop_open_source(&self.loop, &fault))
        record(&self, &output, &fault);
    else
        output_discard(&output);
    loop_close(&self.loop);
    model_destroy(self.facts);
    return command_exit_status(&fault);
}
