#include "views/screens/wakers/screen.h"

#include "decode/support/text.h"
#include "views/model/gauges/stretches.h"
#include "views/model/warnings.h"
#include "views/screens/frame/lanes.h"
#include "views/screens/frame/notice.h"
#include "views/screens/frame/selection.h"
#include "views/screens/panels/headline.h"
#include "views/screens/panels/lengths.h"
#include "views/screens/panels/wakers.h"
#include "views/screens/wakers/interrupts.h"
#include "views/screens/wakers/routines.h"
#include "views/text/wake_words.h"
#include "views/widgets/glyph.h"

#include <math.h>

enum { RATE_WIDTH = 7, SHARE_WIDTH = 7, LENGTH_WIDTH = 9, TABLE_LINES = 11, WIDE_SCREEN = 150 };

struct wakers_screen_state {
    bool hides_lanes;
    char missing[TEXT_LIMIT_BYTES]; /* what the capture lacks */
    struct lanes_columns columns;
    struct wakers_panel wakers;
    struct interrupts_panel interrupts;
    struct lengths_panel lengths;
    struct routines_line routines;
};

/* Each two eighths of a cell's height are a power of ten, so that a trickle and a storm both show.
 */
static struct cell glyph_of_load(double share)
{
    if (!(share > 0))
        return (struct cell){U'·', GREY};
    double height = CLAMP((log10(share) + 4) / 4, 0.125, 1);
    return (struct cell){pen_column_glyph(height, 0, 1), share >= 0.1    ? RED
                                                         : share >= 0.01 ? YELLOW
                                                                         : CYAN};
}

/* A row of several CPUs shows the one that is most loaded. */
static struct cell glyph_at(const struct frame *frame, const void *context,
                            const struct selection *selection, int column)
{
    (void)context;
    double load = 0, covered = 0;
    bool is_lost = false;
    size_t count = selection_cpu_count(frame, selection);
    for (size_t i = 0; i < count; i++) {
        unsigned cpu = selection_cpu(frame, selection, i);
        const struct time_cell *cell = &timeline_row(frame->timeline, cpu)[column];
        if (timeline_gauge(frame->timeline, cpu, GAUGE_SILENCE)[column].integral > 0)
            return (struct cell){'!', RED | BOLD | REVERSE};
        load = MAX(load, timeline_gauge(frame->timeline, cpu, GAUGE_INTERRUPTS)[column].integral /
                             GAUGE_WHOLE);
        is_lost |= cell->shares[ACTIVITY_UNKNOWN] > 0 && frame->basis != BASIS_NONE;
        if (cell->holds_suspension || (count == 1 && cell->shares[ACTIVITY_OFFLINE] > 0.5f))
            return glyph_of_offline(cell);
        for (size_t activity = 0; activity < ACTIVITY_COUNT; activity++)
            covered += cell->shares[activity];
    }
    if (is_lost)
        return glyph_of_activity(ACTIVITY_UNKNOWN, 0);
    return covered > 0 && !interrupts_unavailable(frame->model) ? glyph_of_load(load)
                                                                : (struct cell){' ', PLAIN};
}

static void draw_key(const struct frame *frame, const void *context, struct pen *pen)
{
    static const char *const names[] = {"none", "0.01%", "0.1%", "1%", "10%", "100%"};
    (void)frame, (void)context;
    for (int i = 0; i < (int)COUNT_OF(names); i++) {
        struct cell glyph = glyph_of_load(i ? pow(10, i - 5) * 1.001 : 0);
        pen_glyph(pen, glyph.style, glyph.code);
        pen_print(pen, GREY, " %s  ", names[i]);
    }
    pen_glyph(pen, RED | BOLD | REVERSE, '!');
    pen_text(pen, GREY, " silent");
}

static void draw_titles(const struct frame *frame, const void *context, struct pen *pen)
{
    (void)frame, (void)context;
    pen_right(pen, RATE_WIDTH, GREY, "wake/s");
    pen_right(pen, RATE_WIDTH, GREY, "runs/s");
    pen_right(pen, SHARE_WIDTH, GREY, "time%");
    pen_right(pen, LENGTH_WIDTH, GREY, "longest");
}

