#include "views/screens/frame/window.h"

#include "decode/support/text.h"
#include "views/text/format.h"

#define LIVE_WINDOW_NS (30 * NS_PER_S)
#define RECENT_NS (10 * NS_PER_S)

static int64_t round_up_to(int64_t length_ns, const int *tenths, size_t count)
{
    for (int64_t decade_ns = 1; decade_ns < TIME_LIMIT_NS / 10; decade_ns *= 10)
        for (size_t i = 0; i < count; i++)
            if (decade_ns * tenths[i] / 10 >= length_ns)
                return decade_ns * tenths[i] / 10;
    return length_ns;
}

int64_t window_round_length_up(int64_t length_ns)
{
    static const int tenths[] = {10, 20, 50};
    return round_up_to(length_ns, tenths, COUNT_OF(tenths));
}

int64_t window_round_finely_up(int64_t value)
{
    static const int tenths[] = {10, 12, 15, 20, 25, 30, 40, 50, 60, 80};
    return round_up_to(value, tenths, COUNT_OF(tenths));
}

/* A round cell is made of whole summaries. */
static int64_t cell_to_fit(struct span span, int width)
{
    int64_t cell_ns = span_length_ns(span) / width;
    for (;; cell_ns++) {
        cell_ns = window_round_finely_up(cell_ns);
        if (width == 1 || round_down(span.from_ns, cell_ns) + cell_ns * width >= span.to_ns)
            return cell_ns;
    }
}

struct span window_span(const struct view *view)
{
    const struct frame_layout *layout = &view->layout;
    return (struct span){layout->start_ns,
                         layout->start_ns + layout->cell_ns * layout->timeline.width};
}

struct pen window_pen(const struct view *view, struct pen line)
{
    const struct area *timeline = &view->layout.timeline;
    return (struct pen){line.grid, timeline->x, line.y, timeline->x + timeline->width};
}

void window_extend(struct view *view, struct area area)
{
    struct area *timeline = &view->layout.timeline;
    timeline->height = area.y + area.height - timeline->y;
}

/* Keeps the cursor on screen, and as little empty time there as may be. */
static int64_t settle_end(const struct view *view, struct span kept, int64_t cell_ns, int width)
{
    int64_t length_ns = cell_ns * width, end_ns = round_up(view->end_ns, cell_ns);
    if (view->cursor_ns != NO_TIME) {
        int64_t cursor_cell_ns = round_down(view->cursor_ns, cell_ns);
        end_ns = CLAMP(end_ns, cursor_cell_ns + cell_ns, cursor_cell_ns + length_ns);
    }
    int64_t from_start_ns = round_down(kept.from_ns, cell_ns) + length_ns;
    int64_t to_end_ns = round_up(kept.to_ns, cell_ns);
    int64_t frozen_end_ns = round_up(view->frozen_ns, cell_ns);
    if (view->end_ns <= frozen_end_ns && end_ns < from_start_ns)
        return MAX(end_ns, MIN(from_start_ns, frozen_end_ns));
    return CLAMP(end_ns, MIN(from_start_ns, to_end_ns), MAX(from_start_ns, to_end_ns));
}

void window_place(struct view *view, const struct model *model, int x, int width)
{
    struct span kept = history_span(&model->history);
    struct frame_layout *layout = &view->layout;
    width = MAX(width, 1);
    layout->shows_time = true;
    layout->timeline.x = x;
    layout->timeline.width = width;
    if (view->cursor_ns != NO_TIME)
        view->cursor_ns = CLAMP(view->cursor_ns, kept.from_ns, kept.to_ns - 1);
    if (view->shows_all) {
        layout->cell_ns = cell_to_fit(kept, width);
        layout->start_ns = round_down(kept.from_ns, layout->cell_ns);
        return;
    }
    layout->cell_ns =
        view->cell_ns ? view->cell_ns : window_round_length_up(LIVE_WINDOW_NS / width);
    layout->cell_ns = MIN(layout->cell_ns, TIME_LIMIT_NS / width);
    view->end_ns = view->motion == MOTION_FOLLOWING
                       ? round_up(kept.to_ns, layout->cell_ns)
                       : settle_end(view, kept, layout->cell_ns, width);
    layout->start_ns = view->end_ns - layout->cell_ns * width;
}

struct span window_figures_span(const struct view *view, const struct model *model, char *label,
                                size_t size)
{
    struct span kept = history_span(&model->history), span = span_overlap(window_span(view), kept);
    const char *wording = span_contains(span, kept) ? "all %s" : "the %s on screen";
    if (span_length_ns(view->selected_time) > 0) {
        span = span_overlap(view->selected_time, kept);
        wording = "the %s selected";
    } else if (view->motion == MOTION_FOLLOWING ? !view->shows_all
                                                : view->recent_end_ns != NO_TIME) {
        int64_t end_ns = view->motion == MOTION_FOLLOWING ? kept.to_ns : view->recent_end_ns;
        span = span_overlap((struct span){end_ns - RECENT_NS, end_ns}, kept);
        wording = view->motion == MOTION_FOLLOWING ? "last %s" : "%s to the cursor";
    } else if (span_length_ns(span) >= RECENT_NS && !span_contains(span, kept)) {
        /* Whole seconds are whole chunks, so panning decodes no events. */
        span = span_overlap(
            (struct span){round_down(span.from_ns, NS_PER_S), round_up(span.to_ns, NS_PER_S)},
            kept);
        wording = "the %s in view";
    }
    const char *gap = strstr(wording, "%s");
    label[0] = '\0';
    text_append(label, size, "%.*s%s%s", (int)(gap - wording), wording,
                format_length(span_length_ns(span)).text, gap + 2);
    return span;
}

