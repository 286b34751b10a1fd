#include "views/screens/frame/lanes.h"

#include "decode/support/text.h"
#include "views/screens/frame/ruler.h"
#include "views/screens/frame/selection.h"
#include "views/screens/frame/window.h"
#include "views/widgets/glyph.h"

/* The title, the ruler, the markers and the legend. */
enum { OWN_LINES = 4, PLAIN_LABEL_WIDTH = 10, LIST_WIDTH_LIMIT = 15 };

static bool has_all_lane(const struct frame *frame)
{
    return (!gives_only_shares(frame->basis) || frame->screen->has_gauges) &&
           frame->machine->cpus.count > 1;
}

static bool has_platform_lane(const struct frame *frame)
{
    return frame->machine->platform.state_count > 0 && !frame->screen->has_gauges;
}

static int extra_lanes(const struct frame *frame)
{
    return has_all_lane(frame) + has_platform_lane(frame);
}

static bool is_grouped(const struct frame *frame)
{
    return frame->view->rows.grouping != GROUPING_CPU;
}

int lanes_group(struct view *view, const struct frame *frame, int lines)
{
    size_t room = (size_t)MAX(lines - OWN_LINES - extra_lanes(frame), 1);
    rows_build(&view->rows, frame->machine, view->scopes[view->depth], view->grouping, room);
    size_t count = view->rows.rows.count, shown = MIN(count, room), at = view_selected_row(view);
    bool is_extra = (view->lane == CPU_ALL && has_all_lane(frame)) ||
                    (view->lane == CPU_PLATFORM && has_platform_lane(frame));
    if (at == count && !is_extra) {
        at = 0;
        view->lane = (unsigned)view->rows.order.items[view->rows.rows.items[0].first]->cpu;
    }
    if (at < count)
        view->first_row = CLAMP(view->first_row, at + 1 - MIN(shown, at + 1), at);
    view->first_row = MIN(view->first_row, count - shown);
    view->layout.row_lines = (int)shown;
    view->layout.has_all_lane = has_all_lane(frame);
    view->layout.has_platform_lane = has_platform_lane(frame);
    return (int)shown + OWN_LINES + extra_lanes(frame);
}

struct group_widths {
    int name, list, now;
};

static struct group_widths measure_groups(const struct frame *frame, int screen_width)
{
    const struct rows *rows = &frame->view->rows;
    struct group_widths widths = {.list = 4, .now = 3};
    char text[64];
    for (int line = 0; line < frame->view->layout.row_lines; line++) {
        struct row row = rows->rows.items[frame->view->first_row + (size_t)line];
        row_name(rows, row, text, sizeof text);
        widths.name = MAX(widths.name, text[0] ? pen_text_width(text) + 1 : 0);
        row_cpu_list(rows, row, text, sizeof text);
        widths.list = MAX(widths.list, MIN(pen_text_width(text), LIST_WIDTH_LIMIT));
        widths.now = MAX(widths.now, (int)row.count);
    }
    widths.now = MIN(widths.now, screen_width >= 160 ? 32 : screen_width >= 100 ? 16 : 8);
    if (screen_width < 100 && widths.name > 0)
        widths.list = 0;
    if (screen_width < 60 || frame->screen->has_gauges)
        widths.now = 0;
    return widths;
}

int lanes_label_width(const struct frame *frame, int screen_width)
{
    struct group_widths widths = measure_groups(frame, screen_width);
    int width = is_grouped(frame) ? widths.name + widths.list + widths.now + 4 : 0;
    return MIN(MAX(width, PLAIN_LABEL_WIDTH + 1), screen_width / 2);
}

