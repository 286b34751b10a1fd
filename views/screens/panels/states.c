/* The panels that sum up idle periods. */
#include "views/screens/frame/screen.h"

#include "views/text/limit_words.h"
#include "views/widgets/glyph.h"
#include "views/widgets/histogram.h"

#include <inttypes.h>

static unsigned state_count_of(const struct selection *selection)
{
    return selection->processor ? selection->processor->state_count : 0;
}

/* The activity that `c` has picked, or ANY_ACTIVITY. */
static unsigned filtered_activity(const struct frame *frame, const struct selection *selection)
{
    unsigned filter = frame->view->state_filter;
    return filter > 0 && filter <= state_count_of(selection) ? ACTIVITY_STATE + filter - 1
                                                             : ANY_ACTIVITY;
}

static struct word filter_name(const struct selection *selection, unsigned activity)
{
    return activity == ANY_ACTIVITY
               ? format_word("idle")
               : format_word("%s", machine_activity_name(selection->processor, activity));
}

void draw_lengths(struct frame *frame, struct panel *panel, const struct selection *selection)
{
    unsigned activity = filtered_activity(frame, selection);
    struct histogram histogram = {0};
    panel_title(panel, "%s: %s lengths", selection->name, filter_name(selection, activity).text);
    if (frame->basis == BASIS_COUNTERS) {
        panel_wrap(panel, 0, GREY, "Not known: counters give totals, not single periods.");
        return;
    }
    struct view *view = frame->view;
    bool adds_cpus_up = screens[view->tab]->starts_on_all;
    size_t count =
        adds_cpus_up ? selection_cpu_count(frame, selection) : selection_lane_count(selection);
    for (size_t i = 0; i < count; i++)
        idle_histogram_add(&histogram, frame->model, frame->figures,
                           (adds_cpus_up ? selection_cpu : selection_lane)(frame, selection, i),
                           activity);
    view->layout.bars =
        histogram_draw(panel, &histogram, &frame->model->buckets, selection->processor,
                       view->has_chosen_lengths ? &view->lengths : NULL);
}

enum { NAME_WIDTH = 9, STATE_COLUMN_COUNT = 6 };

static void draw_state_row(struct pen *pen, unsigned style,
                           const struct word values[STATE_COLUMN_COUNT])
{
    static const int widths[STATE_COLUMN_COUNT] = {6, 7, 9, 10, 9, 9};
    for (size_t i = 0; i < STATE_COLUMN_COUNT && widths[i] <= pen_room(pen); i++)
        pen_right(pen, widths[i], style, values[i].text);
}

static double state_wakes_per_s(const struct selection *selection, unsigned activity)
{
    const struct idle_figures *idle = &selection->idle;
    double all = idle_wakes_per_s(idle);
    return all * (double)idle->periods[activity] / (double)MAX(idle->all_periods, 1);
}

static void draw_limits(struct frame *frame, struct panel *panel, const struct selection *selection)
{
    struct cpu_filter cpus = selection_cpus(frame, selection);
    char text[TEXT_LIMIT_BYTES] = "";
    if (limit_words_disabled(frame->model, frame->figures, cpus, text, sizeof text))
        panel_wrap(panel, 0, YELLOW, text);
    text[0] = '\0';
    if (limit_words_latency_limit(frame->model, frame->figures, cpus, text, sizeof text))
        panel_wrap(panel, 0, YELLOW, text);
}

/* The one that held on each of the CPUs for most of the time, if there is one. */
static struct latency_limit common_limit(const struct frame *frame,
                                         const struct selection *selection)
{
    struct latency_limit common = {0};
    for (size_t i = 0; i < selection_cpu_count(frame, selection); i++) {
        struct latency_limit own = idle_latency_limit_of(
            frame->figures, selection_cpu(frame, selection, i), TIME_LIMIT_NS);
        if (own.held_ns <= span_length_ns(frame->figures->span) / 2 ||
            (i > 0 && own.limit_ns != common.limit_ns))
            return (struct latency_limit){0};
        common = own;
    }
    return common;
}

