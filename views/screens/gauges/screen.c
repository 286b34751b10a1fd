#include "views/screens/gauges/screen.h"

#include "decode/support/text.h"
#include "views/model/gauges/values.h"
#include "views/screens/frame/focus.h"
#include "views/screens/frame/lanes.h"
#include "views/screens/frame/notice.h"
#include "views/screens/frame/ruler.h"
#include "views/screens/frame/window.h"
#include "views/text/gauge_words.h"
#include "views/widgets/glyph.h"

enum { NAME_WIDTH = 20, VALUE_WIDTH = 12, BASIS_WIDTH = 32, SHORTEST_TIMELINE = 30 };
enum { OWN_LINES = 3 }; /* the title, the ruler and the markers */

/* A gauge for the whole machine, or under that for one CPU, core or package. */
struct lane {
    const struct gauge_row *row;
    struct gauge_ids ids; /* a view of some of the screen's */
    bool is_part;
    double top; /* the value that fills a cell */
};

struct gauges_state {
    struct gauge_ids ids[SCOPE_COUNT];
    ARRAY(struct lane) lanes;
    struct list list;
};

static const struct lane *lane_at(const void *context, size_t item)
{
    return &((const struct gauges_state *)context)->lanes.items[item];
}

static uint64_t key_of_lane(const struct lane *lane)
{
    return (lane->is_part ? (uint64_t)lane->ids.items[0] + 1 : 0) << 8 | lane->row->gauge;
}

static uint64_t key_of(const void *context, size_t item)
{
    return key_of_lane(lane_at(context, item));
}

static unsigned depth_of(const void *context, size_t item)
{
    return lane_at(context, item)->is_part;
}

static struct word name_of(const struct lane *lane)
{
    return lane->is_part ? gauge_words_owner(&(struct fact_table){0}, lane->row->scope,
                                             (unsigned)lane->ids.items[0])
                         : format_word("%s", lane->row->label);
}

static bool matches(const void *context, size_t item, const char *filter)
{
    const struct lane *lane = lane_at(context, item);
    return text_contains_ignoring_case(lane->row->label, filter) ||
           text_contains_ignoring_case(name_of(lane).text, filter);
}

static double top_of(const struct gauge_row *row, double peak)
{
    return MAX(peak, row->least_top);
}

/* The parts share one scale. Cores and CPUs are many, so they start out collapsed. */
static void add_lanes(struct gauges_state *self, const struct figures *whole,
                      const struct gauge_row *row)
{
    const struct gauge_ids *ids = &self->ids[row->scope];
    struct lane all = {row, *ids, false, top_of(row, gauge_joint_peak(whole, row, ids))};
    *ARRAY_PUSH(&self->lanes) = all;
    if (row->scope != SCOPE_PACKAGE && !id_map_get(&self->list.collapsed, key_of_lane(&all)))
        id_map_put(&self->list.collapsed, key_of_lane(&all), LIST_COLLAPSED);
    if (ids->count == 1)
        return;
    double peak = 0;
    ARRAY_EACH (id, ids)
        peak = MAX(peak, gauge_joint_peak(whole, row, &(struct gauge_ids){id, .count = 1}));
    ARRAY_EACH (id, ids)
        *ARRAY_PUSH(&self->lanes) = (struct lane){row, {id, .count = 1}, true, top_of(row, peak)};
}

/* By the whole history, so that lanes and scales hold still while the window moves. */
static void choose_lanes(const struct frame *frame, struct gauges_state *self)
{
    const struct figures *whole = model_outline(frame->model);
    for (enum gauge_scope scope = 0; scope < SCOPE_COUNT; scope++) {
        ARRAY_FREE(&self->ids[scope]);
        self->ids[scope] = gauge_ids_of(frame->machine, whole, scope);
    }
    self->lanes.count = 0;
    GAUGE_EACH (row)
        if (row->home == HOME_POWER && gauge_is_in(whole, row))
            add_lanes(self, whole, row);
}

static void draw_timeline(const struct frame *frame, const struct lane *lane, struct pen pen)
{
    const struct time_cell *times = timeline_row(frame->timeline, CPU_ALL);
    for (int column = 0; column < frame->view->layout.timeline.width; column++) {
        double value = gauge_joint_value_at(frame->timeline, lane->row, &lane->ids, (size_t)column);
        struct cell glyph = times[column].holds_suspension
                                ? glyph_of_offline(&times[column])
                                : glyph_of_value(value, lane->top, CYAN, 0, 1);
        pen_glyph(&pen, glyph.style | window_shade(frame->view, column), glyph.code);
    }
}