void lanes_query_window(const struct view *view, struct frame *frame)
{
    const struct frame_layout *layout = &view->layout;
    enum timeline_gauges gauges = frame->screen->has_gauges         ? GAUGES_ALL
                                  : frame->model->has_listed_gauges ? GAUGES_SHARED
                                                                    : GAUGES_NONE;
    frame->timeline = model_timeline(frame->model, layout->start_ns, layout->cell_ns,
                                     (size_t)layout->timeline.width, gauges);
    frame->figures =
        model_figures(frame->model, window_figures_span(view, frame->model, frame->figures_label,
                                                        sizeof frame->figures_label));
}

void lanes_query(struct view *view, struct frame *frame, int timeline_x, int timeline_width)
{
    window_place(view, frame->model, timeline_x, timeline_width);
    lanes_query_window(view, frame);
    frame->total = (struct idle_figures){0};
    ARRAY_EACH (processor, &frame->machine->cpus) {
        struct idle_figures idle =
            idle_figures_of(frame->model, frame->figures, (unsigned)processor->cpu);
        idle_figures_add(&frame->total, &idle);
    }
    selection_settle(view, frame);
}

static struct cell glyph_at(const struct frame *frame, unsigned lane, int column)
{
    const struct processor *processor = machine_cpu(frame->machine, lane);
    struct cell glyph =
        glyph_of_cell(&timeline_row(frame->timeline, lane)[column], glyph_state_count(processor));
    if (lane == CPU_PLATFORM && glyph.code == U'█')
        glyph.style = GREY; /* a machine in use keeps its platform awake, which is no alarm */
    return glyph;
}

static void draw_timeline(const struct frame *frame, const struct selection *selection,
                          const struct lanes_columns *columns, struct pen line)
{
    struct pen pen = window_pen(frame->view, line);
    for (int column = 0; column < frame->view->layout.timeline.width; column++) {
        struct cell glyph = columns->glyph
                                ? columns->glyph(frame, columns->context, selection, column)
                                : glyph_at(frame, selection->lane, column);
        pen_glyph(&pen, glyph.style | window_shade(frame->view, column), glyph.code);
    }
    /* A loss on any CPU of a group shows, whichever the timeline follows. */
    for (size_t i = 0; !columns->glyph && selection->row.count > 1 && i < selection->row.count;
         i++) {
        const struct time_cell *cells =
            timeline_row(frame->timeline, selection_lane(frame, selection, i));
        struct cell lost = glyph_of_activity(ACTIVITY_UNKNOWN, 0);
        for (int column = 0; column < frame->view->layout.timeline.width; column++) {
            pen.x = frame->view->layout.timeline.x + column;
            if (cells[column].shares[ACTIVITY_UNKNOWN] > 0)
                pen_glyph(&pen, lost.style | window_shade(frame->view, column), lost.code);
        }
    }
}

static int present_column(const struct frame *frame)
{
    const struct frame_layout *layout = &frame->view->layout;
    int64_t time_ns =
        frame->view->cursor_ns != NO_TIME ? frame->view->cursor_ns : frame->model->span.to_ns - 1;
    return (int)CLAMP((time_ns - layout->start_ns) / layout->cell_ns, 0,
                      layout->timeline.width - 1);
}

/* Where CPUs outnumber the cells, each cell shows the one of its share that is most of note. */
static void draw_now(const struct frame *frame, const struct selection *selection, struct pen *pen,
                     int width)
{
    static const uint32_t by_note[] = {' ', U'·', 'x', U'░', U'█', U'▒', U'▓', '?'};
    size_t count = selection->row.count, cells = MIN(count, (size_t)width);
    for (size_t cell = 0; cell < cells; cell++) {
        struct cell shown = {' ', PLAIN};
        size_t rank = 0;
        for (size_t i = cell * count / cells; i < (cell + 1) * count / cells; i++) {
            struct cell glyph =
                glyph_at(frame, selection_lane(frame, selection, i), present_column(frame));
            for (size_t higher = rank + 1; higher < COUNT_OF(by_note); higher++) {
                if (glyph.code == by_note[higher]) {
                    shown = glyph;
                    rank = higher;
                }
            }
        }
        pen_glyph(pen, shown.style, shown.code);
    }
}

