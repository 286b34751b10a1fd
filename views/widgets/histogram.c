#include "views/widgets/histogram.h"

#include "decode/support/text.h"
#include "views/text/format.h"

enum { LABEL_WIDTH = 12, PERCENT_WIDTH = 6, MARK_WIDTH = 9 };

/* The cell in which a state starts to pay off, or -1. One that always pays needs no mark. */
static int break_even_cell(const struct idle_state *state, const struct buckets *limits)
{
    if (state->break_even_ns == 0 || state->break_even_ns >= TIME_LIMIT_NS)
        return -1;
    size_t cell = 0;
    while (cell < limits->count && state->break_even_ns >= limits->limits_ns[cell])
        cell++;
    return (int)cell;
}

static void name_marks(const struct histogram_bar *bar, const struct processor *processor,
                       const struct buckets *limits, char *names, size_t size)
{
    names[0] = '\0';
    /* Deepest first: it matters most, and the rest may be cut off. */
    for (unsigned i = processor && limits ? processor->state_count : 0; i-- > 0;) {
        int cell = break_even_cell(&processor->states[i], limits);
        if (cell >= (int)bar->first && cell <= (int)bar->last)
            text_append(names, size, "%s%s", names[0] ? " " : "← ", processor->states[i].name);
    }
}

static double weight(const struct histogram_bar *bar)
{
    return bar->count_share + bar->time_share;
}

/* The lightest neighbours are joined first, so that detail stays where the periods are. */
static void join_to_fit(struct histogram_bars *bars, size_t lines)
{
    while (bars->count > MAX(lines, 1)) {
        struct histogram_bar *lightest = bars->items;
        double lightest_weight = 4;
        for (struct histogram_bar *bar = bars->items; bar + 1 < bars->items + bars->count; bar++) {
            double joined =
                weight(bar) + weight(bar + 1) + 0.02 * (double)(bar[1].last - bar->first);
            if (joined < lightest_weight) {
                lightest = bar;
                lightest_weight = joined;
            }
        }
        lightest->last = lightest[1].last;
        lightest->count_share += lightest[1].count_share;
        lightest->time_share += lightest[1].time_share;
        ARRAY_REMOVE(bars, (size_t)(lightest + 1 - bars->items), 1);
    }
}

/* Beyond the longest period and the last mark there is nothing to tell apart. */
static void join_empty_tail(struct histogram_bars *bars, const struct processor *processor,
                            const struct buckets *limits)
{
    char marks[128];
    for (; bars->count > 2; bars->count--) {
        struct histogram_bar *last = &bars->items[bars->count - 1];
        name_marks(&(struct histogram_bar){.first = last[-1].first, .last = last->last}, processor,
                   limits, marks, sizeof marks);
        if (marks[0] || weight(last - 1) + weight(last) > 0)
            break;
        last[-1].last = last->last;
    }
}

static bool make_bars(struct histogram_bars *bars, const struct histogram *histogram)
{
    double periods = 0, period_ns = 0;
    for (size_t i = 0; i < histogram->cell_count; i++) {
        periods += (double)histogram->periods[i];
        period_ns += (double)histogram->period_ns[i];
    }
    bars->count = histogram->cell_count;
    bars->has_times = period_ns < (double)TIME_LIMIT_NS;
    for (size_t i = 0; i < bars->count; i++)
        bars->items[i] =
            (struct histogram_bar){i, i, (double)histogram->periods[i] / MAX(periods, 1),
                                   (double)histogram->period_ns[i] / MAX(period_ns, 1)};
    return periods > 0;
}

static void draw_share(struct pen *pen, int bar_width, unsigned colour, double share,
                       double largest)
{
    struct word percent =
        share > 0 && share < 0.005 ? format_word("<1%% ") : format_word("%.0f%% ", 100 * share);
    pen_right(pen, PERCENT_WIDTH, share > 0 ? PLAIN : GREY, percent.text);
    pen_bar(pen, bar_width, colour, largest > 0 ? share / largest : 0);
}

struct histogram_bars histogram_fit(const struct histogram *histogram, const struct buckets *limits,
                                    const struct processor *processor, int lines)
{
    struct histogram_bars bars = {.limits = limits, .processor = processor};
    if (!make_bars(&bars, histogram))
        bars.count = 0;
    join_empty_tail(&bars, processor, limits);
    join_to_fit(&bars, (size_t)MAX(lines - HISTOGRAM_TITLE_LINES, 0));
    return bars;
}

void histogram_draw(struct panel *panel, const struct histogram_bars *bars,
                    const struct cell_range *chosen)
{
    const struct buckets *limits = bars->limits;
    const struct processor *processor = bars->processor;
    char marks[128];
    if (bars->count == 0) {
        panel_wrap(panel, 0, GREY, "No whole idle period ended in this time.");
        return;
    }
    name_marks(&(struct histogram_bar){.last = COUNT_OF(bars->items)}, processor, limits, marks,
               sizeof marks);
    struct pen pen = panel_line(panel);
    int mark_width = marks[0] ? MAX(MARK_WIDTH, pen_room(&pen) / 6) : 0;
    int bar_width = MAX((pen_room(&pen) - LABEL_WIDTH - mark_width) / 2 - PERCENT_WIDTH, 0);
    pen_left(&pen, LABEL_WIDTH, GREY, limits ? "length" : "bucket");
    pen_left(&pen, PERCENT_WIDTH + bar_width, GREY, "  by count");
    pen_left(&pen, PERCENT_WIDTH + bar_width, GREY, "  by time");
    pen_left(&pen, mark_width, GREY, " pays off");

    double largest = 0;
    for (size_t i = 0; i < bars->count; i++)
        largest = MAX(largest, MAX(bars->items[i].count_share, bars->items[i].time_share));
    for (const struct histogram_bar *bar = bars->items; bar < bars->items + bars->count; bar++) {
        struct word label = limits                   ? format_bucket(limits, bar->first, bar->last)
                            : bar->last > bar->first ? format_word("%zu-%zu", bar->first, bar->last)
                                                     : format_word("%zu", bar->first);
        pen = panel_line(panel);
        bool is_chosen = chosen && bar->first <= chosen->last && bar->last >= chosen->first;
        pen_left(&pen, LABEL_WIDTH,
                 is_chosen         ? CYAN | REVERSE
                 : weight(bar) > 0 ? PLAIN
                                   : GREY,
                 label.text);
        draw_share(&pen, bar_width, CYAN, bar->count_share, largest);
        if (bars->has_times)
            draw_share(&pen, bar_width, GREEN, bar->time_share, largest);
        else
            pen_left(&pen, PERCENT_WIDTH + bar_width, GREY, "   -");
        name_marks(bar, processor, limits, marks, sizeof marks);
        pen.x++;
        pen_left(&pen, pen_room(&pen), YELLOW, marks);
    }
}
