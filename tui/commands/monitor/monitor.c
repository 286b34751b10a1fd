#include "tui/commands/monitor/monitor.h"

#include "decode/support/text.h"
#include "sources/files/file_source.h"
#include "sources/files/io.h"
#include "sources/live/live.h"
#include "sources/os.h"
#include "tui/commands/monitor/files.h"
#include "tui/commands/report.h"
#include "tui/commands/trigger_watcher.h"
#include "tui/display.h"
#include "tui/own_cost.h"
#include "tui/platform.h"
#include "tui/say.h"
#include "views/screens/frame/keys.h"
#include "views/screens/frame/render.h"
#include "views/screens/frame/window.h"
#include "views/screens/screens.h"

/* A file or a backlog may bring chunks far faster than anyone can watch. */
enum { SHORTEST_FRAME_MS = 80, CONTROL_C = 3 };

struct monitor {
    struct loop loop;
    struct model *model;
    struct view view;
    struct monitor_status status;
    struct own_cost own_cost;
    struct frame frame;
    struct grid grid;
    struct trigger_watcher watcher;
    bool has_screen, quitting;
    bool owes_report; /* the capture ended by itself, so its figures are printed on leaving */
    bool is_indexed;  /* a recording opened by its index, whose source only checks it */
    bool has_shown_window;
    bool has_seen_end, has_seen_last_names; /* of the source, which goes on telling of names */
    uint64_t drawn_pt_version, drawn_names_version;
    uv_timer_t late_frame, player;
    uint64_t drawn_ms, played_ms;
    uv_file scratch; /* for a file's history beyond --history */
    uint64_t scratch_bytes;
    char problem[1200];
    struct fault fault;

    struct monitor_files files;
    bool has_failed_to_write;
    struct bytes exit_messages; /* lines to print once the screen has gone */
};

static void draw(struct monitor *monitor);
static void serve_screens(struct monitor *monitor);

static void on_player(uv_timer_t *timer)
{
    struct monitor *monitor = timer->data;
    uint64_t now_ms = uv_now(timer->loop);
    window_advance(&monitor->view, monitor->model,
                   (int64_t)(now_ms - monitor->played_ms) * NS_PER_MS);
    monitor->played_ms = now_ms;
    draw(monitor);
}

static void follow_player(struct monitor *monitor)
{
    uint64_t interval_ms = (uint64_t)(monitor->loop.options->live.interval_ns / NS_PER_MS);
    if (monitor->view.motion != MOTION_PLAYING) {
        uv_timer_stop(&monitor->player);
    } else if (!uv_is_active((uv_handle_t *)&monitor->player)) {
        monitor->played_ms = uv_now(&monitor->loop.uv);
        uv_timer_start(&monitor->player, on_player, interval_ms, interval_ms);
    }
}

static void follow_download(struct monitor_status *status)
{
    struct download_progress progress = progress_now();
    text_copy(status->download.name, sizeof status->download.name,
              progress.is_running && !progress_is_cancelled() ? progress.name : "");
    status->download.received_bytes = progress.received_bytes;
    status->download.total_bytes = progress.total_bytes;
}

static void lay_out(struct monitor *monitor)
{
    struct monitor_status *status = &monitor->status;
    const struct source *source = monitor->loop.source;
    const struct recording_writer *recording = monitor->files.recording;
    status->is_live = source->endless && !source->ended;
    status->has_ended = source->ended;
    status->is_loading = !source->endless && !source->ended && !monitor->is_indexed;
    status->progress = source->progress;
    status->problem = monitor->problem[0] ? monitor->problem : NULL;
    status->is_recording = recording != NULL;
    status->recorded_ns = recording ? recording->recorded_ns : 0;
    status->recorded_bytes = recording ? recording->written_bytes : 0;
    status->lag_ns = source->ended ? 0 : source->lag_ns;
    follow_download(status);
    own_cost_update(&monitor->own_cost, monitor->loop.sleeps, status);
    display_prepare(&monitor->grid);
    frame_update(&monitor->frame, &monitor->view, monitor->model, status, monitor->grid.width,
                 monitor->grid.height);
}

