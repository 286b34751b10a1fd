#include "views/screens/frame/render.h"

#include "views/model/warnings.h"
#include "views/screens/frame/chrome.h"
#include "views/screens/frame/focus.h"
#include "views/screens/frame/help.h"
#include "views/screens/frame/notice.h"

static void follow_model(struct view *view, struct model *model,
                         const struct monitor_status *status)
{
    if (view->message_end_ns != NO_TIME && model->span.to_ns >= view->message_end_ns)
        view->message[0] = '\0';
    view_renew_rows(view, model);
    ARRAY_EACH (slot, &view->slots) {
        struct action action = view_action(view, slot, model, status);
        if (slot->screen->follow_model)
            slot->screen->follow_model(&action);
    }
}

/* The window stays, since its keys work on every screen. */
static void clear_layout(struct frame_layout *layout)
{
    layout->slot = NULL;
    layout->shows_time = false;
    layout->has_all_lane = layout->has_platform_lane = false;
    layout->timeline.height = layout->lanes.height = layout->row_lines = 0;
    layout->panels.count = layout->lists.count = 0;
    layout->active_list = NULL;
    layout->offer.kind = SUBJECT_NONE;
    layout->asked.pid = 0;
}

static void lay_out_screen(struct view *view, struct frame *frame, struct view_slot *slot,
                           struct area area)
{
    const struct screen *screen = slot->screen;
    const char *reason =
        screen->stands_alone ? NULL : notice_of_timeline(frame, idle_unavailable(frame->model));
    if (!view->has_chosen_lane)
        view->lane = screen->starts_on_all ? CPU_ALL : 0;
    if (frame->status->is_loading) {
        view_place(view, area, notice_draw_progress, NULL);
    } else if (reason) {
        notice_place(view, area, "Processors", reason);
    } else {
        view->layout.slot = slot;
        frame->focus = slot->focus;
        screen->lay_out(view, frame, slot->state, area);
        focus_settle(view, slot);
        frame->focus = slot->focus;
    }
}

void frame_update(struct frame *frame, struct view *view, struct model *model,
                  const struct monitor_status *status, int width, int height)
{
    follow_model(view, model, status);
    struct view_slot *slot = view_open_slot(view, model);
    *frame = (struct frame){
        .view = view,
        .screen = slot->screen,
        .state = slot->state,
        .model = model,
        .status = status,
        .machine = model_machine(model),
        .basis = model_basis(model),
        .width = width,
        .height = height,
        .keys = slot->screen->keys,
        .list_keys = slot->screen->list_keys,
    };
    clear_layout(&view->layout);
    struct area area = chrome_lay_out(view, frame);
    if (view->shows_help)
        help_lay_out(view, frame, area);
    else
        lay_out_screen(view, frame, slot, area);
    chrome_query_watts(frame);
}

void frame_draw(const struct frame *frame, struct grid *grid)
{
    ARRAY_EACH (placed, &frame->view->layout.panels)
        placed->paint(frame, &(struct panel){grid, placed->area, 0}, placed->context);
    chrome_draw_header(frame, grid);
}
