#include "views/screens/frame/notice.h"

#include <inttypes.h>

void notice_draw_progress(const struct frame *frame, struct panel *panel, const void *context)
{
    (void)context;
    panel->line = panel->area.height / 3;
    struct pen pen = panel_line(panel);
    int width = CLAMP(pen_room(&pen) - 16, 1, 60);
    pen.x += MAX(pen_room(&pen) - width - 16, 0) / 2;
    pen_text(&pen, BOLD, "Reading  ");
    int filled = (int)(frame->status->progress * width);
    pen_repeat(&pen, GREEN, U'█', filled);
    pen_repeat(&pen, GREY, U'·', width - filled);
    pen_print(&pen, PLAIN, " %3.0f%%", 100 * frame->status->progress);
}

void notice_draw_capture(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct model *model = frame->model;
    const struct fact *capture = fact_single(&model->facts, FACT_CAPTURE, 0);
    const char *cpu_model = fact_single_text(&model->facts, FACT_CPU_MODEL);
    char driver[200];
    (void)context;
    idle_describe_driver(model, driver, sizeof driver);
    panel_title(panel, "This capture");
    if (cpu_model[0])
        panel_item(panel, "processor", "%s", cpu_model);
    if (driver[0])
        panel_item(panel, "idles by", "%s", driver);
    if (capture && capture->event.capture.os_build)
        panel_item(panel, "system", "Windows build %" PRIu32, capture->event.capture.os_build);
    if (capture && capture->event.capture.start_unix_ns)
        panel_item(
            panel, "began", "%s UTC",
            format_date((to_ns(capture->event.capture.start_unix_ns, 1) + model->span.from_ns) /
                        NS_PER_S)
                .text);
    panel_item(panel, "history", "%s in %s of %s",
               format_length(span_length_ns(history_span(&model->history))).text,
               format_bytes(history_used_bytes(&model->history)).text,
               format_bytes(model->history.limit_bytes).text);
    /* Counting sorts them all, which is too much for every live frame. */
    size_t processes = frame->status->is_live ? 0 : fact_count_ids(&model->facts, FACT_PROCESS);
    if (processes > 0)
        panel_item(panel, "names", "%zu processes, %zu threads, %zu images", processes,
                   fact_count_ids(&model->facts, FACT_THREAD),
                   fact_count_ids(&model->facts, FACT_IMAGE));
}

const char *notice_of_timeline(const struct frame *frame, const char *own_reason)
{
    if (!frame->model->has_events && !frame->status->has_ended)
        return frame->status->lag_ns > 0 ? "Collecting. Windows delivers its events late, so the "
                                           "first figures take a few "
                                           "seconds."
                                         : "Collecting; the first figures are a moment away.";
    bool is_empty = frame->machine->cpus.count == 0 || span_length_ns(frame->model->span) == 0;
    return own_reason ? own_reason : is_empty ? "The capture covers no time." : NULL;
}

static void draw_title(const struct frame *frame, struct panel *panel, const void *context)
{
    (void)frame;
    panel_title(panel, "%s", (const char *)context);
}

static void draw_reason(const struct frame *frame, struct panel *panel, const void *context)
{
    (void)frame;
    panel_wrap(panel, 0, YELLOW, context);
}

void notice_place(struct view *view, struct area area, const char *title, const char *reason)
{
    enum { REASON_LINES = 4 };
    view_place(view, area_take_top(&area, 1), draw_title, title);
    view_place(view, area_take_top(&area, REASON_LINES), draw_reason, reason);
    view_place(view, area, notice_draw_capture, NULL);
}
