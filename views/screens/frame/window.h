/* The window of time on screen: placing, panning and zooming it. */
#pragma once

#include "views/screens/frame/view.h"

/* Settles the window for a timeline at these columns, and notes it in the layout. */
void window_place(struct view *view, const struct model *model, int x, int width);
struct span window_span(const struct view *view);
/* The timeline's part of a line. */
struct pen window_pen(const struct view *view, struct pen line);
/* The mouse works on this area as on the timeline above it. */
void window_extend(struct view *view, struct area area);
/* The time that the history should keep for this view; empty unless it is frozen. */
struct span window_pinned(const struct view *view);
/* The time that the figures cover, and that in words. */
struct span window_figures_span(const struct view *view, const struct model *model, char *label,
                                size_t size);

/* Stops the view where it is, with a cursor on its newest moment. */
void window_freeze(struct view *view, const struct model *model);
void window_follow(struct view *view);
void window_play(struct view *view, const struct model *model);
/* Moves a playing view on by this much real time. */
void window_advance(struct view *view, const struct model *model, int64_t elapsed_ns);
/* Freezes, and moves the cursor. The window comes along if it must. */
void window_go_to(struct view *view, const struct model *model, int64_t time_ns);
void window_pan(struct view *view, const struct model *model, int64_t cells);
/* By one step of 1, 2, 5, 10, keeping the cursor where it is on screen. */
void window_zoom(struct view *view, const struct model *model, bool in);
void window_fit(struct view *view, const struct model *model, struct span span);
void window_show_all(struct view *view);

/* The smallest of 1, 2, 5, 10, 20 and so on that is at least length_ns. */
int64_t window_round_length_up(int64_t length_ns);
/* The same in finer steps, such as 12, 15 and 25, which waste less of a scale. */
int64_t window_round_finely_up(int64_t value);

/* The style that the cursor and the selected time give a cell of the timeline. */
static inline unsigned window_shade(const struct view *view, int column)
{
    int64_t from_ns = view->layout.start_ns + column * view->layout.cell_ns;
    struct span cell = {from_ns, from_ns + view->layout.cell_ns};
    bool has_cursor = view->cursor_ns != NO_TIME && view->cursor_ns >= cell.from_ns &&
                      view->cursor_ns < cell.to_ns;
    return (has_cursor ? SHADE_CURSOR : 0u) |
           (span_length_ns(span_overlap(cell, view->selected_time)) > 0 ? SHADE_SELECTION : 0u);
}
