#include "views/screens/idle/screen.h"

#include "views/screens/frame/lanes.h"
#include "views/screens/frame/notice.h"
#include "views/screens/idle/details.h"
#include "views/screens/idle/period.h"
#include "views/screens/panels/charts.h"
#include "views/screens/panels/headline.h"
#include "views/screens/panels/lengths.h"
#include "views/screens/panels/residency.h"
#include "views/screens/panels/states.h"

enum { PANEL_LINES = 9, PANEL_WIDTH = 50, TALLEST_STATE_LANE = 2, TALLEST_CHART = 13 };

struct idle_screen_state {
    int turn; /* of the details */
    struct lengths_panel lengths;
    struct states_panel states;
};

static void place_lengths(struct view *view, struct frame *frame, struct idle_screen_state *self,
                          struct area area)
{
    lengths_place(view, frame, &self->lengths, area);
}

static void place_states(struct view *view, struct frame *frame, struct idle_screen_state *self,
                         struct area area)
{
    states_place(view, frame, &self->states, lengths_activity(&self->lengths, &frame->selection),
                 area);
}

static bool has_periods(const struct frame *frame)
{
    return !gives_only_shares(frame->basis);
}

/* Each has one of the first two. A panel is offered only when the capture has something for it. */
static const struct detail {
    void (*place)(struct view *view, struct frame *frame, struct idle_screen_state *self,
                  struct area area);
    screen_painter *paint;                      /* gets the histogram's panel as its context */
    bool (*applies)(const struct frame *frame); /* NULL: always */
} details[] = {
    {.place = place_lengths},
    {.paint = period_draw_panel, .applies = has_periods},
    {.place = place_states},
    {.paint = details_draw_choices, .applies = details_has_choices},
    {.paint = lengths_draw_since_boot, .applies = lengths_has_since_boot},
    {.paint = details_draw_platform, .applies = details_has_platform},
    {.paint = notice_draw_capture},
};

/* The histogram keeps the first place while there is another; `d` turns the rest. */
static void place_details(struct view *view, struct frame *frame, struct idle_screen_state *self,
                          struct area area)
{
    const struct detail *offered[COUNT_OF(details)];
    int count = 0;
    for (const struct detail *detail = details; detail < details + COUNT_OF(details); detail++)
        if (!detail->applies || detail->applies(frame))
            offered[count++] = detail;

    int across = area.width < 70 ? 1 : CLAMP(area.width / PANEL_WIDTH, 2, MIN(count, 3));
    int down = area.height >= 2 * PANEL_LINES && count > across ? 2 : 1;
    int fixed = across > 1, turning = count - fixed, next = 0;
    if (fixed)
        place_lengths(
            view, frame, self,
            view_take_left(view, &area, across == 2 ? area.width * 11 / 20 : area.width / 3));
    for (int columns_left = across - fixed; columns_left > 0; columns_left--) {
        struct area column = view_take_left(view, &area, area.width / columns_left);
        for (int rows_left = down; rows_left > 0 && next < turning; rows_left--) {
            struct area part = area_take_top(&column, column.height / rows_left);
            const struct detail *detail =
                offered[fixed + screen_turned(self->turn + next++, turning)];
            if (detail->place)
                detail->place(view, frame, self, part);
            else
                view_place(view, part, detail->paint, &self->lengths);
        }
    }
}

/* The lines for requested against measured. Without the room, the panel of states has that. */
static int residency_lines(const struct frame *frame, struct area area)
{
    int lines = 1 + residency_measured_lines(frame);
    return lines > 1 && area.height - lines >= PANEL_LINES - 2 ? lines : 0;
}

