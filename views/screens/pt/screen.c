#include "views/screens/pt/state.h"

#include "decode/support/text.h"
#include "views/model/warnings.h"

#include <inttypes.h>

struct pt_view *pt_view_of(struct view *view)
{
    if (!view->pt)
        view->pt = array_allocate(1, sizeof *view->pt);
    return view->pt;
}

void pt_view_free(struct view *view)
{
    if (view->pt)
        inspection_close(&view->pt->open);
    free(view->pt);
    view->pt = NULL;
}

bool is_watching(const struct monitor_status *status)
{
    return status->is_live && !status->file_name;
}

bool pt_view_wants_threads(struct view *view, const struct monitor_status *status)
{
    struct pt_view *self = pt_view_of(view);
    bool had_asked = self->has_asked_for_threads;
    self->has_asked_for_threads =
        view->tab == TAB_PT && !self->open.snapshot && is_watching(status);
    return self->has_asked_for_threads && !had_asked;
}

void pt_view_follow(struct view *view, struct model *model, const struct monitor_status *status)
{
    struct pt_view *self = pt_view_of(view);
    const struct pt_store *pt = &model->pt;
    size_t count = pt->snapshots.count;
    bool opens = self->awaits_snapshot && pt->arrivals > self->seen_arrivals;
    self->seen_arrivals = pt->arrivals;
    if (status->file_name && status->has_ended && !self->has_offered_file) {
        self->has_offered_file = true;
        opens = count == 1 && !self->open.snapshot;
        if (count > 0 && idle_unavailable(model))
            view->tab = TAB_PT;
    }
    if (!self->selected_tid && !self->thread_search[0])
        self->selected_tid = pt->tracer.target.tid;
    if (pt->tracer.answered_requests != self->seen_answers && pt->tracer.message[0] &&
        (self->open.snapshot || view->tab != TAB_PT))
        view_say(view, "%s", pt->tracer.message);
    self->seen_answers = pt->tracer.answered_requests;
    if (opens && count > 0) {
        self->awaits_snapshot = false;
        self->prompt = ASKING_NOTHING;
        self->snapshots.at = count - 1;
        inspection_open(&self->open, pt->snapshots.items[count - 1]);
    }
}

void pt_list_place(struct list_cursor *cursor, size_t count, const struct panel *panel)
{
    size_t lines = (size_t)MAX(panel_lines_left(panel), 1);
    cursor->area = (struct area){panel->area.x, panel->area.y + panel->line, panel->area.width,
                                 panel_lines_left(panel)};
    list_move(cursor, count, 0);
    if (cursor->at + 1 < cursor->first || cursor->at > cursor->first + lines) /* it jumped */
        cursor->first = cursor->at - MIN(cursor->at, lines / 3);
    cursor->first = MIN(cursor->first, count - MIN(count, lines));
    cursor->first = CLAMP(cursor->first, cursor->at - MIN(cursor->at, lines - 1), cursor->at);
}

void list_move(struct list_cursor *cursor, size_t count, int distance)
{
    cursor->at = (size_t)CLAMP((int64_t)cursor->at + distance, 0, (int64_t)count - 1);
}

bool area_holds(struct area area, struct input input)
{
    return input.x >= area.x && input.x < area.x + area.width && input.y >= area.y &&
           input.y < area.y + area.height;
}

void highlight_line(struct pen line, bool has_focus)
{
    struct pen margin = {line.grid, line.x - 1, line.y, line.right};
    pen_glyph(&margin, BOLD, '>');
    for (int x = line.x - 1; x < line.right; x++) {
        struct cell *cell = grid_cell(line.grid, x, line.y);
        if (cell)
            cell->style = (uint8_t)(has_focus ? REVERSE | (cell->style & BOLD)
                                              : cell->style | SHADE_SELECTION);
    }
}

void pane_title(struct panel *panel, const char *title, bool has_focus)
{
    struct pen after = panel_title(panel, has_focus ? "[%s]" : "%s", title);
    for (int x = panel->area.x; has_focus && x < after.x; x++) {
        struct cell *cell = grid_cell(panel->grid, x, after.y);
        if (cell)
            cell->style = CYAN | BOLD;
    }
}

