#include "views/screens/power/screen.h"

#include "decode/support/text.h"
#include "views/screens/frame/focus.h"
#include "views/screens/frame/lanes.h"
#include "views/screens/frame/notice.h"
#include "views/screens/frame/ruler.h"
#include "views/screens/frame/window.h"
#include "views/screens/panels/charts.h"
#include "views/screens/panels/headline.h"
#include "views/screens/panels/residency.h"
#include "views/screens/power/outline.h"
#include "views/text/gauge_words.h"
#include "views/text/power_words.h"

enum { NAME_WIDTH = 24, VALUE_WIDTH = 10, SCALE_WIDTH = 12 };
enum { REMARK_WIDTH = 34, SHORT_REMARK_WIDTH = 18 };
enum { SHORTEST_TIMELINE = 30, ROOMY_LINES = 12 };
enum { OWN_LINES = 3 }; /* the title, the ruler and the markers */

struct power_screen_state {
    struct power_outline outline;
    struct list list;
    struct power_battery battery;
    bool has_long_remarks;
    char missing[2 * TEXT_LIMIT_BYTES]; /* what the capture lacks, and why */
};

static const struct power_lane *lane_at(const void *context, size_t item)
{
    return &((const struct power_screen_state *)context)->outline.lanes.items[item];
}

static uint64_t key_of(const void *context, size_t item)
{
    const struct power_lane *lane = lane_at(context, item);
    uint64_t id = lane->kind == POWER_LANE_PART ? (uint64_t)lane->ids.items[0] : 0;
    return id << 16 | (uint64_t)lane->kind << 8 | lane->row->gauge;
}

static unsigned depth_of(const void *context, size_t item)
{
    return lane_at(context, item)->depth;
}

static bool matches(const void *context, size_t item, const char *filter)
{
    const struct power_lane *lane = lane_at(context, item);
    return (lane->kind != POWER_LANE_STATES &&
            text_contains_ignoring_case(lane->row->label, filter)) ||
           text_contains_ignoring_case(lane->name.text, filter);
}

/* Cores and CPUs are many, so they start out collapsed, and so do the packages of each state. */
static void collapse_new_lanes(struct power_screen_state *self)
{
    for (size_t item = 0; item < self->outline.lanes.count; item++) {
        const struct power_lane *lane = lane_at(self, item);
        if (lane->kind == POWER_LANE_WHOLE &&
            (lane->row->scope != SCOPE_PACKAGE || lane->row->state) &&
            !id_map_get(&self->list.collapsed, key_of(self, item)))
            id_map_put(&self->list.collapsed, key_of(self, item), LIST_COLLAPSED);
    }
}

static struct word remark_on(const struct frame *frame, const struct power_screen_state *self,
                             const struct power_lane *lane)
{
    static const char *const zone_remarks[ZONE_KIND_COUNT] = {
        [ZONE_OTHER] = "",          [ZONE_PACKAGE] = "a whole processor",
        [ZONE_CORES] = "its cores", [ZONE_GRAPHICS] = "its graphics",
        [ZONE_MEMORY] = "memory",   [ZONE_PLATFORM] = "the whole platform",
    };
    const struct gauge_row *row = lane->row;
    if (row->gauge == GAUGE_WATTS)
        return format_word("as in the header");
    if (row->gauge == GAUGE_BATTERY_WATTS)
        return self->has_long_remarks
                   ? power_words_battery(&self->battery)
                   : format_word("%s", power_battery_status_name(self->battery.status));
    if (row->scope == SCOPE_ZONE)
        return format_word(
            "%s",
            zone_remarks[power_zone_of(&frame->model->facts, (unsigned)lane->ids.items[0]).kind]);
    return lane->kind == POWER_LANE_PART || row->state ? (struct word){""} : gauge_words_basis(row);
}

static void draw_figures(const struct frame *frame, const struct power_screen_state *self,
                         const struct power_lane *lane, struct list_line *line)
{
    const struct gauge_row *row = lane->row;
    bool has_energy = row->unit == UNIT_WATTS && lane->ids.count == 1;
    list_cell(line, PLAIN,
              format_quantity(row->unit, gauge_joint_value(frame->figures, row, &lane->ids)).text);
    list_cell(
        line, PLAIN,
        has_energy
            ? power_words_joules(
                  power_draw_of(frame->figures, row->gauge, (unsigned)lane->ids.items[0]).joules)
                  .text
            : "");
    list_cell(line, GREY, lane->has_own_scale ? format_quantity(row->unit, lane->top).text : "");
    list_cell(line, GREY, remark_on(frame, self, lane).text);
}