static void lay_out(struct view *view, struct frame *frame, void *state, struct area area)
{
    static const struct lanes_columns no_columns;
    struct idle_screen_state *self = state;
    bool has_panels = area.height >= PANEL_LINES + 6;
    int lane_lines = lanes_group(
        view, frame,
        has_panels ? MIN(area.height - PANEL_LINES + 2, area.height * 2 / 3) : area.height);
    int label_width = lanes_label_width(frame, area.width);
    lanes_query(view, frame, label_width, area.width - label_width - 1);
    headline_state(frame);
    if (has_panels)
        headline_place_sequel(view, frame, &area);
    lanes_place(view, area_take_top(&area, lane_lines), &no_columns);

    int compared_lines = residency_lines(frame, area);
    area.height -= compared_lines; /* they follow the charts, which belong to the timeline */
    int lanes = chart_state_count(&frame->selection);
    if (area.height - 1 - lanes >= PANEL_LINES) {
        int lane_height = CLAMP((area.height - 1 - 2 * PANEL_LINES) / lanes, 1, TALLEST_STATE_LANE);
        chart_place_states(view, area_take_top(&area, 1 + lanes * lane_height));
    }
    int chart_lines = MIN(area.height - 2 * PANEL_LINES - 2, TALLEST_CHART);
    if (chart_lines >= 5 && frame->selection.idle.counts_periods)
        chart_place_wakes(view, area_take_top(&area, chart_lines));
    area.height += compared_lines;
    view_place(view, area_take_top(&area, compared_lines), residency_draw_panel, NULL);
    self->states.omits_measured = compared_lines > 0;
    lengths_hide(&self->lengths);
    if (area.height >= 3)
        place_details(view, frame, self, area);
}

static void free_state(void *state)
{
    list_free(&((struct idle_screen_state *)state)->states.list);
}

static void act_state(struct action *action)
{
    lengths_turn_state(action, &((struct idle_screen_state *)action->state)->lengths);
}

/* This screen has no wakers to list. */
static void hand_over_bar(struct action *action, struct lengths_panel *lengths)
{
    if (lengths_drop_bar(lengths))
        view_jump(action, (struct subject){SUBJECT_LENGTHS, .lengths = lengths->chosen});
}

static void act_bar(struct action *action)
{
    struct idle_screen_state *self = action->state;
    lengths_step(action, &self->lengths);
    hand_over_bar(action, &self->lengths);
}

static bool click_bar(struct action *action, struct input input)
{
    struct idle_screen_state *self = action->state;
    bool is_on_bar = lengths_click(action, &self->lengths, input);
    hand_over_bar(action, &self->lengths);
    return is_on_bar;
}

static void act_turn(struct action *action)
{
    ((struct idle_screen_state *)action->state)->turn += action->direction;
}

static void act_open(struct action *action)
{
    action->view->tab = action->slot->tab;
}

static bool accept_cpu(struct action *action, struct subject subject)
{
    (void)action;
    return subject.kind == SUBJECT_CPU;
}

/* clang-format off */
static const struct binding bindings[] = {
    LENGTHS_BINDINGS("Idle", act_state, act_bar),
    {NULL, "d D", "Bring in the next or the previous panel of details.", {'D'}, {'d'}, act_turn},
    {0},
};

static const struct binding global_bindings[] = {
    {"Details", "d", "Go to the Idle screen and its panels.", {'D'}, {'d'}, act_open},
    {0},
};
/* clang-format on */

static const struct term terms[] = {
    {"Residency", "requested", "The idle states that the OS asked for."},
    {NULL, "measured",
     "Those that the core and its package were really in, by their own counters. A core sleeps "
     "only while all its CPUs do, and a package only while all its cores and devices do."},
    {NULL, "other", "Time at work, or in a state that has no counter."},
    {0},
};

const struct screen idle_screen = {
    .name = "Idle",
    .state_bytes = sizeof(struct idle_screen_state),
    .lay_out = lay_out,
    .keys = "←→ time|+- zoom|np period|d details|z fit|c state",
    .free = free_state,
    .bindings = bindings,
    .global_bindings = global_bindings,
    .terms = terms,
    .intercept = click_bar,
    .accept = accept_cpu,
};
