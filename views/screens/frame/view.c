#include "views/screens/frame/screen.h"

#include "views/model/warnings.h"
#include "views/screens/dump/screen.h"
#include "views/screens/frame/window.h"

#include "views/model/hwp/hwp.h"
#include "views/screens/heap/screen.h"
#include "views/screens/pt/pt.h"
#include <stdarg.h>
#include <stdio.h>

const struct screen *const screens[TAB_COUNT] = {
    [TAB_OVERVIEW] = &overview_screen, [TAB_IDLE] = &idle_screen, [TAB_WAKERS] = &wakers_screen,
    [TAB_HWP] = &hwp_screen,           [TAB_HEAP] = &heap_screen, [TAB_PT] = &pt_screen,
    [TAB_DUMP] = &dump_screen,
};

void view_init(struct view *view, bool is_live)
{
    *view = (struct view){
        .motion = is_live ? MOTION_FOLLOWING : MOTION_STILL,
        .shows_all = !is_live,
        .cursor_ns = NO_TIME,
        .recent_end_ns = NO_TIME,
        .frozen_ns = NO_TIME,
        .anchor_ns = NO_TIME,
        .pressed_x = -1,
        .message_end_ns = NO_TIME,
        .layout = {.cell_ns = NS_PER_S, .all_y = -1, .platform_y = -1},
    };
}

void view_free(struct view *view)
{
    rows_free(&view->rows);
    pt_view_free(view);
    ARRAY_FREE(&view->listed_cpus);
}

void view_say(struct view *view, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(view->message, sizeof view->message, format, arguments);
    va_end(arguments);
    view->message_end_ns = NO_TIME;
}

void view_let_message_pass(struct view *view, const struct model *model)
{
    enum { READING_TIME_S = 5 };
    view->message_end_ns = model->span.to_ns + READING_TIME_S * NS_PER_S;
}

void renew_rows(struct view *view, struct model *model)
{
    const struct machine *machine = model_machine(model);
    size_t room = view->rows.rows.count;
    if (view->rows.machine_version == machine->version || room == 0)
        return;
    if (machine->cpus.count > 0)
        rows_build(&view->rows, machine, view->scopes[view->depth], view->grouping, room);
    else
        view->rows.rows.count = view->rows.order.count = 0;
}

void frame_query(struct frame *frame, int timeline_x, int timeline_width)
{
    struct frame_layout *layout = &frame->view->layout;
    window_place(frame->view, frame->model, timeline_width);
    layout->timeline.x = timeline_x;
    frame->timeline =
        model_timeline(frame->model, layout->start_ns, layout->cell_ns,
                       (size_t)layout->timeline.width, screens[frame->view->tab]->has_gauges);
    frame->figures = model_figures(frame->model, window_figures_span(frame->view, frame->model,
                                                                     frame->figures_label,
                                                                     sizeof frame->figures_label));
    frame->last_values = hwp_unavailable(frame->model) ? NULL : model_last_values(frame->model);
    frame->total = (struct idle_figures){0};
    ARRAY_EACH (processor, &frame->machine->cpus) {
        struct idle_figures idle =
            idle_figures_of(frame->model, frame->figures, (unsigned)processor->cpu);
        idle_figures_add(&frame->total, &idle);
    }
}

struct panel take_top(struct frame *frame, struct area *area, int height)
{
    struct panel top = {frame->grid, *area, 0};
    top.area.height = CLAMP(height, 0, area->height);
    area->y += top.area.height;
    area->height -= top.area.height;
    return top;
}

struct panel take_left(struct frame *frame, struct area *area, int width)
{
    struct panel left = {frame->grid, *area, 0};
    if (width >= area->width - 1) {
        area->width = 0;
        return left;
    }
    left.area.width = width;
    for (int y = area->y; y < area->y + area->height; y++)
        pen_glyph(&(struct pen){frame->grid, area->x + width, y, area->x + area->width}, GREY,
                  y == area->y ? U'┬' : U'│');
    area->x += width + 1;
    area->width -= width + 1;
    return left;
}

static void draw_progress(struct frame *frame, struct area area)
{
    struct panel panel = {frame->grid, area, area.height / 3};
    struct pen pen = panel_line(&panel);
    int width = CLAMP(pen_room(&pen) - 16, 1, 60);
    pen.x += MAX(pen_room(&pen) - width - 16, 0) / 2;
    pen_text(&pen, BOLD, "Reading  ");
    int filled = (int)(frame->status->progress * width);
    pen_repeat(&pen, GREEN, U'█', filled);
    pen_repeat(&pen, GREY, U'·', width - filled);
    pen_print(&pen, PLAIN, " %3.0f%%", 100 * frame->status->progress);
}

const char *timeline_unavailable(const struct frame *frame, const char *own_reason)
{
    if (!frame->model->has_events && !frame->status->has_ended)
        return frame->status->lag_ns > 0 ? "Collecting. Windows delivers its events late, so the "
                                           "first figures take a few "
                                           "seconds."
                                         : "Collecting; the first figures are a moment away.";
    bool is_empty = frame->machine->cpus.count == 0 || span_length_ns(frame->model->span) == 0;
    return own_reason ? own_reason : is_empty ? "The capture covers no time." : NULL;
}

void draw_nothing(struct frame *frame, struct area area, const char *title, const char *reason)
{
    struct panel panel = take_top(frame, &area, 5);
    panel_title(&panel, "%s", title);
    panel_wrap(&panel, 0, YELLOW, reason);
    panel = take_top(frame, &area, area.height);
    draw_capture(frame, &panel, NULL);
}

static void draw_body(struct frame *frame, const struct screen *screen, struct area area)
{
    struct frame_layout *layout = &frame->view->layout;
    if (frame->view->shows_help) {
        draw_help(frame, area);
        return;
    }
    layout->timeline.height = layout->row_lines = 0;
    layout->bars.count = 0;
    if (!frame->view->has_chosen_lane)
        frame->view->lane = screen->starts_on_all ? CPU_ALL : 0;
    const char *reason =
        screen->stands_alone ? NULL : timeline_unavailable(frame, idle_unavailable(frame->model));
    if (frame->status->is_loading)
        draw_progress(frame, area);
    else if (reason)
        draw_nothing(frame, area, "Processors", reason);
    else
        screen->draw(frame, area);
}

void view_draw(struct view *view, struct model *model, const struct monitor_status *status,
               struct grid *grid)
{
    enum { HEADER_LINES = 2, ROOMY_LINES = 12 };
    struct frame frame = {
        view, model, status, grid, model_machine(model), model_basis(model), .timeline = NULL};
    struct area area = {0, 0, grid->width, grid->height};
    if (view->message_end_ns != NO_TIME && model->span.to_ns >= view->message_end_ns)
        view->message[0] = '\0';
    renew_rows(view, model);
    pt_view_follow(view, model, status);
    take_top(&frame, &area, grid->height >= ROOMY_LINES ? HEADER_LINES + 1 : 1);
    bool shows_totals = view->tab == TAB_IDLE && dump_idle_screen.is_offered(model);
    const struct screen *screen = shows_totals ? &dump_idle_screen : screens[view->tab];
    draw_footer(&frame, screen, &area);
    draw_body(&frame, screen, area);
    draw_header(&frame);
    if (grid->height >= ROOMY_LINES || view->message[0])
        draw_headline(&frame, grid->height >= ROOMY_LINES ? HEADER_LINES : 0);
}
