/* The tables of wakers and of interrupts. What has no line of its own is in an "others" row. */
#include "decode/support/text.h"
#include "views/screens/frame/screen.h"
#include "views/text/wake_words.h"

#include <inttypes.h>

enum { RATE_WIDTH = 7, SHARE_WIDTH = 6, LENGTH_WIDTH = 9, CPU_WIDTH = 8, PID_WIDTH = 8 };

static const char *whose(const struct selection *selection)
{
    return selection->row.count ? selection->name : "All CPUs";
}

struct waker_widths {
    int source, means, pid, cpus, bar;
};

static struct waker_widths waker_widths(int room)
{
    enum { WIDEST_SOURCE = 36, WIDEST_MEANS = 26 };
    struct waker_widths widths = {.pid = room >= 76 ? PID_WIDTH : 0,
                                  .cpus = room >= 58 ? CPU_WIDTH : 0};
    room -= RATE_WIDTH + SHARE_WIDTH + widths.pid + widths.cpus;
    widths.means = room >= 26 ? CLAMP(room * 2 / 5, 14, WIDEST_MEANS) : 0;
    widths.source = CLAMP(room - widths.means, 0, WIDEST_SOURCE);
    widths.bar = room - widths.source - widths.means - 1;
    return widths;
}

static void draw_waker(struct pen pen, struct waker_widths widths, const struct waker_row *row,
                       uint64_t total)
{
    bool is_aside = row->is_self || row->is_others || row->cause == CAUSE_UNKNOWN;
    unsigned style = is_aside ? GREY : PLAIN;
    double share = (double)row->count / (double)total;
    pen_left(&pen, widths.source - 1, is_aside || share < 0.4 ? style : BOLD,
             wake_words_source(row).text);
    pen.x++;
    pen_left(&pen, widths.means, style, wake_words_means(row).text);
    pen_right(&pen, widths.pid, GREY, row->pid ? format_word("%" PRIu32, row->pid).text : "");
    pen_right(&pen, RATE_WIDTH, style, format_rate(row->per_s).text);
    pen_right(&pen, SHARE_WIDTH, style, format_percent(100 * share).text);
    pen_right(&pen, widths.cpus, GREY, row->cpus.count ? wake_words_spread(row->cpus).text : "");
    pen.x++;
    if (widths.bar >= 4 && total > 0)
        pen_bar(&pen, widths.bar, is_aside ? GREY : CYAN, share);
}

/* The last lines are for the others, and where there is room waketop itself and the unknown. */
static void draw_waker_rows(struct panel *panel, const struct wakers *wakers,
                            struct waker_widths widths)
{
    struct waker_row others = {.is_others = true, .timer_period_ns = TIME_LIMIT_NS};
    struct waker_row self = others, unknown = others;
    int lines = panel_lines_left(panel), named = 0;
    self.is_others = unknown.is_others = false;
    self.is_self = true;
    ARRAY_EACH (row, &wakers->rows) {
        if (row->is_self && lines >= 6)
            waker_row_add(&self, row);
        else if (is_the_unknown(row) && lines >= 4)
            unknown = *row;
        else
            named++;
    }
    /* Beside rows whose cause is unknown, a zero there would say the opposite. */
    bool shows_unknown = lines >= 4 && (unknown.count > 0 || !wakers_have_named_unknowns(wakers));
    int room = lines - (self.count > 0) - shows_unknown;
    room -= named > room && room > 1;
    ARRAY_EACH (row, &wakers->rows) {
        if ((row->is_self && lines >= 6) || (is_the_unknown(row) && lines >= 4))
            continue;
        if (!row->is_others && room-- > 0)
            draw_waker(panel_line(panel), widths, row, wakers->total);
        else
            waker_row_add(&others, row);
    }
    if (others.count > 0)
        draw_waker(panel_line(panel), widths, &others, wakers->total);
    if (self.count > 0)
        draw_waker(panel_line(panel), widths, &self, wakers->total);
    if (shows_unknown)
        draw_waker(panel_line(panel), widths, &unknown, wakers->total);
}

