#include "tui/commands/monitor/files.h"

#include "decode/support/text.h"
#include "sources/live/live.h"
#include "views/text/format.h"

#include <time.h>

enum { NAME_TRIES = 100 };

/* A name of the form waketop-20261225-140231.wtr that is not yet taken. */
static bool open_new_file(struct monitor_files *files, struct output *output)
{
    struct word date = format_date(time(NULL) + files->status->utc_offset_s);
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
    view_say(files->view, "%s", fault.text);
    return false;
}

static void close_file(struct monitor_files *files, struct recording_writer **slot,
                       const char *verb, const char *why_cut)
{
    struct recording_writer *recording = *slot;
    bool has_failed = fault_is_set(&recording->fault);
    if (has_failed) {
        view_say(files->view, "%s. What was written is kept.", recording->fault.text);
    } else if (recording->dropped_chunks > 0) {
        view_say(files->view, "%s is not whole: %s. It has %s in %s.", recording->name, why_cut,
                 format_length(recording->recorded_ns).text,
                 format_bytes(recording->written_bytes).text);
    } else {
        view_say(files->view, "%s %s: %s in %s", verb, recording->name,
                 format_length(recording->recorded_ns).text,
                 format_bytes(recording->written_bytes).text);
    }
    recording_writer_free(recording);
    *slot = NULL;
    files->are_closed = !files->recording && !files->saving;
    files->on_closed(files, files->view->message, has_failed);
}

static void follow_recording(struct monitor_files *files)
{
    if (files->loop->source->kind == SOURCE_LIVE)
        live_set_recording(files->loop->source, files->recording != NULL);
}

static void on_recording_ended(void *context)
{
    struct monitor_files *files = context;
    close_file(files, &files->recording, "Recorded", "the disk fell behind");
    follow_recording(files);
}

void files_start_recording(struct monitor_files *files, struct output *output)
{
    struct recording_writer_settings settings = {PACE_LIVE, {0}, on_recording_ended, files};
    files->recording = recording_writer_start(&files->loop->uv, output, &settings);
    files->are_closed = false;
    recording_writer_take_facts(files->recording, &files->model->facts);
    follow_recording(files);
    view_say(files->view, "Recording to %s; r stops.", files->recording->name);
    view_let_message_pass(files->view, files->model);
}

bool files_toggle_recording(struct monitor_files *files)
{
    struct output output;
    if (files->recording) {
        recording_writer_finish(files->recording);
        return false;
    }
    if (!open_new_file(files, &output))
        return false;
    files_start_recording(files, &output);
    return true;
}

/* Those of the selection, or else all. */
static void choose_saved_snapshots(struct monitor_files *files, struct span selected_time)
{
    ARRAY_EACH (snapshot, &files->model->pt.snapshots) {
        int64_t time_ns = (*snapshot)->header.time_ns;
        if (span_length_ns(selected_time) == 0 ||
            (time_ns >= selected_time.from_ns && time_ns <= selected_time.to_ns))
            *ARRAY_PUSH(&files->unsaved_snapshots) = pt_snapshot_hold(*snapshot);
    }
}

static void drop_first_snapshot(struct monitor_files *files)
{
    blob_writer_free(&files->snapshot_writer);
    files->snapshot_writer = (struct blob_writer){.serial = files->snapshot_writer.serial + 1};
    pt_snapshot_release(files->unsaved_snapshots.items[0]);
    ARRAY_REMOVE(&files->unsaved_snapshots, 0, 1);
}

static bool next_saved_snapshot_chunk(struct monitor_files *files, struct chunk *chunk)
{
    for (; files->unsaved_snapshots.count > 0; drop_first_snapshot(files)) {
        files->snapshot_writer.snapshot = files->unsaved_snapshots.items[0];
        if (blob_write(&files->snapshot_writer, chunk))
            return true;
    }
    return false;
}

static void drop_saved_snapshots(struct monitor_files *files)
{
    while (files->unsaved_snapshots.count > 0)
        drop_first_snapshot(files);
    ARRAY_FREE(&files->unsaved_snapshots);
}

/* A piece at a time, so that saving a long history neither doubles it nor holds up the screen. */
static void feed_saving(void *context)
{
    struct monitor_files *files = context;
    struct chunk chunk;
    if (files->saving->ended) {
        drop_saved_snapshots(files);
        files->model->history.on_forgetting = NULL;
        close_file(files, &files->saving, "Saved", "a part could not be read back");
        return;
    }
    while (recording_writer_has_room(files->saving) && next_saved_snapshot_chunk(files, &chunk))
        recording_writer_take(files->saving, chunk);
    if (recording_writer_has_room(files->saving) &&
        recording_writer_take_history(files->saving, &files->model->history, &files->unsaved))
        recording_writer_finish(files->saving);
}

static void on_forgetting(void *context, struct span span)
{
    struct monitor_files *files = context;
    recording_writer_rescue_history(files->saving, &files->model->history, &files->unsaved,
                                    span.to_ns);
}

void files_cut_saving_short(struct monitor_files *files)
{
    if (!files->saving)
        return;
    files->saving->dropped_chunks +=
        span_length_ns(files->unsaved) > 0 || files->unsaved_snapshots.count > 0;
    recording_writer_finish(files->saving);
}

void files_start_saving(struct monitor_files *files, struct span span)
{
    struct history *history = &files->model->history;
    struct output output;
    struct span selected_time = span;
    span = span_overlap(span_length_ns(span) > 0 ? span : ALL_TIME, history_span(history));
    if (files->saving || files->status->is_loading || span_length_ns(span) == 0) {
        view_say(files->view, files->saving ? "Still saving; try again in a moment."
                                            : "There is nothing to save yet.");
        return;
    }
    if (!open_new_file(files, &output))
        return;
    /* A recorder counts its window from the first chunk that it is given. */
    const struct node_list *chunks = &history->levels[0];
    int64_t lead_in_ns = round_down(span.from_ns, COMPLETE_SAMPLE_NS);
    int64_t origin_ns = chunks->items[history_node_after(chunks, lead_in_ns)].span.from_ns;
    struct span window = {MAX(span.from_ns - origin_ns, 0), MAX(span.to_ns - origin_ns, 1)};
    struct recording_writer_settings settings = {PACE_PULLED, window, feed_saving, files};
    files->saving = recording_writer_start(&files->loop->uv, &output, &settings);
    files->are_closed = false;
    files->unsaved = (struct span){lead_in_ns, span.to_ns};
    history->on_forgetting = on_forgetting;
    history->context = files;

    choose_saved_snapshots(files, selected_time);
    view_say(files->view, "Saving to %s…", files->saving->name);
    recording_writer_take_facts(files->saving, &files->model->facts);
    feed_saving(files);
}