static void draw_values(const struct frame *frame, const void *context,
                        const struct selection *selection, struct pen *pen)
{
    (void)context;
    struct interrupt_share runs = {0};
    size_t count = selection_cpu_count(frame, selection);
    for (size_t i = 0; i < count; i++) {
        unsigned cpu = selection_cpu(frame, selection, i);
        struct tally_range range = figures_range(frame->figures, cpu, TALLY_INTERRUPT);
        double over_s = wakers_known_s(frame->model, frame->figures, cpu);
        ARRAY_EACH (tally, &range)
            if (holds_cpu(tally_id(tally) & ID_KIND_MASK))
                interrupt_share_add(&runs, interrupt_share_of_tally(*tally, cpu, over_s));
    }
    const struct idle_figures *idle = selection->row.count ? &selection->idle : &frame->total;
    bool is_known =
        !interrupts_unavailable(frame->model) &&
        (runs.count > 0 || frame->basis == BASIS_NONE || !is_unknown(idle_percent(idle, 0)));
    double percent = is_known ? 100 * runs.time_share / (double)count : (double)NAN;
    pen_right(pen, RATE_WIDTH, PLAIN, format_rate(idle_wakes_per_s(idle)).text);
    pen_right(pen, RATE_WIDTH, PLAIN, format_rate(is_known ? runs.per_s : (double)NAN).text);
    pen_right(pen, SHARE_WIDTH, PLAIN,
              is_unknown(percent) ? "-" : format_word("%.2f", percent).text);
    pen_right(pen, LENGTH_WIDTH, PLAIN,
              format_length(runs.count ? runs.longest_ns : TIME_LIMIT_NS).text);
}

static void draw_missing(const struct frame *frame, struct panel *panel, const void *context)
{
    struct pen pen = panel_line(panel);
    (void)frame;
    pen_left(&pen, pen_room(&pen), YELLOW, context);
}

static void place_missing(struct view *view, const struct model *model,
                          struct wakers_screen_state *self, struct area *area)
{
    wakers_describe_missing_causes(model, self->missing, sizeof self->missing);
    if (!self->missing[0] && !interrupts_unavailable(model) && warnings_silence_unavailable(model))
        warnings_unseen_silence(model, self->missing);
    if (self->missing[0] && area->height >= 8)
        view_place(view, area_take_bottom(area, 1), draw_missing, self->missing);
}

static void place_tables(struct view *view, struct frame *frame, struct wakers_screen_state *self,
                         struct area area)
{
    bool has_lengths = !wakers_unavailable(frame->model), is_wide = area.width >= WIDE_SCREEN;
    int waker_lines = !has_lengths      ? 3
                      : area.height < 9 ? area.height
                                        : (area.height * 11 + 10) / 20;
    self->routines = (struct routines_line){&self->wakers, &self->interrupts};
    int height = area.height;
    routines_line_place(view, frame, &self->routines, &area);
    if (has_lengths && frame->focus == &self->interrupts.list)
        waker_lines -= height - area.height; /* the table in use keeps its room */
    wakers_panel_place(view, frame, &self->wakers, true,
                       self->lengths.has_chosen ? &self->lengths.chosen : NULL,
                       is_wide ? view_take_left(view, &area, area.width * 11 / 20)
                               : area_take_top(&area, MIN(waker_lines, area.height)));
    if (area.height < 3)
        return;
    /* Where only one fits, a chosen bar brings the histogram to the front. */
    bool has_both = has_lengths && (is_wide || area.width >= 96);
    if (has_both || !has_lengths || !self->lengths.has_chosen)
        interrupts_panel_place(
            view, frame, &self->interrupts,
            is_wide ? area_take_top(&area, has_both ? area.height / 2 : area.height)
                    : view_take_left(view, &area, has_both ? area.width * 14 / 25 : area.width));
    self->wakers.offers_symbols = interrupts_panel_lacks_symbols(&self->interrupts);
    if (has_lengths)
        lengths_place(view, frame, &self->lengths, area);
}

static const char *nothing_to_show(const struct model *model)
{
    return interrupts_unavailable(model) ? wakers_unavailable(model) : NULL;
}

