#include "views/screens/wakers/routines.h"

#include "views/text/symbol_words.h"
#include "views/text/wake_words.h"

enum { LEAST_NAME_WIDTH = 32 };

/* The shares are of the row's time, or where it has none of its count. */
static void draw_ranking(const struct model *model, struct pen *pen,
                         const struct routine_ranking *routines, uint64_t count, int64_t total_ns)
{
    for (size_t i = 0; i < routines->count; i++) {
        const struct routine_tally *tally = &routines->items[i];
        struct routine_name name = routine_named(model, tally->id);
        double share = total_ns > 0 ? (double)tally->total_ns / (double)total_ns
                                    : (double)tally->count / (double)count;
        struct word percent = routines->count > 1
                                  ? format_word("%s%% ", format_percent(100 * share).text)
                                  : (struct word){""};
        int line_width = name.line[0] ? pen_text_width(name.line) + 1 : 0;
        int room = pen_room(pen) - pen_text_width(percent.text) - line_width;
        struct place_name function = symbol_words_fit(
            wake_words_routine(&name).text, i == 0 ? room : MAX(room, LEAST_NAME_WIDTH), "…");
        if (i > 0 && pen_text_width(function.text) > room) {
            pen_text(pen, GREY, "…");
            return;
        }
        pen_text(pen, GREY, percent.text);
        pen_left(pen, CLAMP(room, 1, pen_text_width(function.text)), PLAIN, function.text);
        pen_print(pen, GREY, "%s%s   ", name.line[0] ? " " : "", name.line);
    }
}

static void draw_routines(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct routines_line *self = context;
    struct pen pen = panel_line(panel);
    size_t waker = list_item(&self->wakers->list), interrupt = list_item(&self->interrupts->list);
    if (self->wakers->list.has_focus && waker != LIST_NONE) {
        const struct waker_row *row = &self->wakers->wakers.rows.items[waker];
        draw_ranking(frame->model, &pen, &row->routines, row->count, 0);
    } else if (self->interrupts->list.has_focus && interrupt != LIST_NONE) {
        const struct interrupt_row *row = self->interrupts->named.items[interrupt];
        draw_ranking(frame->model, &pen, &row->routines, row->all.count, row->all.total_ns);
    }
}

/* By the rows of the last frame: a table has the focus only once it has been placed. */
static bool has_functions(const struct frame *frame, const struct routines_line *self)
{
    ARRAY_EACH (row, &self->wakers->wakers.rows)
        if (frame->focus == &self->wakers->list &&
            ranking_has_function(frame->model, &row->routines))
            return true;
    ARRAY_EACH (row, &self->interrupts->named)
        if (frame->focus == &self->interrupts->list &&
            ranking_has_function(frame->model, &(*row)->routines))
            return true;
    return false;
}

void routines_line_place(struct view *view, const struct frame *frame, struct routines_line *self,
                         struct area *area)
{
    if (area->height >= 6 && has_functions(frame, self))
        view_place(view, area_take_bottom(area, 1), draw_routines, self);
}
