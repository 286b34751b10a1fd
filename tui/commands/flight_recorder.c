#include "tui/commands/flight_recorder.h"

#include "decode/support/text.h"
#include "sources/files/output.h"
#include "tui/commands/commands.h"
#include "tui/commands/recording_writer.h"
#include "tui/commands/trigger_watcher.h"
#include "tui/say.h"
#include "views/model/warnings.h"
#include "views/text/format.h"

#include <inttypes.h>
#include <string.h>

/* Later moments lengthen a file, until the time after its first is this many times --after. */
enum { STRETCH_LIMIT = 10 };

struct flight {
    struct loop loop;
    struct model *model;
    struct trigger_watcher watcher;
    struct fault fault;
    uint64_t started_ms;

    struct recording_writer *current; /* the one that is still being given chunks, or NULL */
    struct span unsaved;              /* what it has yet to be given */
    int64_t from_ns, first_moment_ns;
    uint64_t saved_snapshots;
    ARRAY(struct recording_writer *) open; /* the current one, and those that are being finished */
    unsigned file_count;
    bool are_all_closed;
};

/* run.wtr, run-2.wtr and so on. The caller frees it. */
static char *file_name(const char *first, unsigned number)
{
    struct bytes name = {0};
    const char *base = text_base_name(first), *dot = strrchr(base, '.');
    int stem = (int)(dot && dot != base ? dot - first : (ptrdiff_t)strlen(first));
    bytes_printf(&name, "%.*s%s%s", stem, first, number > 1 ? format_word("-%u", number).text : "",
                 first + stem);
    return (char *)name.items;
}

static bool open_file(const struct options *given, unsigned number, struct output *output,
                      struct fault *fault)
{
    struct options options = *given;
    char *name = file_name(given->output, number);
    options.output = name;
    bool opened = command_open_result(&options, options.force, output, fault);
    free(name);
    return opened;
}

/* What would go wrong in the night must go wrong now. */
static bool try_every_name(const struct options *options, struct fault *fault)
{
    for (unsigned number = 1; number <= options->max_files; number++) {
        struct output output;
        if (!open_file(options, number, &output, fault))
            return false;
        output_discard(&output);
    }
    return true;
}

static void finish_file(struct flight *self)
{
    recording_writer_finish(self->current);
    self->current = NULL;
}

/* Never while the source is delivering a chunk. A file is read on, to count what else fires. A
 * COMMAND would end with the capture, so that goes on for it even when no file can be written. */
static void stop_if_done(struct flight *self)
{
    const struct options *options = self->loop.options;
    struct source *source = self->loop.source;
    bool has_all_files = self->file_count == options->max_files && self->open.count == 0;
    if (!source->ended && !loop_child_runs(&self->loop) &&
        (fault_is_set(&self->fault) || (has_all_files && source->endless && !options->child)))
        source->operations->stop(source);
}

static void give_up_files(struct flight *self, const struct fault *fault)
{
    self->fault = *fault;
    if (loop_child_runs(&self->loop) && !self->loop.source->ended)
        say("%s. No more files are begun, and %s runs on.", fault->text,
            self->loop.options->child[0]);
}

static void on_forgetting(void *context, struct span span)
{
    struct flight *self = context;
    if (self->current)
        recording_writer_rescue_history(self->current, &self->model->history, &self->unsaved,
                                        span.to_ns);
}

/* Each goes into one file. Those that wait for a file are a ring too, as large as the history. */
static void pass_on_snapshots(struct flight *self)
{
    struct pt_store *pt = &self->model->pt;
    while (pt->snapshots.count > 0 &&
           (self->current || pt->used_bytes > self->loop.options->history_bytes)) {
        struct blob_writer writer = {.snapshot = pt->snapshots.items[0],
                                     .serial = ++self->saved_snapshots};
        if (self->current && writer.snapshot->header.time_ns >= self->from_ns)
            for (struct chunk chunk; blob_write(&writer, &chunk);)
                recording_writer_take(self->current, chunk);
        pt_store_remove(pt, 0);
    }
}

static void feed(struct flight *self)
{
    pass_on_snapshots(self);
    if (!self->current)
        return;
    bool has_all =
        recording_writer_take_history(self->current, &self->model->history, &self->unsaved);
    bool is_over = self->model->span.to_ns >= self->unsaved.to_ns &&
                   !trigger_watcher_awaits_snapshot(&self->watcher);
    if (has_all && (is_over || self->loop.source->ended))
        finish_file(self);
}

static void close_file(struct flight *self, struct recording_writer *recording)
{
    if (recording == self->current)
        self->current = NULL;
    recording_writer_warn_of_gaps(recording);
    if (fault_is_set(&recording->fault))
        give_up_files(self, &recording->fault);
    else
        say("wrote %s: %s in %s", recording->name, format_length(recording->recorded_ns).text,
            format_bytes(recording->written_bytes).text);
    recording_writer_free(recording);
}

static void on_file_changed(void *context)
{
    struct flight *self = context;
    for (size_t i = self->open.count; i-- > 0;) {
        struct recording_writer *recording = self->open.items[i];
        if (!recording->ended)
            continue;
        ARRAY_REMOVE(&self->open, i, 1);
        close_file(self, recording);
    }
    self->are_all_closed = self->open.count == 0;
    feed(self);
    stop_if_done(self);
}