static void lay_out(struct view *view, struct frame *frame, void *state, struct area area)
{
    struct wakers_screen_state *self = state;
    const char *reason = notice_of_timeline(frame, nothing_to_show(frame->model));
    lengths_hide(&self->lengths);
    if (reason) {
        notice_place(view, area, "Who wakes the processors", reason);
        return;
    }
    place_missing(view, frame->model, self, &area);
    int lane_lines = lanes_group(view, frame,
                                 area.height >= TABLE_LINES + 6
                                     ? MIN(area.height - TABLE_LINES, area.height * 3 / 5)
                                     : MIN(area.height, 6));
    int label_width = lanes_label_width(frame, area.width);
    self->columns = (struct lanes_columns){
        .meaning = "share of time in interrupts", .glyph = glyph_at, .draw_key = draw_key};
    if (area.width - label_width >= 54) {
        self->columns.width = 2 * RATE_WIDTH + SHARE_WIDTH + LENGTH_WIDTH;
        self->columns.draw_titles = draw_titles;
        self->columns.draw_values = draw_values;
    }
    lanes_query(view, frame, label_width, area.width - label_width - 1 - self->columns.width);
    headline_state(frame);
    if (frame->selection.row.count == 0)
        text_copy(frame->selection.name, sizeof frame->selection.name, "All CPUs");
    if (!self->hides_lanes)
        lanes_place(view, area_take_top(&area, lane_lines), &self->columns);
    if (area.height >= 3)
        place_tables(view, frame, self, area);
}

static void free_state(void *state)
{
    struct wakers_screen_state *self = state;
    wakers_panel_free(&self->wakers);
    interrupts_panel_free(&self->interrupts);
}

static void act_enlarge(struct action *action)
{
    ((struct wakers_screen_state *)action->state)->hides_lanes ^= true;
}

static void act_state(struct action *action)
{
    lengths_turn_state(action, &((struct wakers_screen_state *)action->state)->lengths);
}

static void act_bar(struct action *action)
{
    lengths_step(action, &((struct wakers_screen_state *)action->state)->lengths);
}

static bool click_bar(struct action *action, struct input input)
{
    return lengths_click(action, &((struct wakers_screen_state *)action->state)->lengths, input);
}

static bool drop_bar(struct action *action)
{
    return lengths_drop_bar(&((struct wakers_screen_state *)action->state)->lengths);
}

static bool accept_lengths(struct action *action, struct subject subject)
{
    struct wakers_screen_state *self = action->state;
    if (subject.kind != SUBJECT_LENGTHS)
        return false;
    self->lengths.chosen = subject.lengths;
    self->lengths.has_chosen = true;
    return true;
}

/* clang-format off */
static const struct binding bindings[] = {
    LENGTHS_BINDINGS("Wakers", act_state, act_bar),
    {NULL, "x", "Give the tables the whole screen, or bring the lanes back.",
     {0}, {'x'}, act_enlarge},
    {0},
};
/* clang-format on */

static const struct term terms[] = {
    {"Causes", "timer",
     "A timer expired. It is charged to the thread that it woke, with the mean time between that "
     "thread's timers, or else to its routine."},
    {NULL, "thread", "\"wakes a thread\": this thread made another ready, on a sleeping CPU."},
    {NULL, "interrupt", "A device's interrupt or DPC, charged to its driver or its line."},
    {NULL, "IPI", "Another CPU's call, charged to the thread that sent it."},
    {NULL, "clock tick", "The periodic clock, with no timer due."},
    {NULL, "unknown",
     "Nothing that was logged explains it. The thread that ran next is named if it is known, but "
     "may not be to blame."},
    {"Interrupts", "runs/s",
     "Interrupts, DPCs and IPIs, a second. One within another counts in both."},
    {NULL, "longest",
     "The longest single run, and its CPU. Red from 1 ms for a DPC, ISR or IPI, and from 20 ms for "
     "Linux's interrupts."},
    {NULL, "routine",
     "A driver's function. The last line names those of the selected row, with their source lines. "
     "Windows's need symbols: start waketop with --symbols FOLDER or URL."},
    {NULL, "silent", "The CPU was sent an IPI and logged nothing for a second, while others ran."},
    {NULL, "all", "On this screen, the CPUs added up. A lane of several shows the most loaded."},
    {0},
};

const struct screen wakers_screen = {
    .name = "Wakers",
    .state_bytes = sizeof(struct wakers_screen_state),
    .lay_out = lay_out,
    .keys = "↑↓ CPU|b bar|x enlarge|←→ time|+- zoom",
    .free = free_state,
    .stands_alone = true,
    .has_gauges = true,
    .unavailable = nothing_to_show,
    .starts_on_all = true,
    .list_keys = "x enlarge",
    .bindings = bindings,
    .terms = terms,
    .intercept = click_bar,
    .go_back = drop_bar,
    .accept = accept_lengths,
};
