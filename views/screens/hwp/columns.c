#include "views/screens/hwp/columns.h"

#include "views/screens/frame/selection.h"
#include "views/screens/hwp/panels.h"
#include "views/text/hwp_words.h"

#include <math.h>

/* Those at the end give way first. */
enum {
    COLUMN_RANGE,
    COLUMN_DESIRED,
    COLUMN_EPP,
    COLUMN_ASKED_MHZ,
    COLUMN_GOT_MHZ,
    COLUMN_DELIVERED,
    COLUMN_UTILIZATION,
    COLUMN_UTILITY,
    COLUMN_WINDOW,
    COLUMN_CLASS,
    COLUMN_BAR,
    COLUMN_TOTAL
};

static const struct column {
    const char *title;
    int width;
    bool is_of_request;
} columns[COLUMN_TOTAL] = {
    [COLUMN_RANGE] = {"min-max", 9, true},
    [COLUMN_DESIRED] = {"desired", 11, true},
    [COLUMN_EPP] = {"EPP", 5, true},
    [COLUMN_ASKED_MHZ] = {"asked MHz", 10, true},
    [COLUMN_GOT_MHZ] = {"got MHz", 8},
    [COLUMN_DELIVERED] = {"perf%", 6},
    [COLUMN_UTILIZATION] = {"util%", 6},
    [COLUMN_UTILITY] = {"utility", 8},
    [COLUMN_WINDOW] = {"window", 8, true},
    [COLUMN_CLASS] = {"class", 11, true},
    [COLUMN_BAR] = {"delivered in its range", 32, true},
};

int hwp_columns_choose(const struct frame *frame, struct hwp_columns *self, int room)
{
    int other_mhz = hwp_has_delivered_mhz(frame->model) ? COLUMN_ASKED_MHZ : COLUMN_GOT_MHZ;
    int width = 0;
    self->shown = 0;
    for (int i = 0; i < COLUMN_TOTAL; i++) {
        if (i == other_mhz || (columns[i].is_of_request && !hwp_has_requests(frame->model)))
            continue;
        if (width + columns[i].width > room)
            break;
        width += columns[i].width;
        self->shown |= 1u << i;
    }
    return width;
}

static int width_of(const struct hwp_columns *self, int column)
{
    return self->shown >> column & 1 ? columns[column].width : 0;
}

void hwp_columns_draw_titles(const struct hwp_columns *self, struct pen *pen)
{
    for (int i = 0; i < COLUMN_TOTAL; i++)
        pen_right(pen, width_of(self, i), GREY, columns[i].title);
}

static void add_to_mean(double *mean, unsigned *count, double value)
{
    if (!is_unknown(value))
        *mean = ++*count == 1 ? value : *mean + (value - *mean) / *count;
}

/* A group's means, and its CPUs' request if they agree. */
static struct hwp_figures group_figures(const struct frame *frame, const struct hwp_columns *self,
                                        const struct selection *selection, bool *is_mixed)
{
    struct hwp_figures sum = {.frequency_mhz = NAN,
                              .delivered_percent = NAN,
                              .utilization_percent = NAN,
                              .utility_percent = NAN};
    unsigned counts[4] = {0};
    sum.request = hwp_request_view_of(frame->model, self->last_values, NULL);
    for (size_t i = 0; i < selection->row.count; i++) {
        struct hwp_figures one = hwp_figures_of(frame->model, frame->figures, self->last_values,
                                                selection_lane(frame, selection, i));
        add_to_mean(&sum.frequency_mhz, &counts[0], one.frequency_mhz);
        add_to_mean(&sum.delivered_percent, &counts[1], one.delivered_percent);
        add_to_mean(&sum.utilization_percent, &counts[2], one.utilization_percent);
        add_to_mean(&sum.utility_percent, &counts[3], one.utility_percent);
        if (!sum.request.exists)
            sum.request = one.request;
        *is_mixed |= one.request.exists && (one.request.raw != sum.request.raw ||
                                            one.request.min_percent != sum.request.min_percent ||
                                            one.request.max_percent != sum.request.max_percent ||
                                            one.request.epp_percent != sum.request.epp_percent);
    }
    return sum;
}

/* Only a capture with requests tallies how many were busy at once. The mean needs no such tally. */
static void draw_busy_cpus(const struct frame *frame, struct pen *pen)
{
    const struct idle_figures *total = &frame->total;
    struct concurrency concurrency = hwp_exact_concurrency(frame->figures);
    struct word most = format_word(", %zu at most", concurrency.percents.count - 1);
    struct span span = frame->figures->span;
    int64_t awake_ns = span_length_ns(span) - machine_suspended_ns(frame->machine, span);
    if (concurrency.percents.count > 0)
        pen_print(pen, GREY, "  %.2f busy on average", concurrency.mean);
    else if (awake_ns > 0 && total->time_ns[ACTIVITY_UNKNOWN] < total->window_ns / 100)
        pen_print(pen, GREY, "  %.2f busy on average",
                  (double)total->time_ns[ACTIVITY_BUSY] / (double)awake_ns);
    if (concurrency.percents.count > 0 && pen_text_width(most.text) <= pen_room(pen))
        pen_text(pen, GREY, most.text);
    ARRAY_FREE(&concurrency.percents);
}

void hwp_columns_draw(const struct frame *frame, const struct hwp_columns *self,
                      const struct selection *selection, struct pen *pen)
{
    if (selection->row.count == 0) {
        draw_busy_cpus(frame, pen);
        return;
    }
    bool is_mixed = false;
    struct hwp_figures own = group_figures(frame, self, selection, &is_mixed);
    if (is_mixed)
        own.request = hwp_request_view_of(frame->model, self->last_values, NULL);
    struct word values[COLUMN_BAR] = {hwp_words_range(&own.request),
                                      hwp_words_field(&own.request, FIELD_DESIRED),
                                      hwp_words_field(&own.request, FIELD_EPP),
                                      hwp_words_whole(own.frequency_mhz),
                                      hwp_words_whole(own.frequency_mhz),
                                      hwp_words_whole(own.delivered_percent),
                                      hwp_words_whole(own.utilization_percent),
                                      hwp_words_whole(own.utility_percent),
                                      hwp_words_field(&own.request, FIELD_WINDOW),
                                      hwp_words_qos_class(own.request.qos_class)};
    if (is_mixed)
        values[COLUMN_RANGE] = format_word("mixed");
    for (int i = 0; i < COLUMN_BAR; i++)
        pen_right(pen, width_of(self, i), PLAIN, values[i].text);
    pen->x += 2;
    if (width_of(self, COLUMN_BAR) > 0)
        hwp_draw_range(pen, columns[COLUMN_BAR].width - 2, self->top_percent, &own);
}
