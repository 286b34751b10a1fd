#include "views/screens/frame/view.h"

#include <stdarg.h>
#include <stdio.h>

void view_init(struct view *view, const struct screen *const *screens, bool is_live)
{
    *view = (struct view){
        .motion = is_live ? MOTION_FOLLOWING : MOTION_STILL,
        .shows_all = !is_live,
        .cursor_ns = NO_TIME,
        .recent_end_ns = NO_TIME,
        .frozen_ns = NO_TIME,
        .anchor_ns = NO_TIME,
        .pressed_x = -1,
        .message_end_ns = NO_TIME,
        .layout = {.cell_ns = NS_PER_S},
    };
    for (; *screens; screens++) {
        view->tab_count += !(*screens)->stands_in;
        *ARRAY_PUSH(&view->slots) =
            (struct view_slot){.screen = *screens,
                               .state = array_allocate(1, (*screens)->state_bytes),
                               .tab = view->tab_count - 1};
    }
}

void view_free(struct view *view)
{
    ARRAY_EACH (slot, &view->slots) {
        if (slot->screen->free)
            slot->screen->free(slot->state);
        free(slot->state);
    }
    ARRAY_FREE(&view->slots);
    rows_free(&view->rows);
    ARRAY_FREE(&view->layout.selected_cpus);
    ARRAY_FREE(&view->layout.panels);
    ARRAY_FREE(&view->layout.lists);
}

struct view_slot *view_slot_of(const struct view *view, const struct model *model, unsigned tab)
{
    struct view_slot *found = NULL;
    ARRAY_EACH (slot, &view->slots)
        if (slot->tab == tab && (!slot->screen->is_offered || slot->screen->is_offered(model)))
            found = slot;
    return found;
}

struct view_slot *view_open_slot(struct view *view, const struct model *model)
{
    struct view_slot *slot = view_slot_of(view, model, view->tab);
    if (slot)
        return slot;
    view->tab = 0;
    return view->slots.items;
}

struct action view_action(struct view *view, struct view_slot *slot, struct model *model,
                          const struct monitor_status *status)
{
    return (struct action){view, model, status, slot, slot->state, .request.kind = VIEW_NONE};
}

void view_jump(struct action *action, struct subject subject)
{
    struct view *view = action->view;
    for (unsigned tab = 0; tab < view->tab_count; tab++) {
        struct view_slot *slot = view_slot_of(view, action->model, tab);
        if (!slot || !slot->screen->accept)
            continue;
        struct action theirs = view_action(view, slot, action->model, action->status);
        if (slot->screen->accept(&theirs, subject)) {
            view->tab = tab;
            action->request = theirs.request;
            return;
        }
    }
}

struct view_request view_poll(struct view *view, struct model *model,
                              const struct monitor_status *status)
{
    ARRAY_EACH (slot, &view->slots) {
        struct action action = view_action(view, slot, model, status);
        if (slot->screen->poll)
            slot->screen->poll(&action);
        if (action.request.kind != VIEW_NONE)
            return action.request;
    }
    return (struct view_request){.kind = VIEW_NONE};
}

bool view_is_watching(const struct monitor_status *status)
{
    return status->is_live && !status->file_name;
}

void view_say(struct view *view, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(view->message, sizeof view->message, format, arguments);
    va_end(arguments);
    view->message_end_ns = NO_TIME;
}

void view_let_message_pass(struct view *view, const struct model *model)
{
    enum { READING_TIME_S = 5 };
    view->message_end_ns = model->span.to_ns + READING_TIME_S * NS_PER_S;
}

void view_renew_rows(struct view *view, struct model *model)
{
    const struct machine *machine = model_machine(model);
    size_t room = view->rows.rows.count;
    if (view->rows.machine_version == machine->version || room == 0)
        return;
    if (machine->cpus.count > 0)
        rows_build(&view->rows, machine, view->scopes[view->depth], view->grouping, room);
    else
        view->rows.rows.count = view->rows.order.count = 0;
}

size_t view_selected_row(const struct view *view)
{
    const struct rows *rows = &view->rows;
    for (size_t index = 0; index < rows->rows.count; index++)
        for (size_t i = 0; i < rows->rows.items[index].count; i++)
            if (rows->order.items[rows->rows.items[index].first + i]->cpu == view->lane)
                return index;
    return rows->rows.count;
}

void view_place(struct view *view, struct area area, screen_painter *paint, const void *context)
{
    if (area.width > 0 && area.height > 0)
        *ARRAY_PUSH(&view->layout.panels) = (struct placed_panel){area, paint, context};
}

static void draw_divider(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct area *area = &panel->area;
    (void)frame, (void)context;
    for (int y = area->y; y < area->y + area->height; y++)
        pen_glyph(&(struct pen){panel->grid, area->x, y, area->x + 1}, GREY,
                  y == area->y ? U'┬' : U'│');
}

struct area view_take_left(struct view *view, struct area *area, int width)
{
    struct area left = *area;
    if (width >= area->width - 1) {
        area->width = 0;
        return left;
    }
    left.width = width;
    view_place(view, (struct area){area->x + width, area->y, 1, area->height}, draw_divider, NULL);
    area->x += width + 1;
    area->width -= width + 1;
    return left;
}
