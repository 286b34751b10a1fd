#include "views/screens/panels/states.h"

#include "decode/support/text.h"
#include "views/screens/frame/focus.h"
#include "views/screens/frame/selection.h"
#include "views/screens/panels/residency.h"
#include "views/text/limit_words.h"
#include "views/widgets/glyph.h"

#include <inttypes.h>

enum { VALUE_COUNT = 6, SHORTEST_TABLE = 4 };

static double state_wakes_per_s(const struct selection *selection, unsigned activity)
{
    const struct idle_figures *idle = &selection->idle;
    double all = idle_wakes_per_s(idle);
    return all * (double)idle->periods[activity] / (double)MAX(idle->all_periods, 1);
}

static void draw_limits(const struct frame *frame, struct panel *panel)
{
    char text[TEXT_LIMIT_BYTES] = "";
    if (limit_words_disabled(frame->model, frame->figures, frame->cpus, text, sizeof text))
        panel_wrap(panel, 0, YELLOW, text);
    text[0] = '\0';
    if (limit_words_latency_limit(frame->model, frame->figures, frame->cpus, text, sizeof text))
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

static void draw_state(const struct frame *frame, const struct states_panel *self,
                       struct list_line *line)
{
    const struct selection *selection = &frame->selection;
    const struct idle_figures *idle = &selection->idle;
    unsigned activity = self->activities[line->item];
    struct word values[VALUE_COUNT] = {limit_words_share(idle, activity)};
    if (is_idle(activity)) {
        values[1] = format_rate(state_wakes_per_s(selection, activity));
        values[2] = format_length(idle_mean_period_ns(idle, activity));
    }
    if (activity >= ACTIVITY_STATE) {
        const struct idle_state *state = &selection->processor->states[activity - ACTIVITY_STATE];
        values[3] = format_length(state->break_even_ns);
        values[4] = format_length(state->latency_ns);
        values[5] =
            state->power_mw ? format_word("%" PRIu32 " mW", state->power_mw) : format_word("-");
    }
    struct cell glyph = glyph_of_activity(activity, glyph_state_count(selection->processor));
    unsigned style = activity == self->marked                ? CYAN | BOLD
                     : limit_words_is_barred(idle, activity) ? YELLOW
                                                             : PLAIN;
    struct pen pen = list_cell_pen(line);
    pen_glyph(&pen, glyph.style, glyph.code);
    pen.x++;
    pen_left(&pen, pen_room(&pen), style,
             idle_share_name(frame->model, selection->processor, activity));
    for (size_t i = 0; i < VALUE_COUNT; i++)
        list_cell(line, style, values[i].text);
}

static void draw_states(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct states_panel *self = context;
    const struct selection *selection = &frame->selection;
    const struct idle_figures *idle = &selection->idle;
    struct latency_limit limit = common_limit(frame, selection);
    char title[128] = "";
    text_append(title, sizeof title, "%s: %sstates", selection->name,
                residency_missing(frame->model) ? "" : "requested ");
    /* The words below the table are the first to go when lines are short. */
    if (limit.held_ns > 0)
        text_append(title, sizeof title, ", %s limit", limit_words_limit(limit).text);
    LIST_EACH_LINE (line, &self->list, panel->grid)
        draw_state(frame, self, &line);
    list_draw(&self->list, panel, title, "");
    if (selection->lane != CPU_PLATFORM)
        draw_limits(frame, panel);
    if (panel_lines_left(panel) >= 3 && !gives_only_shares(frame->basis) && idle->all_periods > 0) {
        panel_line(panel);
        panel_item(panel, "periods", "%" PRIu64, idle->all_periods);
        panel_item(panel, "longest", "%s", format_length(idle->longest_ns).text);
    }
    const char *missing = residency_missing(frame->model);
    if (missing && selection->lane != CPU_PLATFORM && panel_lines_left(panel) > 0)
        panel_wrap(panel, 0, GREY, missing);
}

static void draw_measured(const struct frame *frame, struct panel *panel, const void *context)
{
    (void)context;
    residency_draw_measured(frame, panel);
}

void states_place(struct view *view, const struct frame *frame, struct states_panel *self,
                  unsigned marked, struct area area)
{
    const struct idle_figures *idle = &frame->selection.idle;
    unsigned state_count = selection_state_count(&frame->selection);
    size_t count = 0;
    int measured_lines = self->omits_measured ? 0 : residency_measured_lines(frame);
    if (area.height - measured_lines >= SHORTEST_TABLE)
        view_place(view, area_take_bottom(&area, measured_lines), draw_measured, NULL);
    /* When lines are short, the states that were not used give way. */
    bool lists_unused = (int)state_count + 3 <= area.height;
    for (unsigned activity = 0; activity < ACTIVITY_STATE + state_count; activity++)
        if (activity != ACTIVITY_OFFLINE &&
            (idle->time_ns[activity] != 0 || activity == ACTIVITY_BUSY ||
             limit_words_is_barred(idle, activity) || (activity >= ACTIVITY_STATE && lists_unused)))
            self->activities[count++] = activity;
    const struct list_column columns[1 + VALUE_COUNT] = {
        {"state", 9, .kind = LIST_LEFT},
        {"%", .width = 6},
        {selection_is_joint(&frame->selection) ? "joint/s" : "wake/s", .width = 7},
        {"mean", .width = 9},
        {"pays off", .width = 10},
        {"latency", .width = 9},
        {"power", .width = 9},
    };
    self->marked = marked;
    list_fill(&self->list, &(struct list_items){.count = count});
    list_place(&self->list, area, 0, columns, COUNT_OF(columns));
    focus_offer(view, frame, &self->list);
    view_place(view, area, draw_states, self);
}
