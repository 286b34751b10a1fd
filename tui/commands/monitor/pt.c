/* The monitor's long work on PT snapshots, each a slice at a time: call trees on libuv's threads,
 * searches between keys, and saving. */
#include "tui/commands/monitor/monitor.h"

#include "views/screens/pt/pt.h"

struct slice {
    uv_work_t work;
    struct monitor *monitor;
    struct tree_job *job; /* NULL for a search, which only needs the loop to turn */
};

static void run_slice(uv_work_t *work)
{
    struct slice *slice = work->data;
    if (slice->job)
        tree_job_run(slice->job);
}

static void on_slice_done(uv_work_t *work, int status)
{
    struct slice *slice = work->data;
    struct monitor *monitor = slice->monitor;
    (void)status;
    if (slice->job)
        pt_view_return_job(&monitor->view, slice->job);
    else
        monitor->is_searching = false;
    if (!monitor->quitting) {
        if (!slice->job)
            pt_view_continue_search(&monitor->view);
        monitor_serve_pt(monitor);
        monitor_draw_soon(monitor);
    }
    free(slice);
}

static void start_slice(struct monitor *monitor, struct tree_job *job)
{
    struct slice *slice =
        array_duplicate(&(struct slice){.monitor = monitor, .job = job}, sizeof *slice);
    slice->work.data = slice;
    uv_queue_work(&monitor->loop.uv, &slice->work, run_slice, on_slice_done);
}

void monitor_serve_pt(struct monitor *monitor)
{
    struct tree_job *job = pt_view_take_job(&monitor->view);
    if (job)
        start_slice(monitor, job);
    if (!monitor->is_searching && pt_view_is_searching(&monitor->view)) {
        monitor->is_searching = true;
        start_slice(monitor, NULL);
    }
    if (pt_view_wants_threads(&monitor->view, &monitor->status))
        live_send_request(monitor->loop.source,
                          &(struct live_request){.kind = REQUEST_LIST_THREADS});
}

void monitor_choose_saved_snapshots(struct monitor *monitor, struct span selected_time)
{
    ARRAY_EACH (snapshot, &monitor->model->pt.snapshots) {
        int64_t time_ns = (*snapshot)->header.time_ns;
        if (span_length_ns(selected_time) == 0 ||
            (time_ns >= selected_time.from_ns && time_ns <= selected_time.to_ns))
            *ARRAY_PUSH(&monitor->unsaved_snapshots) = pt_snapshot_hold(*snapshot);
    }
}

static void drop_first_snapshot(struct monitor *monitor)
{
    blob_writer_free(&monitor->snapshot_writer);
    monitor->snapshot_writer = (struct blob_writer){.serial = monitor->snapshot_writer.serial + 1};
    pt_snapshot_release(monitor->unsaved_snapshots.items[0]);
    ARRAY_REMOVE(&monitor->unsaved_snapshots, 0, 1);
}

bool monitor_next_saved_snapshot_chunk(struct monitor *monitor, struct chunk *chunk)
{
    for (; monitor->unsaved_snapshots.count > 0; drop_first_snapshot(monitor)) {
        monitor->snapshot_writer.snapshot = monitor->unsaved_snapshots.items[0];
        if (blob_write(&monitor->snapshot_writer, chunk))
            return true;
    }
    return false;
}

void monitor_drop_saved_snapshots(struct monitor *monitor)
{
    while (monitor->unsaved_snapshots.count > 0)
        drop_first_snapshot(monitor);
    ARRAY_FREE(&monitor->unsaved_snapshots);
}