static void draw_lane(const struct frame *frame, const struct power_screen_state *self,
                      struct list_line *line)
{
    const struct power_lane *lane = lane_at(self, line->item);
    struct pen name = list_cell_pen(line), chart = list_cell_pen(line);
    list_draw_indent(line, &name);
    if (lane->kind == POWER_LANE_WHOLE && lane->row->state) {
        struct cell glyph = residency_glyph_of(frame->model, lane->row);
        pen_glyph(&name, glyph.style, glyph.code);
        name.x++;
    }
    pen_left(&name, pen_room(&name), lane->depth > 0 ? PLAIN : BOLD, lane->name.text);
    struct pen rest = line->pen;
    if (lane->kind == POWER_LANE_ZONES) {
        if (self->outline.ids[SCOPE_ZONE].count > 1)
            pen_fit(&chart, GREY, "These overlap, so have no sum.");
    } else if (lane->kind == POWER_LANE_STATES) {
        residency_draw_timeline(frame, chart, lane->row->scope, &lane->ids);
        rest.x += 2;
        residency_draw_shares(frame, &rest, lane->row->scope, &lane->ids);
    } else {
        chart_draw_gauge(frame, chart, lane->row, &lane->ids, lane->top);
        draw_figures(frame, self, lane, line);
    }
}

static void draw_lanes(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct power_screen_state *self = context;
    const struct list *list = &self->list;
    LIST_EACH_LINE (line, list, panel->grid)
        draw_lane(frame, self, &line);
    char title[96] = "Power: measured by the hardware";
    if (self->outline.top_watts > 0)
        text_append(title, sizeof title, ", on a scale of 0 to %s",
                    format_quantity(UNIT_WATTS, self->outline.top_watts).text);
    list_draw(list, panel, title, "Nothing was read in the time that is kept.");
    if (list->rows.count == 0 || list->body.height == 0)
        return;
    ruler_draw(frame, window_pen(frame->view, (struct pen){panel->grid, .y = list->body.y - 1}));
    ruler_draw_markers(frame, window_pen(frame->view, panel_line(panel)));
}

static void draw_missing(const struct frame *frame, struct panel *panel, const void *context)
{
    (void)frame;
    panel_wrap(panel, 0, GREY, context);
}

/* Takes the width from the room, unless the timeline would be left too short. */
static int spare(int *room, int width)
{
    width = *room - width >= SHORTEST_TIMELINE ? width : 0;
    *room -= width;
    return width;
}

struct power_widths {
    int name, timeline, energy, scale, remark;
};

static struct power_widths share_out(const struct power_outline *outline, int width)
{
    struct power_widths widths = {.name = MIN(NAME_WIDTH, width / 4)};
    widths.timeline = width - 3 - widths.name - VALUE_WIDTH;
    widths.energy = spare(&widths.timeline, VALUE_WIDTH);
    ARRAY_EACH (lane, &outline->lanes)
        if (lane->has_own_scale && widths.scale == 0)
            widths.scale = spare(&widths.timeline, SCALE_WIDTH);
    widths.remark = spare(&widths.timeline, SHORT_REMARK_WIDTH + 2);
    if (widths.timeline >= 2 * SHORTEST_TIMELINE)
        widths.remark += spare(&widths.timeline, REMARK_WIDTH - SHORT_REMARK_WIDTH);
    return widths;
}

static void place_list(struct view *view, struct power_screen_state *self,
                       struct power_widths widths, struct area area)
{
    const struct list_column columns[] = {
        {"", widths.name, .kind = LIST_LEFT},  {"", MAX(widths.timeline, 1), LIST_CHART, .gap = 1},
        {"measured", .width = VALUE_WIDTH},    {"energy", .width = widths.energy},
        {"full scale", .width = widths.scale}, {"", MAX(widths.remark - 2, 0), LIST_LEFT, .gap = 2},
    };
    struct area rows = area;
    area_take_bottom(&rows, area.height > OWN_LINES);
    list_place(&self->list, rows, 0, columns, COUNT_OF(columns));
    area_take_top(&area, 1);
    view->layout.timeline.y = area.y;
    window_extend(view, area_take_top(&area, (int)(list_end(&self->list) - self->list.first) + 2));
}

