#include "views/screens/overview/screen.h"

#include "decode/support/text.h"
#include "views/model/hwp/hwp.h"
#include "views/screens/frame/lanes.h"
#include "views/screens/frame/notice.h"
#include "views/screens/frame/selection.h"
#include "views/screens/heap/summary.h"
#include "views/screens/overview/outliers.h"
#include "views/screens/overview/power_panel.h"
#include "views/screens/overview/runners.h"
#include "views/screens/panels/charts.h"
#include "views/screens/panels/headline.h"
#include "views/screens/panels/lengths.h"
#include "views/screens/panels/states.h"
#include "views/screens/panels/wakers.h"
#include "views/text/hwp_words.h"
#include "views/text/limit_words.h"

enum {
    SHARE_WIDTH = 6,
    RATE_WIDTH = 7,
    MEAN_WIDTH = 9,
    RANGE_WIDTH = 9,
    EPP_WIDTH = 5,
    SHORTEST_TIMELINE = 24,
    PANEL_LINES = 8,
    FULL_PANEL_LINES = 18,
    SHORTEST_CHART = 4,
    SHORTEST_PANELS = 6,
    ROOMY_WIDTH = 100,
};

/* A CPU that is busy or unknown for this much of the time has few idle periods to draw. */
#define HARDLY_IDLE_PERCENT 90.0

/* Which figures stand to the right of the timelines. */
struct choice {
    bool shows[ACTIVITY_COUNT];
    bool shows_rest, shows_rate, shows_mean, shows_worst, shows_request;
    const struct last_values *last_values; /* with `shows_request` */
};

struct overview {
    struct choice choice;
    struct lanes_columns columns;
    struct lengths_panel lengths;
    struct wakers_panel wakers;
    struct runners_panel runners;
    struct states_panel states;
    struct outliers outliers;
    struct power_panel power;
    struct heap_summary growth;
};

static const char *column_name(const struct frame *frame, unsigned activity)
{
    return activity == ACTIVITY_UNKNOWN
               ? "?"
               : idle_share_name(frame->model, machine_cpu(frame->machine, CPU_ALL), activity);
}

static int column_width(const struct frame *frame, unsigned activity)
{
    return CLAMP(pen_text_width(column_name(frame, activity)) + 2, SHARE_WIDTH, 10);
}

static int choice_width(const struct frame *frame, const struct choice *choice)
{
    int width = (choice->shows_rest + choice->shows_worst) * SHARE_WIDTH +
                choice->shows_rate * RATE_WIDTH + choice->shows_mean * MEAN_WIDTH +
                choice->shows_request * (RANGE_WIDTH + EPP_WIDTH);
    for (unsigned activity = 0; activity < ACTIVITY_COUNT; activity++)
        width += choice->shows[activity] ? column_width(frame, activity) : 0;
    return width;
}

/* Merges the least used idle state into "rest". False when only one is left. */
static bool drop_state(struct choice *choice, const struct idle_figures *total)
{
    unsigned least = 0, count = 0;
    for (unsigned activity = ACTIVITY_IDLE; activity < ACTIVITY_COUNT; activity++) {
        if (!choice->shows[activity])
            continue;
        count++;
        least = !least || total->time_ns[activity] < total->time_ns[least] ? activity : least;
    }
    if (count <= 1)
        return false;
    choice->shows[least] = false;
    choice->shows_rest = true;
    return true;
}

/* The columns are chosen by the whole history, so that they do not come and go with the cursor. */
static struct choice choose_columns(const struct frame *frame, int room)
{
    const struct figures *whole = model_outline(frame->model);
    struct idle_figures total = {0};
    ARRAY_EACH (processor, &frame->machine->cpus) {
        struct idle_figures idle = idle_figures_of(frame->model, whole, (unsigned)processor->cpu);
        idle_figures_add(&total, &idle);
    }
    struct choice choice = {.shows_rate = true,
                            .shows_mean = true,
                            .shows_worst = frame->view->rows.grouping != GROUPING_CPU};
    choice.shows[ACTIVITY_BUSY] = true;
    choice.shows[ACTIVITY_UNKNOWN] = total.time_ns[ACTIVITY_UNKNOWN] > 0;
    choice.shows[ACTIVITY_IDLE] =
        total.time_ns[ACTIVITY_IDLE] > 0 || frame->machine->state_count == 0;
    for (unsigned state = 0; state < frame->machine->state_count; state++)
        choice.shows[ACTIVITY_STATE + state] = true;

    choice.shows_request = hwp_has_requests(frame->model) &&
                           choice_width(frame, &choice) + RANGE_WIDTH + EPP_WIDTH <= room;
    choice.shows_mean = choice_width(frame, &choice) <= room;
    while (choice_width(frame, &choice) > room && drop_state(&choice, &total))
        continue;
    if (choice_width(frame, &choice) > room)
        choice = (struct choice){.shows = {[ACTIVITY_BUSY] = room >= 0},
                                 .shows_rate = room >= SHARE_WIDTH};
    return choice;
}

