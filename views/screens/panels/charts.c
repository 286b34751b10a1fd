#include "views/screens/panels/charts.h"

#include "views/screens/frame/selection.h"
#include "views/screens/frame/window.h"
#include "views/widgets/glyph.h"

static struct pen label_pen(const struct frame *frame, struct pen line)
{
    line.right = frame->view->layout.timeline.x - 1;
    return line;
}

/* A cell at either end of the capture is only partly filled, and its rate is over that part. */
static double wake_rate(const struct frame *frame, const struct selection *selection, int column)
{
    double rate = 0;
    bool is_joint = selection_is_joint(selection);
    size_t count =
        is_joint ? selection_cpu_count(frame, selection) : selection_lane_count(selection);
    for (size_t i = 0; i < count; i++) {
        unsigned lane = (is_joint ? selection_cpu : selection_lane)(frame, selection, i);
        const struct time_cell *cell = &timeline_row(frame->timeline, lane)[column];
        double known = cell->shares[ACTIVITY_BUSY];
        for (size_t activity = ACTIVITY_IDLE; activity < ACTIVITY_COUNT; activity++)
            known += cell->shares[activity];
        if (known > 0.01 && known >= cell->shares[ACTIVITY_UNKNOWN] / 9) /* and not from a sliver */
            rate += cell->wakes * (double)NS_PER_S / (known * (double)frame->timeline->cell_ns);
    }
    return rate;
}

static void draw_wakes(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct selection *selection = &frame->selection;
    (void)context;
    int width = frame->view->layout.timeline.width;
    double *rates = array_allocate((size_t)width, sizeof *rates), top = 1;
    for (int column = 0; column < width; column++) {
        rates[column] = wake_rate(frame, selection, column);
        top = MAX(top, rates[column]);
    }
    top = (double)window_round_finely_up((int64_t)MIN(top + 0.999, 1e15));
    panel_title(panel, "%s: sleeps that end (wake/s)",
                selection_is_joint(selection) ? "All CPUs" : selection->name);
    int height = panel_lines_left(panel);
    for (int row = height; row-- > 0;) {
        struct pen line = panel_line(panel), label = label_pen(frame, line);
        struct pen pen = window_pen(frame->view, line);
        if (row == height - 1 || row == 0)
            pen_right(&label, pen_room(&label), GREY, format_rate(row ? top : 0).text);
        for (int column = 0; column < width; column++) {
            const struct time_cell *cell = &timeline_row(frame->timeline, selection->lane)[column];
            struct cell glyph =
                row == 0 && (cell->shares[ACTIVITY_UNKNOWN] > 0 ||
                             (cell->holds_suspension && rates[column] == 0))
                    ? glyph_of_cell(cell, 0)
                    : (struct cell){pen_column_glyph(rates[column] / top, row, height), CYAN};
            pen_glyph(&pen, glyph.style | window_shade(frame->view, column), glyph.code);
        }
    }
    free(rates);
}

void chart_place_wakes(struct view *view, struct area area)
{
    window_extend(view, area);
    view_place(view, area, draw_wakes, NULL);
}

static bool has_lane(const struct selection *selection, unsigned activity)
{
    unsigned state_count = selection->processor ? selection->processor->state_count : 0;
    if (activity >= ACTIVITY_STATE)
        return activity - ACTIVITY_STATE < state_count;
    return activity == ACTIVITY_BUSY || selection->idle.time_ns[activity] > 0 ||
           (activity == ACTIVITY_IDLE && state_count == 0);
}

int chart_state_count(const struct selection *selection)
{
    int count = 0;
    for (unsigned activity = 0; activity < ACTIVITY_COUNT; activity++)
        count += has_lane(selection, activity);
    return count;
}

static void draw_states(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct selection *selection = &frame->selection;
    (void)context;
    const struct time_cell *cells = timeline_row(frame->timeline, selection->lane);
    unsigned state_count = glyph_state_count(selection->processor);
    panel_title(panel, "%s: share of each cell, by state",
                selection_of_lane(frame, selection->lane).name);
    int height = MAX(panel_lines_left(panel) / chart_state_count(selection), 1);
    for (unsigned activity = 0; activity < ACTIVITY_COUNT; activity++) {
        struct cell glyph =
            glyph_of_activity_in(frame->machine, activity, state_count, frame->figures->span);
        unsigned colour = activity == ACTIVITY_IDLE ? GREY : glyph.style;
        for (int row = height; has_lane(selection, activity) && row-- > 0;) {
            struct pen line = panel_line(panel), label = label_pen(frame, line);
            struct pen pen = window_pen(frame->view, line);
            if (row == 0)
                pen_right(&label, pen_room(&label), PLAIN,
                          machine_activity_name_in(frame->machine, selection->processor, activity,
                                                   frame->figures->span));
            /* The top eighth stays empty, so that full lanes do not run together. */
            double scale = 1 - 1 / (8.0 * height);
            for (size_t column = 0; column < frame->timeline->width; column++)
                pen_glyph(&pen, colour | window_shade(frame->view, (int)column),
                          pen_column_glyph(cells[column].shares[activity] > 1e-4
                                               ? cells[column].shares[activity] * scale
                                               : 0,
                                           row, height));
        }
    }
}

void chart_place_states(struct view *view, struct area area)
{
    window_extend(view, area);
    view_place(view, area, draw_states, NULL);
}

void chart_draw_gauge(const struct frame *frame, struct pen line, const struct gauge_row *row,
                      const struct gauge_ids *ids, double top)
{
    const struct time_cell *times = timeline_row(frame->timeline, CPU_ALL);
    struct pen pen = window_pen(frame->view, line);
    for (size_t column = 0; column < frame->timeline->width; column++) {
        double value = gauge_joint_value_at(frame->timeline, row, ids, column);
        struct cell glyph = times[column].holds_suspension ? glyph_of_offline(&times[column])
                                                           : glyph_of_value(value, top, CYAN, 0, 1);
        pen_glyph(&pen, glyph.style | window_shade(frame->view, (int)column), glyph.code);
    }
}