/* With a file, --from and --to open the screen on that part, selected. */
static void show_window(struct monitor *monitor)
{
    struct span window = monitor->loop.options->window, span = monitor->model->span;
    monitor->has_shown_window = true;
    if (window.from_ns == 0 && window.to_ns == 0)
        return;
    window = span_overlap(model_window_on_clock(window, span.from_ns), span);
    if (span_length_ns(window) > 0) {
        window_fit(&monitor->view, monitor->model, window);
        monitor->view.selected_time = window;
    } else {
        view_say(&monitor->view, "--from lies beyond the capture, so all of it is shown.");
    }
    lay_out(monitor);
}

static void draw(struct monitor *monitor)
{
    if (!monitor->has_screen)
        return;
    lay_out(monitor);
    if (!monitor->has_shown_window && display_is_ready() && !monitor->status.is_live &&
        !monitor->status.is_loading)
        show_window(monitor);
    frame_draw(&monitor->frame, &monitor->grid);
    display_show(&monitor->grid);
    monitor->model->history.pinned = window_pinned(&monitor->view);
    monitor->drawn_ms = uv_now(&monitor->loop.uv);
    uv_timer_stop(&monitor->late_frame);
    follow_player(monitor);
    monitor->drawn_pt_version = monitor->model->pt.version;
    monitor->drawn_names_version = monitor->model->names_version;
    serve_screens(monitor);
}

static void on_late_frame(uv_timer_t *timer)
{
    draw(timer->data);
}

static void draw_soon(struct monitor *monitor)
{
    uint64_t since_ms = uv_now(&monitor->loop.uv) - monitor->drawn_ms;
    if (since_ms >= SHORTEST_FRAME_MS)
        draw(monitor);
    else
        uv_timer_start(&monitor->late_frame, on_late_frame, SHORTEST_FRAME_MS - since_ms, 0);
}

static void on_download(void *context)
{
    struct monitor *monitor = context;
    if (!monitor->quitting)
        draw_soon(monitor);
}

static void take_chunk(void *context, struct chunk chunk)
{
    struct monitor *monitor = context;
    model_take(monitor->model, chunk);
    if (monitor->files.recording)
        recording_writer_take(monitor->files.recording, chunk);
    trigger_watcher_check(&monitor->watcher);
}

static void on_trigger(void *context, int64_t time_ns, const char *description)
{
    struct monitor *monitor = context;
    if (monitor->loop.options->freezes && monitor->view.motion == MOTION_FOLLOWING)
        window_go_to(&monitor->view, monitor->model, time_ns);
    view_say(&monitor->view, "Marked %s", description);
    uv_timer_start(&monitor->late_frame, on_late_frame, 0, 0);
}

static void on_trigger_warning(void *context, const char *text)
{
    struct monitor *monitor = context;
    text_copy(monitor->problem, sizeof monitor->problem, text);
}

static bool spill(void *context, struct chunk chunk, uint64_t *offset)
{
    struct monitor *monitor =
        (struct monitor *)((char *)context - offsetof(struct monitor, scratch));
    if (monitor->scratch < 0)
        monitor->scratch = os_create_scratch();
    *offset = monitor->scratch_bytes;
    monitor->scratch_bytes += chunk.size;
    int error = monitor->scratch < 0
                    ? monitor->scratch
                    : io_write(monitor->scratch, (int64_t)*offset, chunk.bytes, chunk.size);
    if (error)
        snprintf(
            monitor->problem, sizeof monitor->problem,
            "Only the newest part is shown: the rest needs a temporary file, which failed (%s). "
            "Free some space, or raise --history.",
            uv_strerror(error));
    return !error;
}

static bool open_capture(struct monitor *monitor, bool may_use_index)
{
    const struct options *options = monitor->loop.options;
    if (!loop_open_source(&monitor->loop, &monitor->fault))
        return false;
    struct source *source = monitor->loop.source;
    if (monitor->model)
        model_destroy(monitor->model);
    monitor->model = model_create(&(struct model_settings){.history_bytes = options->history_bytes,
                                                           .buckets = options->buckets});
    monitor->files.model = monitor->model;
    monitor->has_seen_end = monitor->has_seen_last_names = false;
    monitor->is_indexed = may_use_index && options->trigger_count == 0 &&
                          source->kind == SOURCE_RECORDING && !source->endless &&
                          model_open_index(monitor->model, source->file);
    if (monitor->is_indexed) {
        file_source_only_verify(source);
    } else if (!source->endless) {
        monitor->model->history.disk = io_view(&monitor->scratch, 0);
        monitor->model->history.spill = spill;
    }
    return true;
}

