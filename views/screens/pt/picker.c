/* The Trace screen before a snapshot is open: the threads, the tracer and the snapshots. */
#include "views/screens/pt/state.h"

#include "decode/pt/ipt.h"
#include "decode/support/text.h"
#include "views/text/format.h"

#include <inttypes.h>

enum { ID_WIDTH = 8, BUSY_WIDTH = 6 };

bool matches_search(const struct pt_view *self, const struct listed_thread *thread)
{
    char text[3 * SNAPSHOT_NAME_BYTES];
    snprintf(text, sizeof text, "%" PRIu32 " %" PRIu32 " %s/%s", thread->pid, thread->tid,
             thread->process, thread->thread);
    return seek_text_holds(text, self->thread_search);
}

const struct listed_thread *thread_on_row(const struct pt_view *self, const struct pt_store *pt,
                                          size_t row)
{
    ARRAY_EACH (thread, &pt->threads)
        if (matches_search(self, thread) && row-- == 0)
            return thread;
    return NULL;
}

struct listed_thread chosen_thread(struct view *view, const struct pt_store *pt)
{
    const struct pt_view *self = pt_view_of(view);
    const struct listed_thread *thread = &pt->tracer.target;
    if (view->tab == TAB_PT && !self->open.snapshot && !self->is_on_snapshots)
        thread = thread_on_row(self, pt, self->threads.at);
    return thread ? *thread : (struct listed_thread){0};
}

bool is_armed_for_chosen(const struct frame *frame)
{
    const struct pt_store *pt = &frame->model->pt;
    return pt->tracer.activity == TRACER_ARMED &&
           chosen_thread(frame->view, pt).tid == pt->tracer.target.tid;
}

struct place_name thread_title(const struct listed_thread *thread)
{
    return pt_thread_name(thread->process, thread->thread, thread->tid);
}

bool state_tracer(struct frame *frame)
{
    const struct tracer_status *tracer = &frame->model->pt.tracer;
    if (!tracer_is_busy(tracer))
        return false;
    bool is_stepping = tracer->activity == TRACER_STEPPING;
    snprintf(frame->headline, sizeof frame->headline, "%s %.140s: %u%%%s; Esc stops.",
             is_stepping ? "Stepping" : "Gathering the code of", thread_title(&tracer->target).text,
             tracer->done_permille / 10,
             is_stepping && tracer->done_permille == 0 ? ", waiting for it to run" : "");
    frame->headline_is_alarm = true;
    return true;
}

static void draw_thread(const struct listed_thread *thread, bool is_traced, struct pen pen)
{
    int names = MAX(pen_room(&pen) - 2 * ID_WIDTH - BUSY_WIDTH - 1, 2);
    unsigned style = !thread ? GREY : is_traced ? RED | BOLD : PLAIN;
    pen_right(&pen, ID_WIDTH - 1, style,
              thread ? format_word("%" PRIu32, thread->pid).text : "PID");
    pen_right(&pen, ID_WIDTH, style, thread ? format_word("%" PRIu32, thread->tid).text : "TID");
    pen_text(&pen, style, is_traced ? " *" : "  ");
    pen_left(&pen, names / 2 - 1, style, thread ? thread->process : "process");
    pen.x++;
    pen_left(&pen, names - names / 2, style, thread ? thread->thread : "thread");
    pen_right(&pen, BUSY_WIDTH, thread && thread->busy_permille ? GREEN : GREY,
              thread ? format_word("%.1f", (double)thread->busy_permille / 10).text : "CPU%");
}

