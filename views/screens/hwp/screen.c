#include "views/screens/hwp/screen.h"

#include "decode/support/text.h"
#include "views/model/dump/dump.h"
#include "views/screens/frame/lanes.h"
#include "views/screens/frame/notice.h"
#include "views/screens/frame/selection.h"
#include "views/screens/frame/window.h"
#include "views/screens/hwp/columns.h"
#include "views/screens/hwp/panels.h"
#include "views/text/hwp_words.h"
#include "views/widgets/glyph.h"

#include <math.h>

enum { SHORTEST_TIMELINE = 22, TALLEST_FIELD = 3 };

struct scaled {
    const struct gauge_row *gauge;
    double top; /* the value that fills a cell */
};

/* The gauges that the capture has, with their scales: by the whole history, so that they hold
 * still. */
struct hwp_plot {
    ARRAY(struct scaled) offered;
    struct scaled shown;
    struct hwp_columns figures;
};

struct hwp_screen_state {
    int field_turn; /* which gauge the lanes show */
    struct hwp_plot plot;
    struct lanes_columns columns;
    int field_height;
    struct hwp_panels panels;
};

static void choose_gauges(const struct frame *frame, struct hwp_plot *plot, int field_turn)
{
    const struct figures *whole = model_outline(frame->model);
    const struct gauge_row *first = gauge_row(GAUGE_DELIVERED);
    plot->offered.count = 0;
    plot->figures.top_percent = 0;
    GAUGE_EACH (row) {
        if (row->home != HOME_HWP || !row->lane_title)
            continue;
        double top = 0;
        ARRAY_EACH (processor, &frame->machine->cpus) {
            struct tally tally =
                figures_get(whole, (unsigned)processor->cpu, TALLY_GAUGE, row->gauge);
            top = tally.count > 0 ? MAX(top, MAX(row->least_top, (double)tally.max)) : top;
        }
        if (row->gauge == GAUGE_DELIVERED || row->gauge == GAUGE_MAX)
            plot->figures.top_percent = MAX(plot->figures.top_percent, top);
        if (top > 0)
            *ARRAY_PUSH(&plot->offered) = (struct scaled){row, top};
    }
    plot->shown = plot->offered.count > 0
                      ? plot->offered.items[screen_turned(field_turn, (int)plot->offered.count)]
                      : (struct scaled){first, first->least_top};
}

static double mean_at(const struct frame *frame, const struct selection *selection,
                      enum gauge gauge, int column)
{
    struct gauge_cell sum = {0};
    size_t count = selection_cpu_count(frame, selection);
    for (size_t i = 0; i < count; i++) {
        unsigned cpu = selection_cpu(frame, selection, i);
        const struct gauge_cell *cell = &timeline_gauge(frame->timeline, cpu, gauge)[column];
        sum.known += cell->known;
        sum.integral += cell->integral;
    }
    return gauge_mean(&sum);
}

static double busy_cpus_at(const struct frame *frame, int column)
{
    double busy = 0;
    bool is_known = false;
    ARRAY_EACH (processor, &frame->machine->cpus) {
        const float *shares = timeline_row(frame->timeline, processor->cpu)[column].shares;
        double known = shares[ACTIVITY_BUSY];
        for (size_t activity = ACTIVITY_IDLE; activity < ACTIVITY_COUNT; activity++)
            known += shares[activity];
        busy += known > 0 ? shares[ACTIVITY_BUSY] / known : 0;
        is_known |= known > 0;
    }
    return is_known ? busy : (double)NAN;
}

/* Colour alone would not do for a cap or for throttling, so every fourth cell is marked. */
static struct cell glyph_at(const struct frame *frame, const void *context,
                            const struct selection *selection, int column)
{
    const struct hwp_plot *plot = context;
    const struct time_cell *cell = &timeline_row(frame->timeline, selection->lane)[column];
    if (cell->holds_suspension)
        return glyph_of_offline(cell);
    if (selection->row.count == 0)
        return glyph_of_value(busy_cpus_at(frame, column), (double)frame->machine->cpus.count,
                              GREEN, 0, 1);
    if (mean_at(frame, selection, GAUGE_PARKED, column) >= 50)
        return (struct cell){'p', YELLOW};
    bool is_hot = mean_at(frame, selection, GAUGE_THROTTLED, column) > 0;
    enum gauge restraint = is_hot ? GAUGE_THROTTLED : GAUGE_CAPPED;
    bool is_held = mean_at(frame, selection, restraint, column) > 0;
    if (is_held && (column % 4 == 0 || !(mean_at(frame, selection, restraint, column - 1) > 0) ||
                    timeline_row(frame->timeline, CPU_ALL)[column - 1].holds_suspension))
        return (struct cell){is_hot ? 't' : 'c', RED | BOLD};
    return glyph_of_value(mean_at(frame, selection, plot->shown.gauge->gauge, column),
                          plot->shown.top, is_held ? RED : CYAN, 0, 1);
}