static uint32_t sibling_bracket(const struct rows *rows, size_t position)
{
    const struct cpu_place *place = &rows->order.items[position]->place;
    bool above = position > 0 && rows->order.items[position - 1]->place.core == place->core;
    bool below = position + 1 < rows->order.count &&
                 rows->order.items[position + 1]->place.core == place->core;
    return place->core == 0 ? ' ' : above && below ? U'┤' : above ? U'┘' : below ? U'┐' : ' ';
}

static void draw_label(const struct frame *frame, const struct selection *selection, bool selected,
                       struct group_widths widths, struct pen pen)
{
    const struct rows *rows = &frame->view->rows;
    unsigned style = selected ? CYAN | BOLD : PLAIN;
    char text[64];
    pen.x--;
    pen.right = frame->view->layout.timeline.x - 1;
    pen_glyph(&pen, style, selected ? '>' : ' ');
    if (selection->row.count == 0) {
        pen_text(&pen, style,
                 selection->lane != CPU_ALL ? "platform"
                 : is_grouped(frame)        ? "all"
                                            : " all");
    } else if (!is_grouped(frame)) {
        char core_class = selection->processor->core_class;
        pen_print(&pen, style, "%4u %c ", selection->lane, core_class ? core_class : ' ');
        pen_glyph(&pen, GREY, sibling_bracket(rows, selection->row.first));
    } else {
        row_name(rows, selection->row, text, sizeof text);
        pen_left(&pen, widths.name, style, text);
        row_cpu_list(rows, selection->row, text, sizeof text);
        pen_left(&pen, widths.list, style, text);
        pen.x++;
        draw_now(frame, selection, &pen, widths.now);
    }
}

static void draw_title(const struct frame *frame, struct panel *panel, const char *meaning)
{
    static const char *const meanings[] = {
        [BASIS_TRANSITIONS] = "state requested by the OS",
        [BASIS_CONTEXT_SWITCHES] = "idle thread, from context switches",
        [BASIS_COUNTERS] = "shares from polled counters",
        [BASIS_SAMPLES] = "shares from CPU samples",
    };
    const struct view *view = frame->view;
    char scope[64] = "Processors", more[128] = "";
    if (view->depth > 0 && view->scopes[view->depth].first < view->rows.order.count) {
        row_cpu_list(&view->rows, view->scopes[view->depth], more, 48);
        scope[0] = '\0';
        text_append(scope, sizeof scope, "CPUs %s", more);
        more[0] = '\0';
    }
    if (is_grouped(frame))
        text_append(scope, sizeof scope, " by %s", rows_grouping_name(view->rows.grouping));
    if ((size_t)view->layout.row_lines < view->rows.rows.count)
        text_append(more, sizeof more, " rows %zu-%zu of %zu,", view->first_row + 1,
                    view->first_row + (size_t)view->layout.row_lines, view->rows.rows.count);
    text_append(more, sizeof more, " cell = %s ", format_length(view->layout.cell_ns).text);
    struct pen pen =
        panel_title(panel, "%s: %s", scope, meaning ? meaning : meanings[frame->basis]);
    if (pen_text_width(more) + 2 <= pen_room(&pen)) {
        pen.x = pen.right - 1 - pen_text_width(more);
        pen_text(&pen, GREY, more);
    }
}

static void draw_lane(const struct frame *frame, struct pen pen, const struct selection *selection,
                      bool selected, struct group_widths widths,
                      const struct lanes_columns *columns)
{
    draw_label(frame, selection, selected, widths, pen);
    draw_timeline(frame, selection, columns, pen);
    pen.x = window_pen(frame->view, pen).right;
    if (columns->draw_values)
        columns->draw_values(frame, columns->context, selection, &pen);
}

