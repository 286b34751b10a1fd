#include "views/screens/overview/power_panel.h"

#include "decode/support/text.h"
#include "views/screens/frame/window.h"
#include "views/screens/panels/charts.h"
#include "views/screens/panels/residency.h"
#include "views/text/power_words.h"

static size_t watts_lane_count(const struct power_panel *self)
{
    return self->is_split && self->package_zones.count > 0 ? self->package_zones.count
                                                           : self->has_machine;
}

static size_t state_lane_count(const struct power_panel *self)
{
    return self->is_split ? self->packages.count : self->packages.count > 0;
}

static int line_count(const struct power_panel *self)
{
    size_t lanes = watts_lane_count(self) + self->has_battery + state_lane_count(self);
    return lanes > 0 ? 1 + (int)lanes : 0;
}

int power_panel_prepare(const struct frame *frame, struct power_panel *self)
{
    struct model *model = frame->model;
    power_panel_free(self);
    *self = (struct power_panel){.is_split = true};
    if (power_unavailable(model))
        return 0;
    self->has_machine = model->gauges_seen[GAUGE_WATTS] && power_basis(model) != WATTS_BATTERY;
    self->has_battery = power_battery_of(model, model_outline(model)).exists;
    if (power_basis(model) == WATTS_PACKAGES) {
        struct power_zones zones = power_zones_of(model, &(struct figures){0});
        ARRAY_EACH (zone, &zones)
            if (zone->kind == ZONE_PACKAGE)
                *ARRAY_PUSH(&self->package_zones) = *zone;
        ARRAY_FREE(&zones);
    }
    if (residency_is_counted(model, SCOPE_PACKAGE))
        self->packages = gauge_ids_of(frame->machine, &(struct figures){0}, SCOPE_PACKAGE);
    return line_count(self);
}

struct watts_lane {
    enum gauge gauge;
    int64_t id;
};

/* The battery's comes after all that watts_lane_count counts. */
static struct watts_lane watts_lane_at(const struct power_panel *self, size_t index)
{
    if (index == watts_lane_count(self))
        return (struct watts_lane){GAUGE_BATTERY_WATTS, 0};
    if (self->is_split && self->package_zones.count > 0)
        return (struct watts_lane){GAUGE_ZONE_WATTS, self->package_zones.items[index].id};
    return (struct watts_lane){GAUGE_WATTS, 0};
}

static struct word watts_lane_name(const struct frame *frame, const struct power_panel *self,
                                   struct watts_lane lane)
{
    if (lane.gauge == GAUGE_BATTERY_WATTS)
        return format_word("battery");
    if (lane.gauge == GAUGE_ZONE_WATTS || power_basis(frame->model) == WATTS_ONLY_ZONE)
        return power_words_zone(&frame->model->facts, (unsigned)lane.id);
    return format_word(power_basis(frame->model) == WATTS_PLATFORM ? "platform"
                       : self->package_zones.count > 1             ? "packages"
                                                                   : "machine");
}

/* One scale for all lanes, by what is on screen: a burst long ago must not flatten a machine at
 * rest. */
static double top_watts(const struct frame *frame, const struct power_panel *self)
{
    double top = 1;
    for (size_t i = 0; i < watts_lane_count(self) + self->has_battery; i++) {
        struct watts_lane lane = watts_lane_at(self, i);
        for (size_t column = 0; column < frame->timeline->width; column++) {
            double watts = gauge_joint_value_at(frame->timeline, gauge_row(lane.gauge),
                                                &(struct gauge_ids){&lane.id, .count = 1}, column);
            top = watts > top ? watts : top;
        }
    }
    return (double)window_round_finely_up((int64_t)(top + 0.999));
}

/* From the widest to the narrowest. */
enum power_legend { LEGEND_WHOLE, LEGEND_WITHOUT_RAMP, LEGEND_WITHOUT_STATES, LEGEND_COUNT };

static void draw_legend(const struct frame *frame, const struct power_panel *self, struct pen *pen,
                        double top, enum power_legend legend)
{
    if (watts_lane_count(self) + self->has_battery > 0) {
        pen_text(pen, CYAN, legend == LEGEND_WITHOUT_RAMP ? "" : "▁▃▅▇ ");
        pen_print(pen, GREY, "0 to %.0f W  ", top);
    }
    if (legend != LEGEND_WITHOUT_STATES && self->packages.count > 0)
        residency_draw_legend(frame->model, pen, SCOPE_PACKAGE);
}