static void draw_key(const struct frame *frame, const void *context, struct pen *pen)
{
    const struct hwp_plot *plot = context;
    pen_text(pen, CYAN, "▁▃▅▇");
    pen_print(pen, GREY, " 0 to %.0f%s  ", plot->shown.top,
              unit_table[plot->shown.gauge->unit].suffix);
    if (frame->model->gauges_seen[GAUGE_THROTTLED]) {
        pen_text(pen, RED | BOLD, "t");
        pen_text(pen, GREY, " throttled  ");
    }
    if (hwp_has_requests(frame->model)) {
        pen_text(pen, RED | BOLD, "c");
        pen_text(pen, GREY, " capped  ");
        pen_text(pen, YELLOW, "p");
        pen_text(pen, GREY, " parked  ");
    }
    if (frame->machine->cpus.count > 1 && frame->basis != BASIS_NONE) {
        pen_text(pen, GREEN, "▃");
        pen_text(pen, GREY, " all: busy CPUs");
    }
}

/* One line of a field's lane. The lowest has its name and the range of its values. */
static void draw_field(const struct frame *frame, struct pen line,
                       const struct selection *selection, struct scaled scaled, bool is_shown,
                       int row, int height)
{
    struct pen pen = window_pen(frame->view, line);
    double lowest = INFINITY, highest = -INFINITY;
    for (int column = 0; column < frame->view->layout.timeline.width; column++) {
        double value = mean_at(frame, selection, scaled.gauge->gauge, column);
        struct cell glyph = glyph_of_value(
            value, scaled.top, scaled.gauge->is_request_field ? MAGENTA : CYAN, row, height);
        pen_glyph(&pen, glyph.style | window_shade(frame->view, column), glyph.code);
        lowest = value < lowest ? value : lowest;
        highest = value > highest ? value : highest;
    }
    if (row > 0)
        return;
    pen_right(&line, frame->view->layout.timeline.x - 1 - line.x, is_shown ? CYAN | BOLD : PLAIN,
              scaled.gauge->label);
    line.x = pen.x + 2;
    if (is_unknown(lowest))
        pen_text(&line, GREY, "-");
    else
        pen_print(&line, GREY, "%s%.0f%s",
                  highest - lowest >= 0.5 ? format_word("%.0f to ", lowest).text : "", highest,
                  unit_table[scaled.gauge->unit].suffix);
}

static void draw_fields(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct hwp_screen_state *self = context;
    const struct hwp_plot *plot = &self->plot;
    const struct selection *selection = &frame->selection;
    panel_title(panel, "%s: each field",
                selection->row.count ? selection->name : "Mean of all CPUs");
    ARRAY_EACH (field, &plot->offered)
        for (int row = self->field_height; row-- > 0;)
            draw_field(frame, panel_line(panel), selection, *field,
                       field->gauge == plot->shown.gauge, row, self->field_height);
}

static void add_missing_delivery(const struct model *model, char *out, size_t size)
{
    const char *note = fact_note(&model->facts, NOTE_NO_DELIVERED);
    bool needs_space = out[0] && out[strlen(out) - 1] != ' ';
    if (note && !hwp_has_delivered_mhz(model))
        text_append(out, size, "%sNo delivered speed: %s", needs_space ? " " : "", note);
}

static void state_restraints(struct frame *frame)
{
    size_t parked = 0, count = frame->machine->cpus.count;
    char caps[sizeof frame->headline] = "";
    ARRAY_EACH (processor, &frame->machine->cpus)
        parked += gauge_mean_of(frame->figures, (unsigned)processor->cpu, GAUGE_PARKED) > 50;
    frame->headline_is_alarm = hwp_words_caps(frame->model, frame->figures, caps, sizeof caps);
    if (frame->headline_is_alarm)
        text_append(frame->headline, sizeof frame->headline, "! %s ", caps);
    if (parked > 0)
        text_append(frame->headline, sizeof frame->headline, "%zu of %zu CPUs %s mostly parked. ",
                    parked, count, parked == 1 ? "was" : "were");
    hwp_describe_missing(frame->model, frame->headline, sizeof frame->headline);
    add_missing_delivery(frame->model, frame->headline, sizeof frame->headline);
}

static void draw_titles(const struct frame *frame, const void *context, struct pen *pen)
{
    (void)frame;
    hwp_columns_draw_titles(&((const struct hwp_plot *)context)->figures, pen);
}

static void draw_values(const struct frame *frame, const void *context,
                        const struct selection *selection, struct pen *pen)
{
    hwp_columns_draw(frame, &((const struct hwp_plot *)context)->figures, selection, pen);
}

static void choose_columns(const struct frame *frame, struct hwp_screen_state *self, int room)
{
    struct hwp_plot *plot = &self->plot;
    int width =
        hwp_columns_choose(frame, &plot->figures, room - MAX(SHORTEST_TIMELINE, room * 2 / 5));
    self->columns = (struct lanes_columns){.width = width,
                                           .draw_titles = draw_titles,
                                           .draw_values = draw_values,
                                           .context = plot,
                                           .meaning = plot->shown.gauge->lane_title,
                                           .glyph = glyph_at,
                                           .draw_key = draw_key};
}