static void start_file(struct flight *self, int64_t moment_ns)
{
    const struct options *options = self->loop.options;
    int64_t from_ns = options->before_ns ? MAX(moment_ns - options->before_ns, 0) : 0;
    struct recording_writer_settings settings = {
        self->loop.source->endless ? PACE_PULLED : PACE_WAITED, {0}, on_file_changed, self};
    struct output output;
    struct fault fault = {0};
    if (!open_file(options, ++self->file_count, &output, &fault)) {
        give_up_files(self, &fault);
        return;
    }
    /* The values of memory build on the last complete sample, so the encoder reads from there.
     * It counts its window from the first chunk that it is given. */
    const struct node_list *chunks = &self->model->history.levels[0];
    self->unsaved =
        (struct span){round_down(from_ns, COMPLETE_SAMPLE_NS), moment_ns + options->after_ns};
    size_t first = history_node_after(chunks, self->unsaved.from_ns);
    if (first < chunks->count)
        settings.window.from_ns = MAX(from_ns - chunks->items[first].span.from_ns, 0);
    self->current = recording_writer_start(&self->loop.uv, &output, &settings);
    *ARRAY_PUSH(&self->open) = self->current;
    self->are_all_closed = false;
    self->from_ns = from_ns;
    self->first_moment_ns = moment_ns;
    recording_writer_take_facts(self->current, &self->model->facts);
}

static void on_fire(void *context, int64_t moment_ns, const char *description)
{
    struct flight *self = context;
    const struct options *options = self->loop.options;
    bool may_start = self->file_count < options->max_files && !fault_is_set(&self->fault);
    bool may_stretch =
        (moment_ns - self->first_moment_ns) / (STRETCH_LIMIT - 1) <= options->after_ns;
    if (self->current && may_stretch) {
        self->unsaved.to_ns = MAX(self->unsaved.to_ns, moment_ns + options->after_ns);
    } else if (may_start) {
        if (self->current) {
            recording_writer_rescue_history(self->current, &self->model->history, &self->unsaved,
                                            self->unsaved.to_ns);
            finish_file(self);
        }
        start_file(self, moment_ns);
    }
    if (self->current)
        say("at %.3f s, %s", (double)(moment_ns - self->model->span.from_ns) / NS_PER_S,
            description);
}

static void on_warning(void *context, const char *text)
{
    (void)context;
    say("warning: %s", text);
}

static void take(void *context, struct chunk chunk)
{
    struct flight *self = context;
    model_take(self->model, chunk);
    if (self->current && chunk_type(chunk) == CHUNK_FACTS)
        recording_writer_take(self->current, chunk);
    if (chunk_type(chunk) == CHUNK_EVENTS)
        trigger_watcher_check(&self->watcher);
    if (chunk_type(chunk) != CHUNK_FACTS)
        feed(self);
}

static void on_update(void *context)
{
    struct flight *self = context;
    feed(self);
    if (!self->loop.source->endless)
        command_show_reading(&self->loop, self->started_ms);
    else if (!self->loop.source->ended && !self->loop.source->awaits_names &&
             !fault_is_set(&self->fault))
        say_progress("watching %s  %s in the ring  %u of %u files  (Ctrl-C stops)",
                     format_clock(span_length_ns(self->model->span)).text,
                     format_clock(span_length_ns(history_span(&self->model->history))).text,
                     self->file_count, self->loop.options->max_files);
    stop_if_done(self);
}

static void say_outcome(struct flight *self)
{
    struct warnings warnings;
    uint64_t fired = self->watcher.fired_count;
    warnings_collect(self->model, &warnings);
    for (size_t i = 0; i < warnings.count; i++)
        say("warning: %s", warnings.texts[i]);
    trigger_watcher_warn_of_the_unseen(&self->watcher);
    if (fired == 0)
        say("no trigger fired in %s, so no file was written",
            format_length(span_length_ns(self->model->span)).text);
    else if (self->file_count == self->loop.options->max_files)
        say("%" PRIu64 " trigger%s fired, and --max-files %u was reached", fired, plural(fired),
            self->file_count);
}

static void fly(struct flight *self)
{
    struct loop *loop = &self->loop;
    uv_file streams[3];
    command_choose_child_streams(loop->options, streams);
    if (!loop_open_source(loop, &self->fault))
        return;
    trigger_watcher_open(&self->watcher, loop, self->model,
                         (struct trigger_watcher_settings){on_fire, on_warning});
    if (!loop_start(loop, streams, &self->fault))
        return;
    self->started_ms = uv_now(&loop->uv);
    loop_run_until(loop, &loop->source->ended);
    loop_release_signals(loop);
    feed(self);
    loop_run_until(loop, &self->are_all_closed);
    if (!fault_is_set(&self->fault) && command_check_reading(loop, &self->fault))
        say_outcome(self);
}

enum exit_status command_flight_recorder(const struct options *options)
{
    struct flight self = {.are_all_closed = true};
    if (!try_every_name(options, &self.fault))
        return command_exit_status(&self.fault);
    self.model = model_create(&(struct model_settings){.history_bytes = options->history_bytes});
    self.model->history.on_forgetting = on_forgetting;
    self.model->history.context = &self;
    loop_init(
        &self.loop, options,
        (struct source_host){.sink = {take, &self}, .on_update = on_update, .context = &self});
    fly(&self);
    trigger_watcher_close(&self.watcher);
    loop_close(&self.loop);
    model_destroy(self.model);
    ARRAY_FREE(&self.open);
    return command_exit_status(&self.fault);
}
