#include "views/screens/frame/screen.h"

enum { PANEL_LINES = 9, PANEL_WIDTH = 50, TALLEST_STATE_LANE = 2, TALLEST_CHART = 13 };

static bool has_periods(const struct frame *frame, const struct selection *selection)
{
    (void)selection;
    return frame->basis != BASIS_COUNTERS;
}

/* A panel is offered only when the capture has something for it. */
static const struct detail {
    panel_function *draw;
    bool (*applies)(const struct frame *frame,
                    const struct selection *selection); /* NULL: always */
} details[] = {
    {draw_lengths, NULL},
    {draw_period, has_periods},
    {draw_states, NULL},
    {draw_choices, has_choices},
    {draw_since_boot, has_since_boot},
    {draw_platform, has_platform_details},
    {draw_capture, NULL},
};

/* The histogram keeps the first place while there is another; `d` turns the rest. */
static void draw_details(struct frame *frame, struct area area, const struct selection *selection)
{
    const struct detail *offered[COUNT_OF(details)];
    int count = 0;
    for (const struct detail *detail = details; detail < details + COUNT_OF(details); detail++)
        if (!detail->applies || detail->applies(frame, selection))
            offered[count++] = detail;

    int across = area.width < 70 ? 1 : CLAMP(area.width / PANEL_WIDTH, 2, MIN(count, 3));
    int down = area.height >= 2 * PANEL_LINES && count > across ? 2 : 1;
    int fixed = across > 1, turning = count - fixed, next = 0;
    if (fixed) {
        struct panel panel =
            take_left(frame, &area, across == 2 ? area.width * 11 / 20 : area.width / 3);
        draw_lengths(frame, &panel, selection);
    }
    for (int columns_left = across - fixed; columns_left > 0; columns_left--) {
        struct area column = take_left(frame, &area, area.width / columns_left).area;
        for (int rows_left = down; rows_left > 0 && next < turning; rows_left--) {
            struct panel panel = take_top(frame, &column, column.height / rows_left);
            offered[fixed + ((int)frame->view->detail + next++) % turning]->draw(frame, &panel,
                                                                                 selection);
        }
    }
}

static void draw_idle(struct frame *frame, struct area area)
{
    bool has_panels = area.height >= PANEL_LINES + 6;
    int lane_lines = lanes_group(
        frame, has_panels ? MIN(area.height - PANEL_LINES + 2, area.height * 2 / 3) : area.height);
    int label_width = lanes_label_width(frame, area.width);
    frame_query(frame, label_width, area.width - label_width - 1);
    state_headline(frame);

    struct selection selection = selection_current(frame);
    struct panel panel = take_top(frame, &area, lane_lines);
    draw_lanes(frame, &panel, &(struct columns){0});

    int lanes = state_lane_count(&selection);
    int lane_height =
        area.height - 1 - lanes < PANEL_LINES
            ? 0
            : CLAMP((area.height - 1 - 2 * PANEL_LINES) / lanes, 1, TALLEST_STATE_LANE);
    if (lane_height > 0) {
        panel = take_top(frame, &area, 1 + lanes * lane_height);
        draw_state_lanes(frame, &panel, &selection);
    }
    int chart_lines = MIN(area.height - 2 * PANEL_LINES - 2, TALLEST_CHART);
    if (chart_lines >= 5 && selection.idle.counts_periods) {
        panel = take_top(frame, &area, chart_lines);
        draw_wake_chart(frame, &panel, &selection);
    }
    if (area.height >= 3)
        draw_details(frame, area, &selection);
}

const struct screen idle_screen = {
    .name = "Idle",
    .draw = draw_idle,
    .keys = "←→ time|+- zoom|np period|d details|z fit|c state",
};