void draw_states(struct frame *frame, struct panel *panel, const struct selection *selection)
{
    static const struct word titles[STATE_COLUMN_COUNT] = {{"%"},        {"wake/s"},  {"mean"},
                                                           {"pays off"}, {"latency"}, {"power"}};
    const struct idle_figures *idle = &selection->idle;
    unsigned count = state_count_of(selection);
    struct latency_limit limit = common_limit(frame, selection);
    /* The words below the table are the first to go when lines are short. */
    if (limit.held_ns > 0)
        panel_title(panel, "%s: states, %s limit", selection->name, limit_words_limit(limit).text);
    else
        panel_title(panel, "%s: states", selection->name);
    struct pen pen = panel_line(panel);
    pen_left(&pen, NAME_WIDTH, GREY, "state");
    draw_state_row(&pen, GREY, titles);

    /* When lines are short, the states that were not used give way. */
    bool lists_unused = (int)count + 1 <= panel_lines_left(panel);
    for (unsigned activity = 0; activity < ACTIVITY_STATE + count; activity++) {
        if (activity == ACTIVITY_OFFLINE ||
            (idle->time_ns[activity] == 0 && activity != ACTIVITY_BUSY &&
             !limit_words_is_barred(idle, activity) &&
             (activity < ACTIVITY_STATE || !lists_unused)))
            continue;
        struct word values[STATE_COLUMN_COUNT] = {limit_words_share(idle, activity)};
        if (is_idle(activity)) {
            values[1] = format_rate(state_wakes_per_s(selection, activity));
            values[2] = format_length(idle_mean_period_ns(idle, activity));
        }
        if (activity >= ACTIVITY_STATE) {
            const struct idle_state *state =
                &selection->processor->states[activity - ACTIVITY_STATE];
            values[3] = format_length(state->break_even_ns);
            values[4] = format_length(state->latency_ns);
            values[5] =
                state->power_mw ? format_word("%" PRIu32 " mW", state->power_mw) : format_word("-");
        }
        struct cell glyph = glyph_of_activity(activity, glyph_state_count(selection->processor));
        unsigned style = activity == filtered_activity(frame, selection) ? CYAN | BOLD
                         : limit_words_is_barred(idle, activity)         ? YELLOW
                                                                         : PLAIN;
        pen = panel_line(panel);
        pen_glyph(&pen, glyph.style, glyph.code);
        pen.x++;
        pen_left(&pen, NAME_WIDTH - 2, style,
                 idle_share_name(frame->model, selection->processor, activity));
        draw_state_row(&pen, style, values);
    }
    if (selection->lane != CPU_PLATFORM)
        draw_limits(frame, panel, selection);
    if (panel_lines_left(panel) >= 3 && frame->basis != BASIS_COUNTERS && idle->all_periods > 0) {
        panel_line(panel);
        panel_item(panel, "periods", "%" PRIu64, idle->all_periods);
        panel_item(panel, "longest", "%s", format_length(idle->longest_ns).text);
    }
}

struct outlier {
    double restlessness;
    unsigned cpu;
};

static int worst_first(const void *one, const void *other)
{
    const struct outlier *a = one, *b = other;
    return a->restlessness != b->restlessness ? ORDER(b->restlessness, a->restlessness)
                                              : ORDER(a->cpu, b->cpu);
}

void draw_outliers(struct frame *frame, struct panel *panel, const struct selection *selection)
{
    const struct rows *rows = &frame->view->rows;
    ARRAY(struct outlier) outliers = {0};
    ARRAY_EACH (row, &rows->rows) {
        for (size_t i = row->first; i < row->first + row->count; i++) {
            unsigned cpu = (unsigned)rows->order.items[i]->cpu;
            struct idle_figures idle = idle_figures_of(frame->model, frame->figures, cpu);
            *ARRAY_PUSH(&outliers) =
                (struct outlier){restlessness(&idle, rows->order.items[i]->state_count), cpu};
        }
    }
    ARRAY_SORT(&outliers, worst_first);
    unsigned deepest = ACTIVITY_STATE + state_count_of(selection) - 1;
    panel_title(panel, "Lightest sleepers");
    struct pen pen = panel_line(panel);
    pen_right(&pen, 4, GREY, "CPU");
    draw_state_row(&pen, GREY,
                   (struct word[STATE_COLUMN_COUNT]){
                       {"busy%"},
                       {"wake/s"},
                       {"mean"},
                       format_word("%s%%", machine_activity_name(selection->processor, deepest))});
    for (size_t i = 0; i < outliers.count && panel_lines_left(panel) > 0; i++) {
        struct idle_figures idle =
            idle_figures_of(frame->model, frame->figures, outliers.items[i].cpu);
        pen = panel_line(panel);
        pen_print(&pen, PLAIN, "%4u", outliers.items[i].cpu);
        draw_state_row(&pen, PLAIN,
                       (struct word[STATE_COLUMN_COUNT]){
                           format_percent(idle_percent(&idle, idle.time_ns[ACTIVITY_BUSY])),
                           format_rate(idle_wakes_per_s(&idle)),
                           format_length(idle_mean_period_ns(&idle, ANY_ACTIVITY)),
                           limit_words_share(&idle, deepest)});
    }
    ARRAY_FREE(&outliers);
}

static bool sum_accounts(const struct frame *frame, const struct selection *selection,
                         unsigned activity, struct account *account)
{
    bool found = false;
    for (size_t i = 0; i < selection_lane_count(selection); i++)
        for (unsigned state = 0; state < state_count_of(selection); state++)
            if (activity == ANY_ACTIVITY || activity == ACTIVITY_STATE + state)
                found |= idle_account_add(account, frame->model,
                                          selection_lane(frame, selection, i), state);
    return found;
}

bool has_since_boot(const struct frame *frame, const struct selection *selection)
{
    return sum_accounts(frame, selection, ANY_ACTIVITY, &(struct account){0});
}

void draw_since_boot(struct frame *frame, struct panel *panel, const struct selection *selection)
{
    unsigned activity = filtered_activity(frame, selection);
    struct account account = {0};
    struct buckets limits;
    sum_accounts(frame, selection, activity, &account);
    panel_title(panel, "%s: %s since boot, by the kernel", selection->name,
                filter_name(selection, activity).text);
    struct pen pen = panel_line(panel);
    pen_print(&pen, PLAIN, "%" PRIu64 " in %s; %" PRIu64 " failed, %" PRIu64 " off scale",
              account.transitions, format_length(account.total_ns).text, account.failed,
              account.beyond);
    bool has_limits = idle_account_limits(frame->model, selection->lane, &limits);
    histogram_draw(panel, &account.histogram, has_limits ? &limits : NULL, selection->processor,
                   NULL);
}