static void draw_titles(const struct frame *frame, const void *context, struct pen *pen)
{
    const struct choice *choice = context;
    for (unsigned activity = 0; activity < ACTIVITY_COUNT; activity++) {
        if (!choice->shows[activity])
            continue;
        pen->x++;
        pen_right(pen, column_width(frame, activity) - 2, GREY, column_name(frame, activity));
        pen_glyph(pen, GREY, '%');
    }
    pen_right(pen, choice->shows_rest * SHARE_WIDTH, GREY, "rest%");
    pen_right(pen, choice->shows_rate * RATE_WIDTH, GREY, "wake/s");
    pen_right(pen, choice->shows_mean * MEAN_WIDTH, GREY, "mean");
    pen_right(pen, choice->shows_request * RANGE_WIDTH, GREY, "min-max");
    pen_right(pen, choice->shows_request * EPP_WIDTH, GREY, "EPP");
    pen_right(pen, choice->shows_worst * SHARE_WIDTH, GREY, "worst");
}

static void draw_share(struct pen *pen, int width, double percent)
{
    pen_right(pen, width, percent >= 0.05 ? PLAIN : GREY, format_percent(percent).text);
}

static void draw_values(const struct frame *frame, const void *context,
                        const struct selection *selection, struct pen *pen)
{
    const struct choice *choice = context;
    const struct idle_figures *idle = &selection->idle;
    int64_t rest_ns = 0;
    if (selection->lane == CPU_PLATFORM) { /* its states are not the columns' */
        struct word text = format_word(" idle %s%%, %s wake/s",
                                       format_percent(idle_percent(idle, idle->idle_ns)).text,
                                       format_rate(idle_wakes_per_s(idle)).text);
        pen_right(pen, pen_room(pen), PLAIN, text.text);
        return;
    }
    for (unsigned activity = 0; activity < ACTIVITY_COUNT; activity++) {
        if (choice->shows[activity] && limit_words_is_barred(idle, activity))
            pen_right(pen, column_width(frame, activity), YELLOW,
                      limit_words_share(idle, activity).text);
        else if (choice->shows[activity])
            draw_share(pen, column_width(frame, activity), idle_activity_percent(idle, activity));
        else if (is_idle(activity))
            rest_ns += idle->time_ns[activity];
    }
    draw_share(pen, choice->shows_rest * SHARE_WIDTH, idle_percent(idle, rest_ns));
    pen_right(pen, choice->shows_rate * RATE_WIDTH, PLAIN,
              format_rate(selection_wakes_per_s(frame, selection)).text);
    pen_right(pen, choice->shows_mean * MEAN_WIDTH, PLAIN,
              format_length(idle_mean_period_ns(idle, ANY_ACTIVITY)).text);
    if (choice->shows_request && selection->row.count > 0) {
        struct hwp_request_view request =
            hwp_figures_of(frame->model, frame->figures, choice->last_values, selection->lane)
                .request;
        pen_right(pen, RANGE_WIDTH, PLAIN, hwp_words_range(&request).text);
        pen_right(pen, EPP_WIDTH, PLAIN, hwp_words_field(&request, FIELD_EPP).text);
    }
    if (selection->row.count > 0)
        pen_right(pen, choice->shows_worst * SHARE_WIDTH, PLAIN,
                  format_word("%u", selection->lane).text);
}

/* Who ran takes the place of a histogram that would be empty, or nearly so. */
static void place_first_panel(struct view *view, struct frame *frame, struct overview *self,
                              struct area area)
{
    const struct idle_figures *idle = &frame->selection.idle;
    int64_t not_idle_ns = idle->time_ns[ACTIVITY_BUSY] + idle->time_ns[ACTIVITY_UNKNOWN];
    bool has_lengths = !gives_only_shares(frame->basis) &&
                       !(idle_percent(idle, not_idle_ns) >= HARDLY_IDLE_PERCENT);
    if (has_lengths || self->lengths.has_chosen || running_unavailable(frame->model))
        lengths_place(view, frame, &self->lengths, area);
    else
        runners_place(view, frame, &self->runners, view->has_chosen_lane, area);
}

static void place_panels(struct view *view, struct frame *frame, struct overview *self,
                         struct area area)
{
    enum { SIDE_WIDTH = 62, TWO_PANELS_WIDTH = 70, THREE_PANELS_WIDTH = 170 };
    bool has_wakers = !wakers_unavailable(frame->model);
    int count = area.width >= THREE_PANELS_WIDTH ? 3 : area.width >= TWO_PANELS_WIDTH ? 2 : 1;
    int first_width = count == 1   ? area.width
                      : count == 3 ? area.width - 2 * SIDE_WIDTH
                      : has_wakers ? area.width * 9 / 20
                                   : MAX(area.width - SIDE_WIDTH, area.width * 4 / 7);
    place_first_panel(view, frame, self, view_take_left(view, &area, first_width));
    for (int i = 1; i < count; i++) {
        struct area part = view_take_left(view, &area, i + 1 == count ? area.width : SIDE_WIDTH);
        if (i == 1 && has_wakers) /* everyone's, until the user picks a row */
            wakers_panel_place(view, frame, &self->wakers, view->has_chosen_lane,
                               self->lengths.has_chosen ? &self->lengths.chosen : NULL, part);
        else if (i == 2 && !has_wakers)
            view_place(view, part, notice_draw_capture, NULL);
        else if (view->rows.grouping != GROUPING_CPU)
            outliers_place(view, frame, &self->outliers, part);
        else
            states_place(view, frame, &self->states,
                         lengths_activity(&self->lengths, &frame->selection), part);
    }
}

