/* The Wakers screen: interrupt activity per CPU, the ranked causes, and time per driver. */
#include "views/screens/frame/screen.h"
#include "decode/support/text.h"
#include "views/text/wake_words.h"

#include "views/model/warnings.h"
#include "views/screens/frame/keys.h"
#include "views/widgets/glyph.h"
#include <math.h>

enum { RATE_WIDTH = 7, SHARE_WIDTH = 7, LENGTH_WIDTH = 9, TABLE_LINES = 11, WIDE_SCREEN = 150 };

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
static struct cell glyph_at(const struct frame *frame, void *context,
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

static void draw_key(const struct frame *frame, void *context, struct pen *pen)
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

static void draw_titles(const struct frame *frame, void *context, struct pen *pen)
{
    (void)frame, (void)context;
    pen_right(pen, RATE_WIDTH, GREY, "wake/s");
    pen_right(pen, RATE_WIDTH, GREY, "runs/s");
    pen_right(pen, SHARE_WIDTH, GREY, "time%");
    pen_right(pen, LENGTH_WIDTH, GREY, "longest");
}

static void draw_values(const struct frame *frame, void *context, const struct selection *selection,
                        struct pen *pen)
{
    (void)context;
    struct interrupt_share runs = {0};
    size_t count = selection_cpu_count(frame, selection);
    for (size_t i = 0; i < count; i++) {
        unsigned cpu = selection_cpu(frame, selection, i);
        struct tally_range range = figures_range(frame->figures, cpu, TALLY_INTERRUPT);
        double over_s = known_s(frame->model, frame->figures, cpu);
        ARRAY_EACH (tally, &range)
            if (holds_cpu(tally_id(tally) & ID_KIND_MASK))
                share_add(&runs, share_of_tally(*tally, cpu, over_s));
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

static void draw_missing_causes(struct frame *frame, struct area *area)
{
    char missing[TEXT_LIMIT_BYTES];
    wakers_describe_missing_causes(frame->model, missing, sizeof missing);
    if (!missing[0] && !interrupts_unavailable(frame->model) && silence_unavailable(frame->model))
        describe_unseen_silence(frame->model, missing);
    if (!missing[0] || area->height < 8)
        return;
    struct pen pen = {frame->grid, area->x + 1, area->y + --area->height,
                      area->x + area->width - 1};
    pen_left(&pen, pen_room(&pen), YELLOW, missing);
}

static void draw_tables(struct frame *frame, struct area area, const struct selection *selection)
{
    bool has_lengths = !wakers_unavailable(frame->model), is_wide = area.width >= WIDE_SCREEN;
    struct panel panel = is_wide ? take_left(frame, &area, area.width * 11 / 20)
                                 : take_top(frame, &area,
                                            !has_lengths      ? 3
                                            : area.height < 9 ? area.height
                                                              : (area.height * 11 + 10) / 20);
    draw_wakers(frame, &panel, selection);
    if (area.height < 3)
        return;
    /* Where only one fits, a chosen bar brings the histogram to the front. */
    bool has_both = has_lengths && (is_wide || area.width >= 96);
    if (has_both || !has_lengths || !frame->view->has_chosen_lengths) {
        panel = is_wide ? take_top(frame, &area, has_both ? area.height / 2 : area.height)
                        : take_left(frame, &area, has_both ? area.width * 14 / 25 : area.width);
        draw_interrupts(frame, &panel, selection);
    }
    if (has_lengths) {
        /* Without room it is drawn off screen, so that b still has bars to pick from. */
        panel = area.width > 0 ? take_top(frame, &area, area.height)
                               : (struct panel){frame->grid,
                                                {0, -area.height, frame->grid->width, area.height},
                                                0};
        draw_lengths(frame, &panel, selection);
    }
}

static const char *nothing_to_show(const struct model *model)
{
    return interrupts_unavailable(model) ? wakers_unavailable(model) : NULL;
}

static void draw_screen(struct frame *frame, struct area area)
{
    const char *reason = timeline_unavailable(frame, nothing_to_show(frame->model));
    if (reason) {
        draw_nothing(frame, area, "Who wakes the processors", reason);
        return;
    }
    draw_missing_causes(frame, &area);
    int lane_lines = lanes_group(frame, area.height >= TABLE_LINES + 6
                                            ? MIN(area.height - TABLE_LINES, area.height * 3 / 5)
                                            : MIN(area.height, 6));
    int label_width = lanes_label_width(frame, area.width);
    struct columns columns = {
        .meaning = "share of time in interrupts", .glyph = glyph_at, .draw_key = draw_key};
    if (area.width - label_width >= 54) {
        columns.width = 2 * RATE_WIDTH + SHARE_WIDTH + LENGTH_WIDTH;
        columns.draw_titles = draw_titles;
        columns.draw_values = draw_values;
    }
    frame_query(frame, label_width, area.width - label_width - 1 - columns.width);
    state_headline(frame);

    struct selection selection = selection_current(frame);
    if (selection.row.count == 0)
        text_copy(selection.name, sizeof selection.name, "All CPUs");
    if (frame->view->tables_fill_screen) {
        frame->view->layout.first_row_y = frame->view->layout.all_y = frame->grid->height;
    } else {
        struct panel panel = take_top(frame, &area, lane_lines);
        draw_lanes(frame, &panel, &columns);
    }
    if (area.height >= 3)
        draw_tables(frame, area, &selection);
}

static void act_enlarge(struct action *action)
{
    action->view->tables_fill_screen = !action->view->tables_fill_screen;
}

static const struct binding bindings[] = {
    {"Wakers",
     "x",
     "Give the tables the whole screen, or bring the lanes back.",
     {0},
     {'x'},
     act_enlarge},
    {0},
};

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
    {NULL, "silent", "The CPU was sent an IPI and logged nothing for a second, while others ran."},
    {NULL, "all", "On this screen, the CPUs added up. A lane of several shows the most loaded."},
    {0},
};

const struct screen wakers_screen = {
    .name = "Wakers",
    .draw = draw_screen,
    .keys = "↑↓ CPU|b bar|x enlarge|←→ time|+- zoom",
    .stands_alone = true,
    .has_gauges = true,
    .unavailable = nothing_to_show,
    .starts_on_all = true,
    .bindings = bindings,
    .terms = terms,
};