/* The index promised chunks that turn out to be damaged, so the file is read the long way. */
static void rescan(struct monitor *monitor)
{
    files_cut_saving_short(&monitor->files);
    if (open_capture(monitor, false))
        monitor->loop.source->operations->start(monitor->loop.source);
    else
        monitor->quitting = true;
}

static void on_source_ended(struct monitor *monitor)
{
    const struct source *source = monitor->loop.source;
    bool was_watched = monitor->view.motion == MOTION_FOLLOWING;
    /* Leaving would lose a snapshot that nobody has had the time to read. */
    bool may_leave = was_watched && monitor->model->pt.snapshots.count == 0;
    monitor->has_seen_end = true;
    if (monitor->is_indexed && source->damaged) {
        rescan(monitor);
    } else if (!command_check_reading(&monitor->loop, &monitor->fault)) {
        monitor->quitting = true;
    } else if (source->kind == SOURCE_LIVE && may_leave &&
               !fact_note(&monitor->model->facts, NOTE_STOPPED)) {
        monitor->owes_report = true; /* --duration, or the COMMAND, is over */
        view_say(&monitor->view, "The capture has ended. Its report waits for names; q gives up.");
    } else if (source->endless) {
        if (was_watched) {
            monitor->view.motion = MOTION_STILL;
            window_show_all(&monitor->view);
        }
        view_say(&monitor->view, "The capture has ended. Its history is still here; s saves it.");
    }
}

/* A recording and the closing report are worth the wait. Whoever looks around meanwhile stays. */
static void on_last_names(struct monitor *monitor)
{
    monitor->has_seen_last_names = true;
    if (monitor->files.recording)
        recording_writer_finish(monitor->files.recording);
    monitor->quitting |= monitor->owes_report && monitor->view.motion == MOTION_FOLLOWING;
}

static void on_update(void *context)
{
    struct monitor *monitor = context;
    const struct source *source = monitor->loop.source;
    if (monitor->quitting)
        return;
    bool has_just_ended = source->ended && !monitor->has_seen_end;
    bool is_moving = !source->ended && (monitor->view.motion == MOTION_FOLLOWING ||
                                        monitor->status.is_loading || monitor->files.recording);
    if (has_just_ended)
        on_source_ended(monitor); /* which may open the source anew */
    if (monitor->has_seen_end && !monitor->has_seen_last_names &&
        !monitor->loop.source->awaits_names)
        on_last_names(monitor);
    if (monitor->quitting)
        return;
    if (has_just_ended)
        draw(monitor);
    else if (is_moving || monitor->model->names_version != monitor->drawn_names_version ||
             monitor->model->pt.version != monitor->drawn_pt_version)
        draw_soon(monitor);
}

static void set_mark(struct monitor *monitor, struct view_request request)
{
    const struct source *source = monitor->loop.source;
    struct bytes facts = {0}, encoded = {0};
    struct event mark = event_make(FACT_MARK, 0, 0);
    mark.mark.at_ns = request.span.from_ns;
    if (mark.mark.at_ns == NO_TIME)
        mark.mark.at_ns =
            source->kind == SOURCE_LIVE ? live_now_ns(source) : monitor->model->span.to_ns;
    mark.ended = request.kind == VIEW_UNMARK;
    fact_put(&facts, &mark, NULL);
    take_chunk(monitor, chunk_encode_facts(&encoded, &facts));
    view_say(&monitor->view, mark.ended ? "Mark removed." : "Mark set; [ and ] go to marks.");
    ARRAY_FREE(&facts);
    ARRAY_FREE(&encoded);
}