/* From here on the window is where the user put it, whatever the width or the history. */
static void hold_window(struct view *view)
{
    view->cell_ns = view->layout.cell_ns;
    view->end_ns = window_span(view).to_ns;
    view->shows_all = false;
}

void window_freeze(struct view *view, const struct model *model)
{
    struct span kept = history_span(&model->history);
    if (view->motion == MOTION_FOLLOWING) {
        view->frozen_ns = kept.to_ns;
        view->recent_end_ns = view->shows_all ? NO_TIME : kept.to_ns;
        hold_window(view);
        view->cursor_ns = MAX(kept.to_ns - 1, 0);
    } else if (view->cursor_ns == NO_TIME) {
        view->cursor_ns = MAX(kept.from_ns, view->layout.start_ns);
    }
    view->motion = MOTION_STILL;
}

void window_follow(struct view *view)
{
    view->motion = MOTION_FOLLOWING;
    view->shows_all = false;
    view->cell_ns = 0;
    view->cursor_ns = view->anchor_ns = NO_TIME;
    view->selected_time = (struct span){0};
}

void window_play(struct view *view, const struct model *model)
{
    struct span kept = history_span(&model->history);
    if (view->cursor_ns == NO_TIME || view->cursor_ns >= kept.to_ns - 1)
        view->cursor_ns = kept.from_ns;
    view->motion = MOTION_PLAYING;
    view->anchor_ns = NO_TIME;
    view->selected_time = (struct span){0};
}

void window_advance(struct view *view, const struct model *model, int64_t elapsed_ns)
{
    int64_t end_ns = history_span(&model->history).to_ns;
    if (view->motion != MOTION_PLAYING)
        return;
    view->cursor_ns += view->speed >= 0 ? elapsed_ns << view->speed : elapsed_ns >> -view->speed;
    view->recent_end_ns = MIN(view->cursor_ns, end_ns);
    if (view->cursor_ns >= end_ns - 1) {
        view->cursor_ns = end_ns - 1;
        view->motion = MOTION_STILL;
    }
}

struct span window_pinned(const struct view *view)
{
    return view->motion == MOTION_FOLLOWING ? (struct span){0} : window_span(view);
}

void window_go_to(struct view *view, const struct model *model, int64_t time_ns)
{
    struct span kept = history_span(&model->history), window = window_span(view);
    if (view->motion != MOTION_PLAYING) /* a seek does not pause */
        window_freeze(view, model);
    view->cursor_ns = CLAMP(time_ns, kept.from_ns, kept.to_ns - 1);
    view->recent_end_ns = view->motion == MOTION_PLAYING ? view->cursor_ns : NO_TIME;
    int64_t cell_ns = view->layout.cell_ns;
    if (view->cursor_ns < window.from_ns - cell_ns || view->cursor_ns >= window.to_ns + cell_ns)
        view->end_ns = view->cursor_ns + span_length_ns(window) / 2;
    if (view->anchor_ns != NO_TIME)
        view->selected_time =
            (struct span){round_down(MIN(view->anchor_ns, view->cursor_ns), cell_ns),
                          round_down(MAX(view->anchor_ns, view->cursor_ns), cell_ns) + cell_ns};
}

void window_pan(struct view *view, const struct model *model, int64_t cells)
{
    int64_t distance_ns = cells * view->layout.cell_ns, end_ns = window_span(view).to_ns;
    if (view->cursor_ns == NO_TIME)
        window_freeze(view, model);
    window_go_to(view, model, view->cursor_ns + distance_ns);
    view->end_ns = end_ns + distance_ns;
}

static int64_t round_length_down(int64_t below_ns)
{
    int64_t length_ns = 1;
    while (window_round_length_up(length_ns + 1) < below_ns)
        length_ns = window_round_length_up(length_ns + 1);
    return length_ns;
}

void window_zoom(struct view *view, const struct model *model, bool in)
{
    const struct frame_layout *layout = &view->layout;
    int width = MAX(layout->timeline.width, 1);
    int64_t old_ns = layout->cell_ns;
    int64_t cell_ns = in ? round_length_down(old_ns) : window_round_length_up(old_ns + 1);
    int64_t widest_ns = cell_to_fit(history_span(&model->history), width);
    if (view->motion == MOTION_FOLLOWING) {
        view->shows_all = false;
        view->cell_ns =
            MIN(cell_ns, MAX(window_round_length_up(widest_ns), MAX(old_ns, 2 * NS_PER_S)));
        return;
    }
    if (!in && cell_ns >= widest_ns) {
        window_show_all(view);
        return;
    }
    if (view->cursor_ns == NO_TIME)
        view->cursor_ns = layout->start_ns + old_ns * (width / 2);
    int64_t column = (view->cursor_ns - layout->start_ns) / old_ns;
    view->shows_all = false;
    view->cell_ns = cell_ns;
    view->end_ns = round_down(view->cursor_ns, cell_ns) + (width - column) * cell_ns;
    view->recent_end_ns = view->motion == MOTION_PLAYING ? view->cursor_ns : NO_TIME;
}

void window_fit(struct view *view, const struct model *model, struct span span)
{
    int width = MAX(view->layout.timeline.width, 1);
    int64_t length_ns = span_length_ns(span), middle_ns = span.from_ns + length_ns / 2;
    window_freeze(view, model);
    view->shows_all = false;
    view->recent_end_ns = NO_TIME;
    view->cursor_ns = middle_ns;
    /* With a margin, so that both its ends show. */
    view->cell_ns = cell_to_fit((struct span){0, length_ns + length_ns / 4 + 1}, width);
    view->end_ns = middle_ns + view->cell_ns * (width / 2);
}

void window_show_all(struct view *view)
{
    view->shows_all = true;
    view->recent_end_ns = NO_TIME;
}
