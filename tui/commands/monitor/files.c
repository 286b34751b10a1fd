#include "tui/commands/monitor/monitor.h"

#include "decode/support/text.h"
#include "views/text/format.h"

#include <time.h>

enum { NAME_TRIES = 100 };

/* A name of the form waketop-20261225-140231.wtr that is not yet taken. */
static bool open_new_file(struct monitor *monitor, struct output *output)
{
    struct word date = format_date(time(NULL) + monitor->status.utc_offset_s);
    struct fault fault;
    char stamp[sizeof date.text], *end = stamp;
    for (const char *at = date.text; *at; at++)
        if (*at != '-' && *at != ':')
            *end++ = (char)(*at == ' ' ? '-' : *at);
    *end = '\0';
    for (int attempt = 1; attempt <= NAME_TRIES; attempt++) {
        struct word suffix = attempt > 1 ? format_word("-%d", attempt) : (struct word){""};
        struct word name = format_word("waketop-%s%s.wtr", stamp, suffix.text);
        if (output_open(output, name.text, OUTPUT_NEW, &fault))
            return true;
        if (!output_is_same_file(name.text,
                                 name.text)) /* it failed for another reason than existing */
            break;
    }
    view_say(&monitor->view, "%s", fault.text);
    return false;
}

static void conclude_file(struct monitor *monitor, struct recording_writer **slot, const char *verb,
                          const char *why_cut)
{
    struct recording_writer *recording = *slot;
    char *message = monitor->view.message;
    if (fault_is_set(&recording->fault)) {
        view_say(&monitor->view, "%s. What was written is kept.", recording->fault.text);
        text_copy(monitor->problem, sizeof monitor->problem, message);
        monitor->has_failed_to_write = true;
    } else if (recording->dropped_chunks > 0) {
        view_say(&monitor->view, "%s is not whole: %s. It has %s in %s.", recording->name, why_cut,
                 format_length(recording->recorded_ns).text,
                 format_bytes(recording->written_bytes).text);
    } else {
        view_say(&monitor->view, "%s %s: %s in %s", verb, recording->name,
                 format_length(recording->recorded_ns).text,
                 format_bytes(recording->written_bytes).text);
    }
    bytes_printf(&monitor->exit_messages, "%s\n", message);
    recording_writer_free(recording);
    *slot = NULL;
    monitor->files_are_closed = !monitor->recording && !monitor->saving;
    monitor_draw(monitor);
}

static void follow_recording(struct monitor *monitor)
{
    if (monitor->loop.source->kind == SOURCE_LIVE)
        live_set_recording(monitor->loop.source, monitor->recording != NULL);
}

static void on_recording_ended(void *context)
{
    struct monitor *monitor = context;
    conclude_file(monitor, &monitor->recording, "Recorded", "the disk fell behind");
    follow_recording(monitor);
}

void monitor_start_recording(struct monitor *monitor, struct output *output)
{
    struct recording_writer_settings settings = {PACE_LIVE, {0}, on_recording_ended, monitor};
    monitor->recording = recording_writer_start(&monitor->loop.uv, output, &settings);
    monitor->files_are_closed = false;
    monitor->problem[0] = '\0';
    recording_writer_take_facts(monitor->recording, &monitor->model->facts);
    follow_recording(monitor);
    view_say(&monitor->view, "Recording to %s; r stops.", monitor->recording->name);
    view_let_message_pass(&monitor->view, monitor->model);
}

void monitor_toggle_recording(struct monitor *monitor)
{
    struct output output;
    if (monitor->recording)
        recording_writer_finish(monitor->recording);
    else if (open_new_file(monitor, &output))
        monitor_start_recording(monitor, &output);
}

/* A piece at a time, so that saving a long history neither doubles it nor holds up the screen. */
static void feed_saving(void *context)
{
    struct monitor *monitor = context;
    struct chunk chunk;
    if (monitor->saving->ended) {
        monitor_drop_saved_snapshots(monitor);
        monitor->model->history.on_forgetting = NULL;
        conclude_file(monitor, &monitor->saving, "Saved", "a part could not be read back");
        return;
    }
    while (recording_writer_has_room(monitor->saving) &&
           monitor_next_saved_snapshot_chunk(monitor, &chunk))
        recording_writer_take(monitor->saving, chunk);
    if (recording_writer_has_room(monitor->saving) &&
        recording_writer_take_history(monitor->saving, &monitor->model->history, &monitor->unsaved))
        recording_writer_finish(monitor->saving);
}

static void on_forgetting(void *context, struct span span)
{
    struct monitor *monitor = context;
    recording_writer_rescue_history(monitor->saving, &monitor->model->history, &monitor->unsaved,
                                    span.to_ns);
}

void monitor_cut_saving_short(struct monitor *monitor)
{
    if (!monitor->saving)
        return;
    monitor->saving->dropped_chunks +=
        span_length_ns(monitor->unsaved) > 0 || monitor->unsaved_snapshots.count > 0;
    recording_writer_finish(monitor->saving);
}

void monitor_start_saving(struct monitor *monitor, struct span span)
{
    struct history *history = &monitor->model->history;
    struct output output;
    struct span selected_time = span;
    span = span_overlap(span_length_ns(span) > 0 ? span : ALL_TIME, history_span(history));
    if (monitor->saving || monitor->status.is_loading || span_length_ns(span) == 0) {
        view_say(&monitor->view, monitor->saving ? "Still saving; try again in a moment."
                                                 : "There is nothing to save yet.");
        return;
    }
    if (!open_new_file(monitor, &output))
        return;
    /* A recorder counts its window from the first chunk that it is given. */
    const struct node_list *chunks = &history->levels[0];
    int64_t lead_in_ns = round_down(span.from_ns, COMPLETE_SAMPLE_NS);
    int64_t origin_ns = chunks->items[history_node_after(chunks, lead_in_ns)].span.from_ns;
    struct span window = {MAX(span.from_ns - origin_ns, 0), MAX(span.to_ns - origin_ns, 1)};
    struct recording_writer_settings settings = {PACE_PULLED, window, feed_saving, monitor};
    monitor->saving = recording_writer_start(&monitor->loop.uv, &output, &settings);
    monitor->files_are_closed = false;
    monitor->unsaved = (struct span){lead_in_ns, span.to_ns};
    history->on_forgetting = on_forgetting;
    history->context = monitor;

    monitor_choose_saved_snapshots(monitor, selected_time);
    view_say(&monitor->view, "Saving to %s…", monitor->saving->name);
    recording_writer_take_facts(monitor->saving, &monitor->model->facts);
    feed_saving(monitor);
}