static void on_file_closed(struct monitor_files *files, const char *message, bool has_failed)
{
    struct monitor *monitor = (struct monitor *)((char *)files - offsetof(struct monitor, files));
    if (has_failed)
        text_copy(monitor->problem, sizeof monitor->problem, message);
    monitor->has_failed_to_write |= has_failed;
    bytes_printf(&monitor->exit_messages, "%s\n", message);
    draw(monitor);
}

/* A screen's job, on one of libuv's threads. */
struct running_job {
    uv_work_t work;
    struct monitor *monitor;
    struct view_job *job;
};

static void run_job(uv_work_t *work)
{
    struct view_job *job = ((struct running_job *)work->data)->job;
    if (job->run)
        job->run(job);
}

static void on_job_done(uv_work_t *work, int status)
{
    struct running_job *running = work->data;
    struct monitor *monitor = running->monitor;
    (void)status;
    running->job->finish(running->job, &monitor->view);
    free(running);
    if (!monitor->quitting) {
        serve_screens(monitor);
        draw_soon(monitor);
    }
}

static void start_job(struct monitor *monitor, struct view_job *job)
{
    struct running_job *running = array_allocate(1, sizeof *running);
    *running = (struct running_job){{.data = running}, monitor, job};
    uv_queue_work(&monitor->loop.uv, &running->work, run_job, on_job_done);
}

static void serve(struct monitor *monitor, struct view_request request)
{
    switch (request.kind) {
    case VIEW_QUIT: monitor->quitting = true; break;
    case VIEW_REPAINT: display_repaint(); break;
    case VIEW_RECORD:
        if (files_toggle_recording(&monitor->files))
            monitor->problem[0] = '\0';
        break;
    case VIEW_SAVE: files_start_saving(&monitor->files, request.span); break;
    case VIEW_MARK:
    case VIEW_UNMARK: set_mark(monitor, request); break;
    case VIEW_LIVE_REQUEST:
        if (monitor->loop.source->kind == SOURCE_LIVE)
            live_send_request(monitor->loop.source, &request.live);
        else
            view_say(&monitor->view, "That works only while watching this machine.");
        break;
    case VIEW_JOB: start_job(monitor, request.job); break;
    case VIEW_CANCEL_DOWNLOADS:
        progress_cancel();
        view_say(&monitor->view, "Downloads cancelled. The names that have come are kept.");
        break;
    case VIEW_NONE: break;
    }
}

static void serve_screens(struct monitor *monitor)
{
    struct view_request request;
    while ((request = view_poll(&monitor->view, monitor->model, &monitor->status)).kind !=
           VIEW_NONE)
        serve(monitor, request);
}

static void on_display(void *context, struct display_news news)
{
    struct monitor *monitor = context;
    monitor->quitting |= news.is_lost;
    for (size_t i = 0; i < news.key_count && !monitor->quitting; i++) {
        struct input input = news.keys[i];
        if (i > 0) /* each key acts on the layout that the one before it left */
            lay_out(monitor);
        if (input.key == CONTROL_C)
            monitor->quitting = true;
        else
            serve(monitor, keys_handle(&monitor->view, monitor->model, &monitor->status, input));
    }
    if (!monitor->quitting)
        draw(monitor);
}

static void on_quit_signal(void *context)
{
    ((struct monitor *)context)->quitting = true;
}

/* The screen is ours, so a COMMAND gets no input, and its output goes to a log. */
static bool start_capture(struct monitor *monitor)
{
    char path[1024] = ".";
    uv_file log = -1;
    if (monitor->loop.options->child) {
        uv_os_tmpdir(path, &(size_t){sizeof path});
        text_append(path, sizeof path, "/waketop-%d-%x.log", (int)uv_os_getpid(),
                    (unsigned)uv_hrtime());
        log = os_create_private(path);
        if (log < 0)
            return fault_set(&monitor->fault, "cannot create %s for the program's output: %s", path,
                             uv_strerror(log));
        view_say(&monitor->view, "The program's output goes to %s", path);
        view_let_message_pass(&monitor->view, monitor->model);
        bytes_printf(&monitor->exit_messages, "The program's output is in %s\n", path);
    }
    bool started = loop_start(&monitor->loop, (uv_file[]){-1, log, log}, &monitor->fault);
    if (log >= 0)
        io_close(log);
    return started;
}

