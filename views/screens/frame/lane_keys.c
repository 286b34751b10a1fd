#include "views/screens/frame/actions.h"

#include "views/screens/frame/screen.h"
#include "views/screens/frame/window.h"

/* The CPU rows, then "all", then the platform: those of the last two that were drawn. */
static size_t list_lanes(const struct view *view, unsigned extra[2])
{
    size_t count = 0;
    if (view->layout.all_y >= 0)
        extra[count++] = CPU_ALL;
    if (view->layout.platform_y >= 0)
        extra[count++] = CPU_PLATFORM;
    return count;
}

static void select_row(struct view *view, size_t index)
{
    view->lane = (unsigned)view->rows.order.items[view->rows.rows.items[index].first]->cpu;
}

static void move_selection(struct view *view, int distance)
{
    unsigned extra[2] = {CPU_ALL, CPU_PLATFORM};
    int row_count = (int)view->rows.rows.count, count = row_count + (int)list_lanes(view, extra);
    int at = (int)selected_row(view);
    if (row_count == 0)
        return;
    if (view->lane >= CPU_LIMIT)
        at = view->lane == CPU_PLATFORM ? count - 1 : row_count;
    at = CLAMP(at + distance, 0, count - 1);
    view->has_chosen_lane = true;
    if (at < row_count)
        select_row(view, (size_t)at);
    else
        view->lane = extra[at - row_count];
}

void act_row(struct action *action)
{
    move_selection(action->view, action->direction);
}

void act_page(struct action *action)
{
    move_selection(action->view, action->direction * MAX(action->view->layout.row_lines, 1));
}

void act_open(struct action *action)
{
    struct view *view = action->view;
    size_t at = selected_row(view);
    if (at < view->rows.rows.count && view->rows.rows.items[at].count > 1) {
        view->has_chosen_lane = true;
        view->depth = MIN(view->depth + 1, SCOPE_DEPTH - 1);
        view->scopes[view->depth] = view->rows.rows.items[at];
        view->grouping = GROUPING_AUTOMATIC;
    } else {
        view->tab = TAB_IDLE;
    }
}

void act_back(struct action *action)
{
    struct view *view = action->view;
    if (span_length_ns(view->selected_time) > 0) {
        view->selected_time = (struct span){0};
        view->anchor_ns = NO_TIME;
    } else if (view->has_chosen_lengths) {
        view->has_chosen_lengths = false;
    } else if (view->depth > 0) {
        view->depth--;
        view->grouping = GROUPING_AUTOMATIC;
    } else {
        view->tab = TAB_OVERVIEW;
    }
}

/* Steps over the groupings that this machine lacks, or that would change nothing. */
void act_regroup(struct action *action)
{
    struct view *view = action->view;
    size_t before = view->rows.rows.count;
    do {
        view->grouping = (view->grouping + 1) % GROUPING_COUNT;
        rows_build(&view->rows, model_machine(action->model), view->scopes[view->depth],
                   view->grouping, (size_t)MAX(view->layout.row_lines, 1));
    } while (view->grouping != GROUPING_AUTOMATIC &&
             (view->rows.grouping != view->grouping || view->rows.rows.count == before));
    view_say(view, "Rows: %s.",
             view->grouping ? rows_grouping_name(view->grouping) : "the finest that fit");
}

void act_state(struct action *action)
{
    const struct processor *processor =
        machine_cpu(model_machine(action->model), action->view->lane);
    unsigned count = processor ? processor->state_count : 0;
    action->view->state_filter = (action->view->state_filter + 1) % (count + 1);
}

/* The bar is one of the selected row's, so that row stays selected on other screens. */
static void choose_bar(struct view *view, size_t index)
{
    view->lengths = view->layout.bars.cells[index];
    view->has_chosen_lengths = view->has_chosen_lane = true;
    view->tab = view->tab == TAB_OVERVIEW ? TAB_OVERVIEW : TAB_WAKERS;
}

/* Steps over empty bars, and off either end to no bar. */
void act_bar(struct action *action)
{
    struct view *view = action->view;
    const struct drawn_bars *bars = &view->layout.bars;
    for (size_t step = 0; step < bars->count; step++) {
        size_t index = action->direction > 0 ? step : bars->count - 1 - step;
        struct cell_range cells = bars->cells[index];
        bool is_beyond = action->direction > 0 ? cells.first > view->lengths.last
                                               : cells.last < view->lengths.first;
        if (bars->is_filled[index] && (!view->has_chosen_lengths || is_beyond)) {
            choose_bar(view, index);
            return;
        }
    }
    view->has_chosen_lengths = false;
    if (bars->count == 0)
        view_say(view, "No histogram is in view to pick a bar from.");
}