static void state_draw(struct frame *frame, const struct power_battery *battery)
{
    struct power_draw draw = power_draw_of(frame->figures, GAUGE_WATTS, 0);
    char *text = frame->headline;
    size_t size = sizeof frame->headline;
    if (!is_unknown(draw.watts) && power_basis(frame->model) != WATTS_BATTERY)
        text_append(text, size, "%s for %s. ", format_quantity(UNIT_WATTS, draw.watts).text,
                    power_words_basis(frame->model).text);
    if (battery->exists)
        text_append(text, size, "Battery %s.", power_words_battery(battery).text);
}

static void lay_out(struct view *view, struct frame *frame, void *state, struct area area)
{
    struct power_screen_state *self = state;
    const char *reason = notice_of_timeline(frame, NULL);
    if (reason) {
        notice_place(view, area, "Power", reason);
        return;
    }
    power_outline_build(&self->outline, frame);
    collapse_new_lanes(self);
    self->list.keeps_cursor = true;
    list_fill(&self->list, &(struct list_items){self, self->outline.lanes.count, .key = key_of,
                                                .matches = matches, .depth = depth_of});
    struct power_widths widths = share_out(&self->outline, area.width);
    self->has_long_remarks = widths.remark > REMARK_WIDTH;
    window_place(view, frame->model, 2 + widths.name, widths.timeline);
    lanes_query_window(view, frame);
    self->battery = power_battery_of(frame->model, frame->figures);
    if (!headline_state_held_package(frame))
        state_draw(frame, &self->battery);

    self->missing[0] = '\0';
    if (area.height >= ROOMY_LINES) {
        headline_place_sequel(view, frame, &area);
        if (power_describe_missing(frame->model, self->missing, sizeof self->missing)) {
            int lines = MIN(panel_wrapped_lines(area.width, 0, self->missing), area.height / 4);
            view_place(view, area_take_bottom(&area, lines), draw_missing, self->missing);
        }
    }
    place_list(view, self, widths, area);
    focus_offer(view, frame, &self->list);
    view_place(view, area, draw_lanes, self);
}

static void free_state(void *state)
{
    struct power_screen_state *self = state;
    power_outline_free(&self->outline);
    list_free(&self->list);
}

static bool is_offered(const struct model *model)
{
    return model->has_listed_gauges || power_basis(model) != WATTS_NONE;
}

static void explain_absence(struct action *action)
{
    const char *reason = fact_note(&action->model->facts, NOTE_NO_ENERGY);
    reason = reason ? reason : power_unavailable(action->model);
    view_say(action->view, "No watts: %s", reason ? reason : "None have been read.");
}

static const struct term terms[] = {
    {"Power", "measured",
     "By the hardware's own counters, as a mean over the figures' span. The states in the "
     "CPUs' timelines are those that the OS requested."},
    {NULL, "package",
     "A processor, with its cores and graphics. The rest of the machine is not in it."},
    {NULL, "zones",
     "What each energy counter covers, by the system's names. An indented one is part of the one "
     "above it, and others may overlap too."},
    {NULL, "battery", "What the whole machine draws from it, screen and all, while it discharges."},
    {NULL, "states",
     "The share of the time that packages or cores spent in each idle state. Enter lists them."},
    {NULL, "other", "Time at work, or in a state that has no counter."},
    {NULL, "energy", "Joules: watts times seconds. A watt-hour is 3.6 kJ."},
    {0},
};

const struct screen power_screen = {
    .name = "Power",
    .state_bytes = sizeof(struct power_screen_state),
    .lay_out = lay_out,
    .keys = "↑↓ row|Enter expand|←→ time|+- zoom",
    .free = free_state,
    .is_offered = is_offered,
    .explain_absence = explain_absence,
    .stands_alone = true,
    .has_gauges = true,
    .terms = terms,
};