static void add_exit_message(struct monitor *monitor)
{
    if (monitor->owes_report) {
        struct model *model = monitor->model;
        struct bytes text = {0};
        struct span span = span_overlap(model_window_on_clock(monitor->loop.options->window, 0),
                                        history_span(&model->history));
        struct report report = loop_report(&monitor->loop, model, model_figures(model, span));
        report_write(&report, REPORT_TEXT, &text);
        platform_print(1, text.items, text.count);
        ARRAY_FREE(&text);
    }
    for (char *line = (char *)monitor->exit_messages.items, *end;
         line && (end = strchr(line, '\n')); line = end + 1)
        say("%.*s", (int)(end - line), line);
}

static void watch(struct monitor *monitor, struct output *output)
{
    struct loop *loop = &monitor->loop;
    view_init(&monitor->view, screens, loop->source->endless);
    trigger_watcher_open(&monitor->watcher, loop, monitor->model,
                         (struct trigger_watcher_settings){on_trigger, on_trigger_warning});
    monitor->has_screen = display_open(loop, on_display, monitor, &monitor->fault);
    bool started = monitor->has_screen && start_capture(monitor);
    if (output)
        started ? files_start_recording(&monitor->files, output) : output_discard(output);
    if (started) {
        draw(monitor);
        loop_run_until(loop, &monitor->quitting);
    }
    monitor->quitting = true;
    progress_cancel();
    bool had_screen = monitor->has_screen;
    monitor->has_screen = false;
    if (had_screen)
        display_leave();
    if (monitor->files.recording && loop->source)
        loop->source->operations->stop(loop->source); /* so that it gets the last second too */
    if (monitor->files.recording)
        recording_writer_finish(
            monitor->files.recording); /* while the terminal may still be keeping us */
    loop_dismiss_child(loop);
    if (had_screen)
        display_close(&monitor->fault);
    loop_release_signals(loop);
    loop_run_until(loop, &monitor->files.are_closed);
    add_exit_message(monitor);
}

enum exit_status command_monitor(const struct options *options)
{
    if (!platform_console_exists() && !options->output)
        return command_report(options);
    if (options->output &&
        (options->file || !platform_console_exists() || strcmp(options->output, "-") == 0)) {
        say("the monitor's -o records this machine to a file while you watch; otherwise use "
            "`waketop record` or `waketop report`");
        return EXIT_USAGE;
    }
    struct monitor monitor = {.scratch = -1};
    struct output output;
    if (options->output && !command_open_result(options, options->force, &output, &monitor.fault))
        return command_exit_status(&monitor.fault);
    loop_init(&monitor.loop, options,
              (struct source_host){
                  .sink = {take_chunk, &monitor}, .on_update = on_update, .context = &monitor});
    monitor.files = (struct monitor_files){&monitor.loop,   NULL,           &monitor.view,
                                           &monitor.status, on_file_closed, .are_closed = true};
    monitor.loop.on_quit_signal = on_quit_signal;
    monitor.loop.on_download = on_download;
    monitor.status.file_name = loop_source_name(&monitor.loop);
    monitor.status.utc_offset_s = platform_utc_offset_s();
    monitor.grid.ascii = options->ascii;
    uv_timer_init(&monitor.loop.uv, &monitor.late_frame);
    uv_timer_init(&monitor.loop.uv, &monitor.player);
    monitor.late_frame.data = monitor.player.data = &monitor;

    if (open_capture(&monitor, true))
        watch(&monitor, options->output ? &output : NULL);
    else if (options->output)
        output_discard(&output);

    trigger_watcher_close(&monitor.watcher);
    uv_close((uv_handle_t *)&monitor.late_frame, NULL);
    uv_close((uv_handle_t *)&monitor.player, NULL);
    loop_close(&monitor.loop);
    if (monitor.model)
        model_destroy(monitor.model);
    if (monitor.scratch >= 0)
        io_close(monitor.scratch);
    view_free(&monitor.view);
    grid_free(&monitor.grid);
    ARRAY_FREE(&monitor.exit_messages);
    enum exit_status status = command_exit_status(&monitor.fault);
    return monitor.has_failed_to_write ? EXIT_FAILED : status; /* an exit message says why */
}
