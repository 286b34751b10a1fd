/* Searching and stepping in an open snapshot. */
#include "views/screens/pt/state.h"

#include "decode/pt/calls.h"
#include "decode/support/text.h"

enum { SEEK_SLICE_STEPS = 20 * 1000 };

/* The next row of the calls pane whose name holds the text, round the end; or their count. */
static size_t find_call(const struct inspection *self, const char *text, int direction)
{
    size_t count = inspection_call_count(self);
    for (size_t step = 1; step <= count; step++) {
        size_t row = (self->calls.at + (direction > 0 ? step : count - step)) % count;
        if (seek_text_holds(call_name(self->tree, inspection_call(self, row)).text, text))
            return row;
    }
    return count;
}

static void conclude_seek(struct view *view, struct inspection *self)
{
    const struct seek *seek = &self->seek;
    const char *side = seek->direction > 0 ? "newer" : "older";
    size_t call = seek->goal == SEEK_FUNCTION ? find_call(self, seek->text, 1) : SIZE_MAX;
    if (seek->state != SEEK_NOT_FOUND) {
        bool is_next_row = seek->spot.stretch == self->spot.stretch &&
                           seek->spot.row == self->spot.row + (uint64_t)seek->direction;
        self->row_line =
            is_next_row ? self->row_line + seek->direction : self->rows_area.height / 3;
        self->packet_line = self->packets_area.height / 2;
        inspection_go_to(self, seek->spot);
        if (seek->state == SEEK_BLOCKED)
            view_say(view,
                     "The trace has a gap here, so the depth of calls beyond it is not known.");
    } else if (call < inspection_call_count(self) && inspection_call(self, call)->calls == 0) {
        inspection_go_to_call(self, call); /* it was called before the trace began */
    } else if (seek->goal >= SEEK_FUNCTION) {
        view_say(view, "Nothing %s matches \"%s\"; %s looks the other way.", side, seek->text,
                 seek->direction > 0 ? "n" : "N");
    } else if (seek->goal == SEEK_GAP) {
        view_say(view, "There is no %s gap or error.", side);
    } else {
        view_say(view, "The trace %s within this call.", seek->direction > 0 ? "ends" : "begins");
    }
}

bool pt_view_is_searching(const struct view *view)
{
    return view->pt && view->pt->open.is_seeking;
}

void pt_view_continue_search(struct view *view)
{
    struct inspection *self = &pt_view_of(view)->open;
    if (!self->is_seeking)
        return;
    seek_advance(&self->seek, &self->flow, SEEK_SLICE_STEPS);
    self->is_seeking = self->seek.state == SEEK_GOING;
    if (!self->is_seeking)
        conclude_seek(view, self);
}

void inspection_seek(struct view *view, enum seek_goal goal, int direction)
{
    struct pt_view *pt = pt_view_of(view);
    struct inspection *self = &pt->open;
    self->seek = (struct seek){goal, direction, self->spot, .state = SEEK_GOING};
    text_copy(self->seek.text, sizeof self->seek.text, pt->code_search);
    self->is_seeking = self->has_rows;
    pt_view_continue_search(view);
}

static bool names_function(const struct inspection *self, const char *text)
{
    const struct function_table *functions = &self->snapshot->functions;
    if (self->tree && self->counted_permille == 1000) {
        ARRAY_EACH (hot, &self->tree->hot)
            if (pt_snapshot_function_at(self->snapshot, hot->entry) &&
                seek_text_holds(pt_snapshot_name(self->snapshot, hot->entry).text, text))
                return true;
        return false;
    }
    ARRAY_EACH (function, &functions->all)
        if (function->name && seek_text_holds(function_name(functions, function), text))
            return true;
    return false;
}

void inspection_search(struct view *view, int direction)
{
    struct pt_view *pt = pt_view_of(view);
    struct inspection *self = &pt->open;
    const char *text = pt->code_search;
    if (!text[0]) {
        view_say(view, "Press / and type a function, an instruction or an address.");
    } else if (self->focus != PANE_CALLS || !self->tree) {
        inspection_seek(view, names_function(self, text) ? SEEK_FUNCTION : SEEK_TEXT, direction);
    } else if (find_call(self, text, -direction) < inspection_call_count(self)) {
        inspection_go_to_call(self, find_call(self, text, -direction));
    } else {
        view_say(view, "No function in this list matches \"%s\".", text);
    }
}