void draw_wakers(struct frame *frame, struct panel *panel, const struct selection *selection)
{
    const struct view *view = frame->view;
    const char *reason = wakers_unavailable(frame->model);
    struct cell_range lengths = view->has_chosen_lengths ? view->lengths : ALL_CELLS;
    if (view->has_chosen_lengths)
        panel_title(panel, "%s: who ends sleeps of %s", whose(selection),
                    format_bucket(&frame->model->buckets, lengths.first, lengths.last).text);
    else
        panel_title(panel, "%s: who wakes %s", whose(selection),
                    selection->row.count == 1 ? "it" : "them");
    if (reason) {
        panel_wrap(panel, 0, YELLOW, reason);
        return;
    }
    struct wakers wakers =
        wakers_of(frame->model, frame->figures, selection_cpus(frame, selection), lengths);
    if (wakers.total == 0) {
        panel_wrap(panel, 0, GREY, "No whole idle period ended in this time.");
    } else {
        struct pen pen = panel_line(panel);
        struct waker_widths widths = waker_widths(pen_room(&pen));
        pen_left(&pen, widths.source, GREY, "source");
        pen_left(&pen, widths.means, GREY, "how");
        pen_right(&pen, widths.pid, GREY, "pid");
        pen_right(&pen, RATE_WIDTH, GREY, "wake/s");
        pen_right(&pen, SHARE_WIDTH, GREY, "%");
        pen_right(&pen, widths.cpus, GREY, "CPU");
        draw_waker_rows(panel, &wakers, widths);
    }
    ARRAY_FREE(&wakers.rows);
}

enum { KIND_WIDTH = 8, ON_WIDTH = 5 };

/* The full names would take the room that a driver's name needs. */
static const char *short_kind_name(enum routine_kind kind)
{
    return kind == ROUTINE_PASSIVE_ISR    ? "passive"
           : kind == ROUTINE_THREADED_DPC ? "threaded"
                                          : routine_kind_name(kind);
}

static int module_width(const struct pen *pen)
{
    return CLAMP(pen_room(pen) - KIND_WIDTH - RATE_WIDTH - 2 * LENGTH_WIDTH - ON_WIDTH, 12, 28);
}

static void draw_interrupt(struct pen pen, const struct interrupt_row *row)
{
    unsigned style = row->is_others || !holds_cpu(row->kind) ? GREY : PLAIN;
    bool is_long = runs_too_long(row->kind, row->all.longest_ns);
    struct phrase module = wake_words_routine_source(&row->routine);
    if (row->routine.is_profiler && pen_text_width(module.text) >= module_width(&pen))
        module = (struct phrase){"profiler"};
    pen_left(&pen, module_width(&pen) - 1, style, row->is_others ? "(others)" : module.text);
    pen.x++;
    pen_left(&pen, KIND_WIDTH, GREY, row->is_others ? "" : short_kind_name(row->kind));
    pen_right(&pen, RATE_WIDTH, style, format_rate(row->all.per_s).text);
    pen_right(&pen, LENGTH_WIDTH, style, format_length(row->all.total_ns).text);
    pen_right(&pen, LENGTH_WIDTH, is_long && !row->is_others ? RED | BOLD : style,
              format_length(row->all.longest_ns).text);
    if (pen_room(&pen) >= ON_WIDTH)
        pen_right(&pen, ON_WIDTH, GREY, format_word("%u", row->all.cpu).text);
    pen.x += 2;
    if (pen_room(&pen) >= 16)
        pen_left(&pen, pen_room(&pen), GREY, row->routine.function);
}

void draw_interrupts(struct frame *frame, struct panel *panel, const struct selection *selection)
{
    const char *reason = interrupts_unavailable(frame->model);
    panel_title(panel, "%s: time in interrupts", whose(selection));
    struct interrupts interrupts =
        interrupts_of(frame->model, frame->figures, selection_cpus(frame, selection));
    if (reason || interrupts.rows.count == 0) {
        panel_wrap(panel, 0, GREY, reason ? reason : "None ran in this time.");
        interrupts_free(&interrupts);
        return;
    }
    struct pen pen = panel_line(panel);
    pen_left(&pen, module_width(&pen), GREY, "module");
    pen_left(&pen, KIND_WIDTH, GREY, "kind");
    pen_right(&pen, RATE_WIDTH, GREY, "per s");
    pen_right(&pen, LENGTH_WIDTH, GREY, "total");
    pen_right(&pen, LENGTH_WIDTH, GREY, "longest");
    if (pen_room(&pen) >= ON_WIDTH)
        pen_right(&pen, ON_WIDTH, GREY, "CPU");

    struct interrupt_row others = {.is_others = true};
    int room = panel_lines_left(panel);
    room -= (int)interrupts.rows.count > room && room > 1;
    ARRAY_EACH (row, &interrupts.rows) {
        if (!row->is_others && room-- > 0)
            draw_interrupt(panel_line(panel), row);
        else
            share_add(&others.all, share_on_cpu(row->kind, row->all));
    }
    if (others.all.count > 0)
        draw_interrupt(panel_line(panel), &others);
    interrupts_free(&interrupts);
}