static void lay_out(struct view *view, struct frame *frame, void *state, struct area area)
{
    struct overview *self = state;
    struct area growth = area_take_bottom(&area, heap_summary_lines(frame, area.height));
    bool has_panels = area.height >= 2 * PANEL_LINES;
    /* Power is sure of an eighth of the lines. The panels below give up the first two of those. */
    int power_lines = has_panels ? power_panel_prepare(frame, &self->power) : 0;
    int least_power_lines = MIN(power_lines, area.height / 8);
    int lane_lines = lanes_group(view, frame,
                                 area.height - (has_panels ? PANEL_LINES - 1 : 0) -
                                     MAX(least_power_lines - 2, 0));
    int label_width = lanes_label_width(frame, area.width);
    if (power_lines > 0 && area.width >= ROOMY_WIDTH)
        label_width = MAX(label_width, POWER_PANEL_LABEL_WIDTH);
    int room = area.width - label_width - 1;
    self->choice = choose_columns(frame, room - MAX(SHORTEST_TIMELINE, room / 3));
    self->columns = (struct lanes_columns){.width = choice_width(frame, &self->choice),
                                           .draw_titles = draw_titles,
                                           .draw_values = draw_values,
                                           .context = &self->choice};
    lanes_query(view, frame, label_width, room - self->columns.width);
    ARRAY_FREE(&self->wakers.everyone.rows);
    frame->kept_wakers = &self->wakers.everyone;
    headline_state_with_caps(frame);
    if (growth.height > 0)
        heap_summary_place(view, frame, &self->growth, growth);

    if (has_panels)
        headline_place_sequel(view, frame, &area);
    lanes_place(view, area_take_top(&area, lane_lines), &self->columns);
    /* They are about programs, and so give way when the headline says that none is to blame. */
    int kept_lines = frame->headline_is_of_package ? 0 : SHORTEST_PANELS;
    power_panel_place(view, frame, &self->power, &area,
                      CLAMP(area.height - kept_lines, least_power_lines, power_lines));
    if (self->choice.shows_request)
        self->choice.last_values = model_last_values(frame->model, frame->figures->span);
    int chart_lines = MAX(area.height - FULL_PANEL_LINES, area.height >= 16 ? area.height / 3 : 0);
    if (chart_lines >= SHORTEST_CHART && frame->selection.idle.counts_periods)
        chart_place_wakes(view, area_take_top(&area, chart_lines));
    lengths_hide(&self->lengths);
    if (area.height >= 3)
        place_panels(view, frame, self, area);
}

static void free_state(void *state)
{
    struct overview *self = state;
    wakers_panel_free(&self->wakers);
    runners_free(&self->runners);
    list_free(&self->states.list);
    outliers_free(&self->outliers);
    power_panel_free(&self->power);
}

static void act_state(struct action *action)
{
    lengths_turn_state(action, &((struct overview *)action->state)->lengths);
}

static void act_bar(struct action *action)
{
    lengths_step(action, &((struct overview *)action->state)->lengths);
}

static bool click_bar(struct action *action, struct input input)
{
    return lengths_click(action, &((struct overview *)action->state)->lengths, input);
}

static bool drop_bar(struct action *action)
{
    return lengths_drop_bar(&((struct overview *)action->state)->lengths);
}

static void follow_list(struct action *action, struct list *list, enum list_event event)
{
    const struct overview *self = action->state;
    if (list == &self->outliers.list && event == LIST_OPENED)
        outliers_open(action, &self->outliers);
}

static const struct binding bindings[] = {LENGTHS_BINDINGS("Overview", act_state, act_bar), {0}};

static const struct term terms[] = {
    {"Requests", "min-max",
     "The range of performance that the OS asks for; EPP is its preference. The HWP screen has "
     "more."},
    {"Power", "W",
     "Watts, as the hardware measured them. A package is the processor alone, and the battery "
     "feeds the whole machine. The Power screen has more."},
    {NULL, "pkg state",
     "The idle state that the package was really in. It can sleep only while all its CPUs and "
     "devices do."},
    {0},
};

const struct screen overview_screen = {
    .name = "Overview",
    .state_bytes = sizeof(struct overview),
    .lay_out = lay_out,
    .keys = "←→ time|+- zoom|Enter open",
    .free = free_state,
    .bindings = bindings,
    .terms = terms,
    .intercept = click_bar,
    .follow_list = follow_list,
    .go_back = drop_bar,
};
