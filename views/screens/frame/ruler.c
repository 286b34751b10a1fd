#include "views/screens/frame/ruler.h"

#include "views/screens/frame/window.h"

enum { MARK_NAMES = 26 };

struct word ruler_moment_name(const struct frame *frame, int64_t time_ns, int64_t resolution_ns)
{
    return format_moment(MAX(time_ns - frame->model->span.from_ns, 0), resolution_ns);
}

/* Ticks that count back from now stay put while time flows under them. */
static void draw_live_ruler(const struct frame *frame, struct pen pen)
{
    enum { TICK_CELLS = 14 };
    const struct frame_layout *layout = &frame->view->layout;
    int64_t tick_ns = window_round_length_up(layout->cell_ns * TICK_CELLS);
    struct pen now = pen;
    pen_right(&now, pen_room(&now), GREY, "now");
    for (int64_t ago_ns = tick_ns; ago_ns <= layout->cell_ns * layout->timeline.width;
         ago_ns += tick_ns) {
        struct pen tick = pen;
        tick.x = pen.right - (int)(ago_ns / layout->cell_ns);
        pen_print(&tick, GREY, "│-%s", format_length(ago_ns).text);
    }
}

void ruler_draw(const struct frame *frame, struct pen pen)
{
    if (frame->view->motion == MOTION_FOLLOWING && !frame->view->shows_all) {
        draw_live_ruler(frame, pen);
        return;
    }
    const struct frame_layout *layout = &frame->view->layout;
    struct span span = span_overlap(window_span(frame->view), history_span(&frame->model->history));
    int64_t origin_ns = frame->model->span.from_ns;
    int label_width = pen_text_width(
        ruler_moment_name(frame, span.to_ns, window_round_length_up(layout->cell_ns * 10)).text);
    int64_t tick_ns = window_round_length_up(layout->cell_ns * (label_width + 4));
    int64_t first_ns = origin_ns + round_up(span.from_ns - origin_ns, tick_ns);
    bool drawn = false;
    for (int64_t time_ns = first_ns; time_ns < span.to_ns; time_ns += tick_ns) {
        struct word label = ruler_moment_name(frame, time_ns, tick_ns);
        struct pen tick = pen;
        tick.x += (int)((time_ns - layout->start_ns) / layout->cell_ns);
        if (pen_text_width(label.text) < pen_room(&tick)) {
            pen_print(&tick, GREY, "│%s", label.text);
            drawn = true;
        }
    }
    if (drawn)
        return;
    /* A young history lies at the right edge, with room for its label only on the left. */
    struct word label = ruler_moment_name(frame, span.from_ns, layout->cell_ns);
    int column = (int)((span.from_ns - layout->start_ns) / layout->cell_ns);
    bool on_left = column >= pen_text_width(label.text);
    pen.x += on_left ? column - pen_text_width(label.text) : column;
    pen_print(&pen, GREY, on_left ? "%s│" : "│%s", label.text);
}

/* -1 outside the window. */
static int column_of(const struct frame *frame, int64_t time_ns)
{
    const struct frame_layout *layout = &frame->view->layout;
    bool is_shown = time_ns >= layout->start_ns && time_ns < window_span(frame->view).to_ns;
    return is_shown ? (int)((time_ns - layout->start_ns) / layout->cell_ns) : -1;
}

static void put_marker(const struct frame *frame, struct pen pen, int64_t time_ns, unsigned style,
                       uint32_t code)
{
    int column = column_of(frame, time_ns);
    pen.x += column;
    if (column >= 0)
        pen_glyph(&pen, style, code);
}

/* With a blank at each end, or a mark would read as part of it. */
static bool label_fits(const struct frame *frame, struct pen pen, int first, int width)
{
    ARRAY_EACH (mark_ns, &frame->machine->marks_ns) {
        int column = column_of(frame, *mark_ns);
        if (column >= 0 && column >= first - 1 && column <= first + width)
            return false;
    }
    return first >= 0 && width <= frame->width - pen.x - first;
}

/* Beside the cursor, on the side where there is room and no selection. Marks push it to the other
 * side, or a little further off; among too many it is left out. */
static void label_cursor(const struct frame *frame, struct pen pen)
{
    enum { WIDEST_GAP = 8 };
    const struct view *view = frame->view;
    int column = (int)((view->cursor_ns - view->layout.start_ns) / view->layout.cell_ns);
    struct word label = ruler_moment_name(frame, view->cursor_ns, view->layout.cell_ns);
    int width = pen_text_width(label.text);
    bool selects_later = view->selected_time.to_ns > view->cursor_ns + view->layout.cell_ns;
    bool prefers_left = selects_later || column + width + 1 >= pen_room(&pen);
    for (int attempt = 0; attempt < 2 * WIDEST_GAP; attempt++) {
        int gap = 1 + attempt / 2;
        int first = prefers_left == (attempt % 2 == 0) ? column - gap - width : column + gap + 1;
        if (label_fits(frame, pen, first, width)) {
            pen.x += first;
            pen.right = frame->width;
            pen_text(&pen, CYAN, label.text);
            return;
        }
    }
}

void ruler_draw_markers(const struct frame *frame, struct pen pen)
{
    const struct view *view = frame->view;
    struct pen line = pen;
    for (int column = 0; column < view->layout.timeline.width; column++)
        pen_glyph(&line, CYAN, window_shade(frame->view, column) & SHADE_SELECTION ? U'━' : ' ');
    if (view->cursor_ns != NO_TIME)
        label_cursor(frame, pen);
    if (view->cursor_ns != NO_TIME)
        put_marker(frame, pen, view->cursor_ns, CYAN | BOLD, U'▲');
    for (size_t i = 0; i < frame->machine->marks_ns.count; i++)
        put_marker(frame, pen, frame->machine->marks_ns.items[i], YELLOW | BOLD,
                   'A' + (uint32_t)(i % MARK_NAMES));
}