static void draw_threads(struct pt_view *self, const struct pt_store *pt, struct panel *panel)
{
    char title[96] = "Threads";
    size_t count = 0, row = 0;
    if (self->thread_search[0])
        text_append(title, sizeof title, " matching \"%s\"", self->thread_search);
    pane_title(panel, title, !self->is_on_snapshots);
    ARRAY_EACH (thread, &pt->threads) {
        if (thread->tid == self->selected_tid && matches_search(self, thread))
            self->threads.at = count;
        count += matches_search(self, thread);
    }
    draw_thread(NULL, false, panel_line(panel));
    pt_list_place(&self->threads, count, panel);
    if (count == 0)
        panel_wrap(panel, 0, GREY,
                   pt->threads.count ? "No thread matches; Esc shows them all."
                                     : "Looking for threads…");
    ARRAY_EACH (thread, &pt->threads) {
        if (!matches_search(self, thread) || row++ < self->threads.first ||
            panel_lines_left(panel) <= 0)
            continue;
        struct pen pen = panel_line(panel);
        draw_thread(thread,
                    pt->tracer.activity != TRACER_IDLE && thread->tid == pt->tracer.target.tid,
                    pen);
        if (row - 1 == self->threads.at)
            highlight_line(pen, !self->is_on_snapshots);
    }
}

static void draw_tracer(const struct tracer_status *tracer, struct panel *panel)
{
    pane_title(panel, "Tracer", false);
    if (!tracer->is_known)
        return;
    if (tracer_steps(tracer))
        panel_item(panel, "by", "%" PRIu64 " single steps",
                   tracer->step_count ? tracer->step_count : DEFAULT_STEP_COUNT);
    else
        panel_item(panel, "by", "%s",
                   tracer->has_triggers     ? "ETW, at each trigger"
                   : tracer->no_hardware[0] ? "-"
                                            : "Intel PT");
    if (!tracer->has_triggers) {
        panel_item(panel, "ring", "%s  (+ -)", format_bytes(tracer->ring_bytes).text);
        panel_item(panel, "code", "%s  (c)", pt_mode_name(tracer->mode));
    }
    if (tracer->filter[0])
        panel_item(panel, "only in", "%s", tracer->filter);
    if (tracer->activity == TRACER_ARMED)
        panel_item(panel, "armed", "%s", thread_title(&tracer->target).text);
    if (tracer->caveat[0])
        panel_wrap(panel, 0, YELLOW, tracer->caveat);
    if (tracer->message[0])
        panel_wrap(panel, 0, RED | BOLD, tracer->message);
    else if (tracer->no_hardware[0])
        panel_wrap(panel, 0, YELLOW, tracer->no_hardware);
}

static void draw_snapshot(const struct frame *frame, size_t index, struct pen pen)
{
    enum {
        NUMBER_WIDTH = 3,
        TIME_WIDTH = 11,
        ORIGIN_WIDTH = 9,
        BYTES_WIDTH = 9,
        SIZES_FROM_WIDTH = 52,
        NAME_LIMIT = 48
    };
    const struct pt_snapshot *snapshot = frame->model->pt.snapshots.items[index];
    bool has_size = pen_room(&pen) >= SIZES_FROM_WIDTH;
    pen_left(&pen, index < 99 ? NUMBER_WIDTH : NUMBER_WIDTH + 2, GREY,
             format_word("%zu", index + 1).text);
    pen_left(&pen, TIME_WIDTH - (has_size ? 0 : 2), PLAIN,
             moment_name(frame, snapshot->header.time_ns, has_size ? NS_PER_MS : NS_PER_S).text);
    pen_left(&pen,
             CLAMP(pen_room(&pen) - ORIGIN_WIDTH - (has_size ? BYTES_WIDTH : 0), 1, NAME_LIMIT),
             PLAIN, pt_snapshot_thread_name(snapshot).text);
    pen_right(&pen, ORIGIN_WIDTH, snapshot->header.origin == ORIGIN_STEPPED ? YELLOW : GREY,
              pt_snapshot_origin_name(snapshot));
    if (has_size)
        pen_right(&pen, BYTES_WIDTH, PLAIN, format_bytes(snapshot->trace.count).text);
}

static void draw_snapshots(struct frame *frame, struct pt_view *self, struct panel *panel)
{
    size_t count = frame->model->pt.snapshots.count;
    pane_title(panel, "Snapshots", self->is_on_snapshots);
    pt_list_place(&self->snapshots, count, panel);
    if (count == 0)
        panel_wrap(panel, 0, GREY, "None yet.");
    for (size_t row = self->snapshots.first; row < count && panel_lines_left(panel) > 0; row++) {
        struct pen pen = panel_line(panel);
        draw_snapshot(frame, row, pen);
        if (row == self->snapshots.at && self->is_on_snapshots)
            highlight_line(pen, true);
    }
}