void act_detail(struct action *action)
{
    enum { MULTIPLE_OF_ANY_COUNT = 840 };
    struct view *view = action->view;
    if (view->tab == TAB_IDLE)
        view->detail = (view->detail + (unsigned)(MULTIPLE_OF_ANY_COUNT + action->direction)) %
                       MULTIPLE_OF_ANY_COUNT;
    view->tab = TAB_IDLE;
}

void act_record(struct action *action)
{
    if (action->status->is_live)
        action->request.kind = VIEW_RECORD;
    else
        view_say(action->view, "Nothing is live to record; s saves this capture, or a selection.");
}

void act_save(struct action *action)
{
    action->view->anchor_ns = NO_TIME;
    action->request = (struct view_request){.kind = VIEW_SAVE, .span = action->view->selected_time};
}

void act_pick_tab(struct action *action, unsigned tab)
{
    if (is_offered(tab, action->model))
        action->view->tab = tab;
}

void act_tab(struct action *action)
{
    struct view *view = action->view;
    do
        view->tab = (view->tab + (unsigned)(TAB_COUNT + action->direction)) % TAB_COUNT;
    while (!is_offered(view->tab, action->model));
}

void act_help(struct action *action)
{
    action->view->shows_help = true;
    action->view->help_scroll = 0;
}

void act_repaint(struct action *action)
{
    action->request.kind = VIEW_REPAINT;
}

void act_quit(struct action *action)
{
    action->request.kind = VIEW_QUIT;
}

static int64_t time_at(const struct frame_layout *layout, int x)
{
    int column = CLAMP(x - layout->timeline.x, 0, layout->timeline.width - 1);
    return layout->start_ns + column * layout->cell_ns + layout->cell_ns / 2;
}

static void press(struct action *action, struct input input)
{
    struct view *view = action->view;
    const struct frame_layout *layout = &view->layout;
    int row = input.y - layout->first_row_y;
    for (unsigned tab = TAB_COUNT; input.y == TAB_LINE && tab-- > 0;)
        if (input.x < layout->tab_right[tab])
            view->tab = tab;
    int bar = input.y - layout->bars.area.y, into_bars = input.x - layout->bars.area.x;
    if (bar >= 0 && (size_t)bar < layout->bars.count && into_bars >= 0 &&
        into_bars < layout->bars.area.width)
        choose_bar(view, (size_t)bar);
    view->has_chosen_lane |= (row >= 0 && row < layout->row_lines) || input.y == layout->all_y ||
                             input.y == layout->platform_y;
    if (row >= 0 && row < layout->row_lines &&
        view->first_row + (size_t)row < view->rows.rows.count)
        select_row(view, view->first_row + (size_t)row);
    else if (input.y == layout->all_y || input.y == layout->platform_y)
        view->lane = input.y == layout->all_y ? CPU_ALL : CPU_PLATFORM;
}

void act_mouse(struct action *action, struct input input)
{
    struct view *view = action->view;
    const struct area *timeline = &view->layout.timeline;
    bool on_timeline = input.x >= timeline->x && input.x < timeline->x + timeline->width &&
                       input.y >= timeline->y && input.y < timeline->y + timeline->height;
    if (input.key == KEY_CODE_MOUSE_DOWN) {
        press(action, input);
        view->pressed_x = on_timeline ? input.x : -1;
        if (on_timeline)
            window_go_to(view, action->model, time_at(&view->layout, input.x));
    } else if (input.key == KEY_CODE_MOUSE_UP) {
        if (view->pressed_x >= 0 && input.x != view->pressed_x) {
            view->anchor_ns = time_at(&view->layout, view->pressed_x);
            window_go_to(view, action->model, time_at(&view->layout, input.x));
            view->anchor_ns = NO_TIME;
        }
        view->pressed_x = -1;
    } else if (on_timeline) {
        if (view->motion == MOTION_STILL && view->anchor_ns == NO_TIME)
            view->cursor_ns = time_at(&view->layout, input.x);
        window_zoom(view, action->model, input.key == KEY_CODE_WHEEL_UP);
    } else {
        move_selection(view, input.key == KEY_CODE_WHEEL_UP ? -1 : 1);
    }
}