static void place_fields(struct view *view, struct hwp_screen_state *self, struct area *area,
                         int panel_lines)
{
    int count = (int)self->plot.offered.count, room = area->height - panel_lines;
    self->field_height = CLAMP((room - 4) / MAX(count, 1), 1, TALLEST_FIELD);
    int lines = MIN(room, 1 + self->field_height * count);
    if (count == 0 || (lines < 3 && lines <= count))
        return;
    struct area fields = area_take_top(area, lines);
    window_extend(view, fields);
    view_place(view, fields, draw_fields, self);
}

static void lay_out(struct view *view, struct frame *frame, void *state, struct area area)
{
    struct hwp_screen_state *self = state;
    const char *reason = notice_of_timeline(frame, hwp_unavailable(frame->model));
    if (reason) {
        add_missing_delivery(frame->model, frame->headline, sizeof frame->headline);
        notice_place(view, area, "Performance requests", reason);
        return;
    }
    choose_gauges(frame, &self->plot, self->field_turn);
    int panel_lines = hwp_has_requests(frame->model) ? HWP_PANEL_LINES : 0;
    bool has_panels = panel_lines > 0 && area.height >= panel_lines + 6;
    int lane_lines = lanes_group(
        view, frame,
        has_panels ? MIN(area.height - HWP_PANEL_LINES + 2, area.height * 2 / 3) : area.height);
    int label_width = lanes_label_width(frame, area.width), room = area.width - label_width - 1;
    choose_columns(frame, self, room);
    lanes_query(view, frame, label_width, room - self->columns.width);
    self->plot.figures.last_values = self->panels.last_values =
        model_last_values(frame->model, frame->figures->span);
    state_restraints(frame);
    lanes_place(view, area_take_top(&area, lane_lines), &self->columns);
    place_fields(view, self, &area, panel_lines);
    if (panel_lines > 0 && area.height >= 3)
        hwp_panels_place(view, frame, &self->panels, area);
    else
        frame->keys = "↑↓ CPU|w field|←→ time|+- zoom";
}

static void free_state(void *state)
{
    struct hwp_screen_state *self = state;
    hwp_panels_free(&self->panels);
    ARRAY_FREE(&self->plot.offered);
}

static void act_field(struct action *action)
{
    ((struct hwp_screen_state *)action->state)->field_turn += action->direction;
}

static void act_panel(struct action *action)
{
    ((struct hwp_screen_state *)action->state)->panels.turn += action->direction;
}

static const struct binding bindings[] = {
    {"HWP",
     "w W",
     "Show the next or the previous field on every CPU's lane.",
     {'W'},
     {'w'},
     act_field},
    {NULL,
     "d D",
     "Turn the panels: request, QoS classes, changes and concurrency.",
     {'D'},
     {'d'},
     act_panel},
    {0},
};

static const struct term terms[] = {
    {"Requests", "min-max",
     "The range that the OS allows, at the end of the figures' span. Plain numbers are the "
     "register's own levels, not MHz. Percentages, as on every lane, are of nominal performance."},
    {NULL, "desired",
     "The performance that it asks for. \"autonomous\" leaves that to the processor."},
    {NULL, "EPP", "Energy-performance preference: 0 favours speed, and 255 or 100% saving energy."},
    {NULL, "window",
     "Over how long the processor should judge its load; \"auto\" leaves that to it."},
    {NULL, "changes",
     "Their list reaches back 1,000 changes from the end of the figures' span. For older ones, "
     "select an earlier time."},
    {NULL, "class", "The Windows QoS class of what the CPU runs. Each has its own request."},
    {NULL, "asked MHz", "The mean frequency that the OS requested, where none was measured."},
    {"Delivery", "got MHz", "The mean frequency that the processor delivered."},
    {NULL, "perf%", "Mean delivered performance, of nominal. Turbo takes it above 100."},
    {NULL, "util%", "Utilization: the busy share of the time."},
    {NULL, "utility",
     "Utilization weighed by delivered performance: always busy at nominal is 100."},
    {NULL, "capped", "Firmware, the platform or heat holds the CPU under 100%."},
    {NULL, "throttled", "Heat slowed the CPU. A long episode shows only at its two ends."},
    {NULL, "parked", "The scheduler keeps threads off the CPU."},
    {NULL, "groups", "A group shows its means. Where its requests are \"mixed\", Enter opens it."},
    {0},
};

/* Advice on recording is no help with a crash dump. */
static bool is_offered(const struct model *model)
{
    return !dump_is_present(model) || !hwp_unavailable(model);
}

const struct screen hwp_screen = {
    .name = "HWP",
    .state_bytes = sizeof(struct hwp_screen_state),
    .lay_out = lay_out,
    .keys = "↑↓ CPU|w field|d panels|←→ time|+- zoom",
    .free = free_state,
    .is_offered = is_offered,
    .stands_alone = true,
    .has_gauges = true,
    .unavailable = hwp_unavailable,
    .bindings = bindings,
    .terms = terms,
};