static void draw_details(const struct pt_snapshot *snapshot, struct panel *panel)
{
    const struct pt_snapshot_header *header = &snapshot->header;
    struct ipt_options options = ipt_options_split(header->windows_options);
    pane_title(panel, "Selected", false);
    panel_item(panel, "code", "%zu page%s of %zu module%s", snapshot->code.count,
               plural(snapshot->code.count), snapshot->modules.count,
               plural(snapshot->modules.count));
    if (header->model.family)
        panel_item(panel, "CPU", "family %u, model %u, stepping %u", header->model.family,
                   header->model.model, header->model.stepping);
    if (header->windows_options)
        panel_item(panel, "options",
                   "0x%" PRIx64
                   ": %s ring, %s code, time mode %u, MTC %u, CYC %u, session mode %u%s",
                   header->windows_options, format_bytes(options.ring_bytes).text,
                   pt_mode_name(options.code_mode % PT_MODE_COUNT), options.time_mode,
                   options.mtc_period, options.cycle_threshold, options.session_mode,
                   options.traces_children ? ", children" : "");
    if (header->remark[0])
        panel_wrap(panel, 0, YELLOW, header->remark);
}

static const char *advice(const struct frame *frame)
{
    const struct tracer_status *tracer = &frame->model->pt.tracer;
    if (tracer->has_triggers)
        return "ETW takes a snapshot at each trigger; t keeps the newest of the selected thread's.";
    if (is_armed_for_chosen(frame))
        return "Armed: t takes a snapshot of what the thread just ran.";
    if (tracer->activity == TRACER_ARMED)
        return "Another thread is armed (*); t drops its trace and arms this one.";
    if (tracer_steps(tracer))
        return "Pick a thread and press t to single-step its next instructions.";
    return tracer->no_hardware[0]
               ? "No snapshot can be taken here; those in recordings and traces still open."
               : "Pick a thread and press t to arm it; t again takes a snapshot.";
}

static void draw_file(struct frame *frame, struct pt_view *self, struct area area)
{
    enum { DETAIL_LINES = 6 };
    const struct pt_store *pt = &frame->model->pt;
    size_t count = pt->snapshots.count;
    self->is_on_snapshots = true;
    if (count == 0) {
        draw_nothing(frame, area, "Snapshots",
                     frame->status->has_ended
                         ? "This capture holds no PT snapshot. Press t while watching a machine, "
                           "or use `waketop record --collect trace --pid PID`."
                         : "No snapshot has been read yet.");
        return;
    }
    snprintf(frame->headline, sizeof frame->headline,
             "%zu snapshot%s; Enter shows what the thread ran.", count, plural(count));
    struct panel panel = take_top(
        frame, &area, CLAMP(area.height - DETAIL_LINES, MIN(area.height, 4), (int)count + 2));
    draw_snapshots(frame, self, &panel);
    panel = take_top(frame, &area, area.height);
    draw_details(pt->snapshots.items[self->snapshots.at], &panel);
}

void draw_picker(struct frame *frame, struct area area)
{
    struct pt_view *self = pt_view_of(frame->view);
    const struct pt_store *pt = &frame->model->pt;
    if (!is_watching(frame->status)) {
        draw_file(frame, self, area);
        return;
    }
    self->is_on_snapshots &= pt->snapshots.count > 0;
    if (!state_tracer(frame))
        text_copy(frame->headline, sizeof frame->headline, advice(frame));
    struct panel panel = take_left(frame, &area, MIN(area.width * 3 / 5, 90));
    draw_threads(self, pt, &panel);
    struct panel measure = {frame->grid, {area.x, -1, area.width, 0}, 0};
    draw_tracer(&pt->tracer, &measure);
    panel = take_top(frame, &area, MIN(measure.line + 1, area.height - 3));
    draw_tracer(&pt->tracer, &panel);
    panel = take_top(frame, &area, area.height);
    draw_snapshots(frame, self, &panel);
}