/* The legend stands at the right end of the title's rule, with as much as fits. */
static void draw_title(const struct frame *frame, const struct power_panel *self,
                       struct panel *panel, double top)
{
    struct pen pen = panel_title(panel, "Power: measured");
    for (enum power_legend legend = 0; legend < LEGEND_COUNT; legend++) {
        struct pen measure = {pen.grid, 0, -1, INT16_MAX};
        draw_legend(frame, self, &measure, top, legend);
        if (measure.x == 0 || measure.x + 2 > pen_room(&pen))
            continue;
        pen.x = pen.right - measure.x - 1;
        pen.right--;
        pen_glyph(&pen, PLAIN, ' ');
        draw_legend(frame, self, &pen, top, legend);
        return;
    }
}

/* Returns a pen for the lane's figures. */
static struct pen draw_label(const struct frame *frame, struct pen line, const char *label)
{
    pen_left(&line, frame->view->layout.timeline.x - 1 - line.x, PLAIN, label);
    line.x = window_pen(frame->view, line).right + 2;
    return line;
}

/* Adds ", " and the detail, if all of that fits. */
static void add_detail(struct pen *pen, const char *detail)
{
    if (pen_text_width(detail) + 2 <= pen_room(pen))
        pen_print(pen, PLAIN, ", %s", detail);
}

static void draw_battery(struct pen *pen, const struct power_battery *battery)
{
    if (battery->status != BATTERY_DISCHARGING || is_unknown(battery->draw.watts)) {
        pen_fit(pen, PLAIN, power_words_battery(battery).text);
        return;
    }
    pen_fit(pen, BOLD, format_quantity(UNIT_WATTS, battery->draw.watts).text);
    if (battery->left_ns < TIME_LIMIT_NS)
        add_detail(pen, format_word("%s left", power_words_time_left(battery->left_ns).text).text);
    if (!is_unknown(battery->charge_percent))
        add_detail(pen, format_word("%.0f%%", battery->charge_percent).text);
}

static void draw_watts(const struct frame *frame, const struct power_panel *self, struct pen line,
                       struct watts_lane lane, double top)
{
    const struct gauge_row *row = gauge_row(lane.gauge);
    struct pen pen = draw_label(frame, line, watts_lane_name(frame, self, lane).text);
    chart_draw_gauge(frame, line, row, &(struct gauge_ids){&lane.id, .count = 1}, top);
    if (lane.gauge == GAUGE_BATTERY_WATTS)
        draw_battery(&pen, &self->battery);
    else
        pen_fit(
            &pen, BOLD,
            format_quantity(UNIT_WATTS, gauge_value(frame->figures, row, (unsigned)lane.id)).text);
}

static void draw_states(const struct frame *frame, const struct power_panel *self, struct pen line,
                        const struct gauge_ids *ids)
{
    bool is_wide = frame->view->layout.timeline.x >= POWER_PANEL_LABEL_WIDTH;
    struct word label =
        ids->count == self->packages.count
            ? format_word(is_wide ? "package state" : "pkg state")
            : format_word(is_wide ? "package %u state" : "state %u", (unsigned)ids->items[0]);
    struct pen pen = draw_label(frame, line, label.text);
    residency_draw_timeline(frame, line, SCOPE_PACKAGE, ids);
    residency_draw_shares(frame, &pen, SCOPE_PACKAGE, ids);
}

static void draw_power(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct power_panel *self = context;
    double top = top_watts(frame, self);
    draw_title(frame, self, panel, top);
    for (size_t i = 0; i < watts_lane_count(self) + self->has_battery; i++)
        draw_watts(frame, self, panel_line(panel), watts_lane_at(self, i), top);
    for (size_t i = 0; i < state_lane_count(self); i++)
        draw_states(frame, self, panel_line(panel),
                    self->is_split ? &(struct gauge_ids){&self->packages.items[i], .count = 1}
                                   : &self->packages);
}

void power_panel_place(struct view *view, const struct frame *frame, struct power_panel *self,
                       struct area *rest, int lines)
{
    if (lines < 2 || line_count(self) == 0)
        return;
    self->is_split =
        line_count(self) <= lines || (self->package_zones.count <= 1 && self->packages.count <= 1);
    self->has_battery &= line_count(self) <= lines || !self->has_machine;
    self->packages.count = line_count(self) <= lines ? self->packages.count : 0;
    struct area area = area_take_top(rest, line_count(self));
    if (self->has_battery)
        self->battery = power_battery_of(frame->model, frame->figures);
    window_extend(view, area);
    view_place(view, area, draw_power, self);
}

void power_panel_free(struct power_panel *self)
{
    ARRAY_FREE(&self->package_zones);
    ARRAY_FREE(&self->packages);
}