struct word format_count(uint64_t count)
{
    double value = (double)count;
    const char *unit = " kMGTPE";
    if (count < 10000)
        return format_word("%" PRIu64, count);
    while (value >= 999.5) {
        value /= 1000;
        unit++;
    }
    return format_word("%.*f%c", value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2, value, *unit);
}

static void state_prompt(struct frame *frame, const struct pt_view *self)
{
    char *text = frame->headline;
    size_t size = sizeof frame->headline;
    if (self->prompt == ASKING_SEARCH)
        snprintf(text, size, "Search: %s_",
                 self->open.snapshot ? self->code_search : self->thread_search);
    else if (self->prompt == ASKING_DELETE)
        snprintf(text, size, "Delete snapshot %zu? (y/n)", self->snapshots.at + 1);
    else
        snprintf(text, size, "Single-step %.140s? It will crawl for a moment. (y/n)",
                 thread_title(&self->to_step).text);
    frame->headline_is_alarm = true;
}

static void draw_pt(struct frame *frame, struct area area)
{
    const struct pt_view *self = pt_view_of(frame->view);
    (self->open.snapshot ? draw_inspection : draw_picker)(frame, area);
    if (self->prompt != ASKING_NOTHING)
        state_prompt(frame, self);
}

static const char *prompt_keys(const struct frame *frame)
{
    const struct pt_view *self = pt_view_of(frame->view);
    if (self->prompt == ASKING_NOTHING)
        return NULL;
    return self->prompt == ASKING_SEARCH ? "Enter done|Esc cancel" : "y yes|n no";
}

static const char *present_keys(const struct frame *frame)
{
    const struct pt_view *self = pt_view_of(frame->view);
    if (is_watching(frame->status) && tracer_is_busy(&frame->model->pt.tracer))
        return "Esc stop";
    if (self->open.snapshot && self->open.snapshot->code.count == 0)
        return "←→ pane|/ search|e errors|Esc back|[] snapshots|s save";
    if (self->open.snapshot && is_watching(frame->status))
        return "←→ pane|/ search|o over|u out|h hot|s save|Esc back|t again|Space freeze|e "
               "errors|[] snapshots|x delete";
    if (self->open.snapshot)
        return "←→ pane|/ search|o over|u out|h hot|e errors|Esc back|[] snapshots|s save";
    if (!is_watching(frame->status))
        return frame->model->pt.snapshots.count ? "↑↓ select|Enter open|s save" : "Tab screens";
    if (self->is_on_snapshots)
        return "↑↓ select|Enter open|← threads|x delete|s save|Space freeze";
    return is_armed_for_chosen(frame)
               ? "t snapshot|x stop|↑↓ select|/ search|→ snapshots|+- ring|c code"
               : "t trace|↑↓ select|/ search|→ snapshots|+- ring|c code|s save";
}

static const struct term terms[] = {
    {"Snapshots", "hardware",
     "Intel PT wrote it, while the thread ran at full speed. It ends when t was pressed."},
    {NULL, "stepped",
     "The thread was single-stepped from the moment that t was pressed. It has no times."},
    {NULL, "wrapped", "The ring filled, so the oldest part was overwritten."},
    {NULL, "instr", "Instructions in a call and in all that it called. \"own\" leaves those out."},
    {NULL, "calls", "How often it was entered; - when that was before the trace began."},
    {NULL, "tnt", "Conditional branches and returns: ! taken, . not taken, [ ] the selected one."},
    {NULL, "tip", "Where an indirect branch went. tip_pge and tip_pgd: tracing went on and off."},
    {NULL, "psb", "A point from which decoding can start. fup gives the address there."},
    {0},
};

const struct screen pt_screen = {
    .name = "Trace",
    .draw = draw_pt,
    .present_keys = present_keys,
    .prompt_keys = prompt_keys,
    .stands_alone = true,
    .intercept = pt_intercept,
    .bindings = pt_bindings,
    .terms = terms,
};