static void draw_heading(const struct frame *frame, struct pen pen, struct group_widths widths,
                         const struct lanes_columns *columns)
{
    struct pen label = pen;
    label.right = frame->view->layout.timeline.x - 1;
    if (is_grouped(frame)) {
        label.x += widths.name;
        pen_left(&label, widths.list, GREY, "CPUs");
        label.x++;
        pen_left(&label, widths.now, GREY, "now");
    } else {
        pen_text(&label, GREY, " CPU");
    }
    ruler_draw(frame, window_pen(frame->view, pen));
    pen.x = window_pen(frame->view, pen).right;
    if (columns->draw_titles)
        columns->draw_titles(frame, columns->context, &pen);
}

static void draw_key(const struct frame *frame, struct pen pen)
{
    bool present[ACTIVITY_COUNT] = {0};
    ARRAY_EACH (cell, &frame->timeline->cells) {
        bool is_shown =
            !gives_only_shares(frame->basis) || cell < timeline_row(frame->timeline, CPU_ALL);
        for (size_t activity = ACTIVITY_UNKNOWN; is_shown && activity <= ACTIVITY_IDLE; activity++)
            present[activity] |= cell->shares[activity] > (activity == ACTIVITY_IDLE ? 0.5f : 0) &&
                                 (activity != ACTIVITY_OFFLINE || !cell->holds_suspension);
    }

    glyph_draw_legend(&pen, machine_cpu(frame->machine, CPU_ALL), present);
}

static bool shows_suspension(const struct frame *frame)
{
    ARRAY_EACH (cell, &frame->timeline->cells)
        if (cell->holds_suspension)
            return true;
    return false;
}

/* On a very short screen the lanes come before their frame. */
static bool has_title(struct area area)
{
    return area.height >= OWN_LINES;
}

static bool has_heading(struct area area)
{
    return area.height > 1;
}

static void draw_lanes(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct lanes_columns *columns = context;
    const struct view *view = frame->view;
    const struct frame_layout *layout = &view->layout;
    struct group_widths widths = measure_groups(frame, panel->area.width);
    if (has_title(panel->area))
        draw_title(frame, panel, columns->meaning);
    if (has_heading(panel->area))
        draw_heading(frame, panel_line(panel), widths, columns);

    size_t selected = view_selected_row(view);
    for (size_t i = view->first_row; i < view->first_row + (size_t)layout->row_lines; i++) {
        struct selection selection = selection_of_row(frame, view->rows.rows.items[i]);
        draw_lane(frame, panel_line(panel), &selection, i == selected, widths, columns);
    }
    for (unsigned lane = CPU_ALL; lane <= CPU_PLATFORM; lane++) {
        if (lane == CPU_ALL ? !has_all_lane(frame) : !has_platform_lane(frame))
            continue;
        struct selection selection = selection_of_lane(frame, lane);
        draw_lane(frame, panel_line(panel), &selection, view->lane == lane, widths, columns);
    }
    ruler_draw_markers(frame, window_pen(frame->view, panel_line(panel)));
    struct pen key = panel_line(panel);
    key.x = MIN(layout->timeline.x, PLAIN_LABEL_WIDTH + 1);
    /* Every screen draws it alike. It comes first, so that a long key cannot crowd it out. */
    if (shows_suspension(frame))
        glyph_draw_suspension_legend(&key);
    if (columns->draw_key)
        columns->draw_key(frame, columns->context, &key);
    else
        draw_key(frame, key);
}

void lanes_place(struct view *view, struct area area, const struct lanes_columns *columns)
{
    struct frame_layout *layout = &view->layout;
    struct area rest = area;
    area_take_top(&rest, has_title(area));
    layout->timeline.y = rest.y;
    area_take_top(&rest, has_heading(area));
    layout->lanes =
        area_take_top(&rest, layout->row_lines + layout->has_all_lane + layout->has_platform_lane);
    window_extend(view, area_take_top(&rest, 1)); /* the markers */
    view_place(view, area, draw_lanes, columns);
}