static void draw_lane(const struct frame *frame, const struct lane *lane, struct list_line *line)
{
    const struct gauge_row *row = lane->row;
    struct pen name = list_cell_pen(line);
    list_draw_indent(line, &name);
    pen_left(&name, pen_room(&name), lane->is_part ? PLAIN : BOLD, name_of(lane).text);
    draw_timeline(frame, lane, list_cell_pen(line));
    list_cell(line, PLAIN,
              format_quantity(row->unit, gauge_joint_value(frame->figures, row, &lane->ids)).text);
    list_cell(line, GREY, format_quantity(row->unit, lane->top).text);
    list_cell(line, GREY, lane->is_part ? "" : gauge_words_basis(row).text);
}

static void draw_gauges(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct gauges_state *self = context;
    const struct list *list = &self->list;
    LIST_EACH_LINE (line, list, panel->grid)
        draw_lane(frame, lane_at(self, line.item), &line);
    list_draw(list, panel, "Gauges", "None was read in the time that is kept.");
    if (list->rows.count == 0 || list->body.height == 0)
        return;
    ruler_draw(frame, window_pen(frame->view, (struct pen){panel->grid, .y = list->body.y - 1}));
    ruler_draw_markers(frame, window_pen(frame->view, panel_line(panel)));
}

/* Takes the width from the room, unless the timeline would be left too short. */
static int spare(int *room, int width)
{
    width = *room - width >= SHORTEST_TIMELINE ? width : 0;
    *room -= width;
    return width;
}

static void place_list(struct view *view, const struct frame *frame, struct gauges_state *self,
                       struct area area)
{
    int name_width = MIN(NAME_WIDTH, area.width / 4);
    int room = area.width - 3 - name_width - VALUE_WIDTH;
    int scale_width = spare(&room, VALUE_WIDTH), basis_width = spare(&room, BASIS_WIDTH + 2);
    const struct list_column columns[] = {
        {"gauge", name_width, .kind = LIST_LEFT},
        {"", MAX(room, 1), LIST_CHART, .gap = 1},
        {"value", .width = VALUE_WIDTH},
        {"full scale", .width = scale_width},
        {"", MAX(basis_width - 2, 0), LIST_LEFT, .gap = 2},
    };
    struct area rows = area;
    area_take_bottom(&rows, area.height > OWN_LINES);
    list_place(&self->list, rows, 0, columns, COUNT_OF(columns));
    window_place(view, frame->model, 2 + name_width, room);
    area_take_top(&area, 1);
    view->layout.timeline.y = area.y;
    window_extend(view, area_take_top(&area, (int)(list_end(&self->list) - self->list.first) + 2));
}

static void lay_out(struct view *view, struct frame *frame, void *state, struct area area)
{
    struct gauges_state *self = state;
    const char *reason = notice_of_timeline(frame, NULL);
    if (reason) {
        notice_place(view, area, "Gauges", reason);
        return;
    }
    choose_lanes(frame, self);
    self->list.keeps_cursor = true;
    list_fill(&self->list, &(struct list_items){self, self->lanes.count, .key = key_of,
                                                .matches = matches, .depth = depth_of});
    place_list(view, frame, self, area);
    lanes_query_window(view, frame);
    focus_offer(view, frame, &self->list);
    view_place(view, area, draw_gauges, self);
}

static void free_state(void *state)
{
    struct gauges_state *self = state;
    for (enum gauge_scope scope = 0; scope < SCOPE_COUNT; scope++)
        ARRAY_FREE(&self->ids[scope]);
    ARRAY_FREE(&self->lanes);
    list_free(&self->list);
}

static bool has_gauges(const struct model *model)
{
    return model->has_listed_gauges;
}

const struct screen gauges_screen = {
    .name = "Gauges",
    .state_bytes = sizeof(struct gauges_state),
    .lay_out = lay_out,
    .keys = "↑↓ row|Enter expand|←→ time|+- zoom",
    .free = free_state,
    .is_offered = has_gauges,
    .stands_alone = true,
    .has_gauges = true,
};
