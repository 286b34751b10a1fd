#include "views/screens/frame/chrome.h"

#include "decode/support/text.h"
#include "views/model/power/power.h"
#include "views/model/warnings.h"
#include "views/screens/frame/window.h"
#include "views/text/download_words.h"

#include <inttypes.h>
#include <math.h>

/* A lower screen has only the title line above it. */
enum { ROOMY_LINES = 12, HEADLINE_LINE = 2, WARNING_INDENT = 2 };
/* Its usual width. By its present one, the battery's watts would come and go. */
enum { OWN_COST_WIDTH = 25 };

static struct pen whole_line(struct grid *grid, int y)
{
    return (struct pen){grid, 1, y, grid->width - 1};
}

static struct word time_of_day(const struct frame *frame, int64_t time_ns)
{
    const struct fact *capture = fact_single(&frame->model->facts, FACT_CAPTURE, 0);
    if (!capture || capture->event.capture.start_unix_ns == 0)
        return format_clock(time_ns);
    int64_t unix_s = (to_ns(capture->event.capture.start_unix_ns, 1) + time_ns) / NS_PER_S;
    return format_word("%s",
                       strchr(format_date(unix_s + frame->status->utc_offset_s).text, ' ') + 1);
}

static struct word speed_name(int speed)
{
    return speed >= 0 ? format_word("%d×", 1 << speed) : format_word("1/%d×", 1 << -speed);
}

static void draw_motion(const struct frame *frame, struct pen *pen)
{
    const struct view *view = frame->view;
    const struct monitor_status *status = frame->status;
    struct span span = frame->model->span;
    if (status->is_loading) {
        pen_text(pen, CYAN | BOLD, "READING");
    } else if (!status->is_live && !frame->model->has_events) {
        pen_text(pen, GREY, "no timeline");
    } else if (!status->is_live) {
        bool playing = view->motion == MOTION_PLAYING;
        pen_text(pen, (playing ? GREEN : CYAN) | BOLD, playing ? "PLAYING " : "PAUSED ");
        if (playing || view->speed != 0)
            pen_print(pen, PLAIN, "%s ", speed_name(view->speed).text);
        if (view->cursor_ns != NO_TIME)
            pen_print(pen, PLAIN, "%s/", format_clock(view->cursor_ns - span.from_ns).text);
        pen_text(pen, PLAIN, format_clock(span_length_ns(span)).text);
    } else if (view->motion == MOTION_FOLLOWING) {
        pen_text(pen, GREEN | BOLD, "LIVE ");
        pen_text(pen, PLAIN, time_of_day(frame, span.to_ns).text);
    } else {
        pen_text(pen, CYAN | BOLD, "FROZEN ");
        pen_print(pen, PLAIN, "%s", time_of_day(frame, view->frozen_ns).text);
        if (!status->is_recording)
            pen_text(pen, GREY, " still collecting");
    }
    if (frame->takes_stacks)
        pen_text(pen, RED | BOLD, "  STACKS");
    if (status->is_recording) {
        pen_text(pen, RED | BOLD, "  REC ");
        pen_print(pen, PLAIN, "%s %s", format_clock(status->recorded_ns).text,
                  format_bytes(status->recorded_bytes).text);
    }
}

static struct word lag_name(int64_t lag_ns)
{
    return lag_ns < 100 * NS_PER_S ? format_word("%.1f s", (double)lag_ns / NS_PER_S)
                                   : format_length(lag_ns);
}

static void draw_source(const struct frame *frame, struct pen *pen)
{
    uint64_t lost = model_counts(frame->model).lost;
    const char *collector = fact_single_text(&frame->model->facts, FACT_BASIS);
    if (frame->status->is_loading || !collector[0])
        return;
    pen_print(pen, GREY, "  %s  ", collector);
    if (frame->status->lag_ns > 0)
        pen_print(pen, GREY, "lag %s  ", lag_name(frame->status->lag_ns).text);
    pen_print(pen, lost ? MAGENTA | BOLD : GREY, "lost %" PRIu64, lost);
}

static struct word own_cost_words(const struct monitor_status *status)
{
    if (!status->knows_own_cost)
        return (struct word){""};
    return format_word("  self %.1f%% %s wakeups/s", status->own_cpu_percent,
                       format_rate(status->own_wakes_per_s).text);
}

/* Always as wide, so that what follows holds still. */
static struct word watts_words(const char *whose, double watts)
{
    if (is_unknown(watts))
        return (struct word){""};
    return format_word("  %s%4.*f W", whose, (watts < 99.95) + (watts < 9.995), watts);
}

/* Whole or not at all, and only if `kept_width` is left for what follows. */
static void draw_if_room(struct pen *pen, int kept_width, unsigned style, struct word word)
{
    if (pen_text_width(word.text) + kept_width <= pen_room(pen))
        pen_text(pen, style, word.text);
}

static void draw_title_line(const struct frame *frame, struct pen pen)
{
    const struct monitor_status *status = frame->status;
    const char *name = status->file_name ? text_base_name(status->file_name)
                                         : fact_single_text(&frame->model->facts, FACT_CAPTURE);
    char machine[96] = "";
    if (frame->machine->cpus.count > 0)
        rows_describe_machine(frame->machine, machine, sizeof machine);

    /* What is happening matters more than the names, so it is measured first, off screen. */
    struct pen measure = {pen.grid, 0, -1, 0};
    draw_source(frame, &measure);
    int source_width = measure.x;
    draw_motion(frame, &measure);
    struct word battery = watts_words("battery ", frame->battery_watts);
    struct word watts = is_unknown(frame->watts) ? battery : watts_words("", frame->watts);
    pen_text(&measure, PLAIN, watts.text);
    pen_text(&pen, BOLD, "waketop  ");
    int room = pen_room(&pen) - measure.x - 2;
    bool shows_machine = room - pen_text_width(machine) - 2 >= MIN(pen_text_width(name), 12);
    room -= shows_machine ? pen_text_width(machine) + 2 : 0;
    if (name[0] && room > 3) {
        pen_left(&pen, MIN(pen_text_width(name), room), PLAIN, name);
        pen.x += 2;
    }
    if (shows_machine && machine[0])
        pen_print(&pen, PLAIN, "%s  ", machine);
    draw_motion(frame, &pen);
    draw_if_room(&pen, source_width, BOLD, watts);
    int width_with_cost = source_width + (status->is_live ? OWN_COST_WIDTH : 0);
    if (!is_unknown(frame->watts))
        draw_if_room(&pen, width_with_cost <= pen_room(&pen) ? width_with_cost : source_width,
                     PLAIN, battery);
    draw_source(frame, &pen);
    draw_if_room(&pen, 0, GREY, own_cost_words(status));
}

static void draw_tabs(const struct frame *frame, struct pen pen)
{
    ARRAY_EACH (slot, &frame->view->slots) {
        bool is_open = slot->tab == frame->view->tab && !frame->view->shows_help;
        if (slot->label.width > 0)
            pen_print(&pen, is_open ? REVERSE | BOLD : PLAIN, is_open ? "[%u %s]" : " %u %s ",
                      slot->tab + 1, slot->screen->name);
    }
    char label[96] = "";
    if (frame->figures_label[0])
        text_append(label, sizeof label, "figures: %s", frame->figures_label);
    const char *shown = pen_text_width(label) < pen_room(&pen) ? label : frame->figures_label;
    if (pen_text_width(shown) < pen_room(&pen))
        pen_right(&pen, pen_room(&pen), GREY, shown);
}

/* The list whose filter is being typed, or NULL. */
static const struct list *edited_list(const struct view *view)
{
    const struct list *list = view->layout.active_list;
    return list && list->is_editing ? list : NULL;
}

static void draw_headline(const struct frame *frame, struct pen pen)
{
    const struct list *edited = edited_list(frame->view);
    char prompt[LIST_FILTER_BYTES + 16] = "";
    if (edited)
        text_append(prompt, sizeof prompt, "Filter: %s_", edited->filter);
    if (edited || frame->view->message[0])
        pen_left(&pen, pen_room(&pen), CYAN | BOLD, edited ? prompt : frame->view->message);
    else
        pen_left(&pen, pen_room(&pen), frame->headline_is_alarm ? YELLOW | BOLD : PLAIN,
                 frame->headline);
}

void chrome_draw_header(const struct frame *frame, struct grid *grid)
{
    draw_title_line(frame, whole_line(grid, 0));
    if (frame->height >= ROOMY_LINES) {
        draw_tabs(frame, whole_line(grid, TAB_LINE));
        draw_headline(frame, whole_line(grid, HEADLINE_LINE));
    } else if (frame->view->message[0] || edited_list(frame->view)) {
        draw_headline(frame, whole_line(grid, 0));
    }
}

/* Draws the hints of a "KEY what it does|..." list that fit. */
static void draw_hints(struct pen *pen, const char *hints)
{
    while (*hints) {
        int length = (int)strcspn(hints, "|"), key_length = (int)strcspn(hints, " ");
        struct word hint = format_word("%.*s", length, hints);
        if (pen_text_width(hint.text) <= pen_room(pen)) {
            pen_print(pen, BOLD, "%.*s", key_length, hints);
            pen_print(pen, GREY, "%s", hint.text + key_length);
            pen->x += 2;
        }
        hints += length + (hints[length] == '|');
    }
}

static void draw_list_hints(const struct frame *frame, struct pen *pen)
{
    const struct frame_layout *layout = &frame->view->layout;
    const struct list *list = layout->active_list;
    if (list->hints) {
        draw_hints(pen, list->hints);
    } else {
        draw_hints(pen, "↑↓ row");
        draw_hints(pen, list->can_sort ? "o order" : "");
        draw_hints(pen, list->can_filter ? "/ filter" : "");
        draw_hints(pen, layout->shows_time || list->filter[0] ? "Esc back" : "");
    }
    draw_hints(pen, frame->list_keys ? frame->list_keys : "");
    draw_hints(pen, layout->lists.count > 1 ? "l next list" : "");
    draw_hints(pen, list->is_tree && !list->hints ? "Enter expand" : "");
}

static const char *motion_hint(const struct frame *frame)
{
    bool is_still = frame->view->motion == MOTION_STILL;
    if (frame->status->is_live)
        return is_still ? "Space resume" : "Space freeze";
    return is_still ? "Space play" : "Space pause|fF speed";
}

static void draw_time_hints(const struct frame *frame, const char *own_keys, struct pen *pen)
{
    const struct view *view = frame->view;
    const struct frame_layout *layout = &view->layout;
    const struct monitor_status *status = frame->status;
    draw_hints(pen, motion_hint(frame));
    if (span_length_ns(view->selected_time) > 0)
        draw_hints(pen, "z zoom to it|s save it|Esc drop");
    else if (view->depth > 0 || frame->can_go_back)
        draw_hints(pen, "Esc back");
    draw_hints(pen, layout->lists.count > 0 && !layout->active_list ? "l list" : "");
    draw_hints(pen, own_keys);
    draw_hints(pen, !status->is_live       ? "s save"
                    : status->is_recording ? "r stop|s save"
                                           : "r record|s save");
    draw_hints(pen, "v select|m mark|0 all|g regroup");
}

static void draw_screen_hints(const struct frame *frame, struct pen *pen)
{
    const struct screen *screen = frame->screen;
    const char *own_keys =
        screen->unavailable && screen->unavailable(frame->model) ? "Tab screen" : frame->keys;
    if (screen->present_keys) {
        draw_hints(pen, screen->present_keys(frame));
    } else if (frame->view->anchor_ns != NO_TIME) {
        draw_hints(pen, "←→ extend|v done|z zoom to it|s save it|Esc drop");
    } else if (frame->focus) {
        draw_list_hints(frame, pen);
        draw_hints(pen, frame->view->layout.shows_time ? motion_hint(frame) : "Tab screen");
    } else if (frame->model->has_events && frame->basis != BASIS_NONE) {
        draw_time_hints(frame, own_keys, pen);
    } else if (screen->stands_alone) {
        draw_hints(pen, own_keys);
    }
}

/* Those of the help or a prompt, which take every key; or NULL. */
static const char *only_hints(const struct frame *frame)
{
    if (frame->view->shows_help)
        return "↑↓ scroll|PgDn page|Esc back";
    if (edited_list(frame->view))
        return "Enter done|Esc cancel";
    return frame->screen->prompt_keys ? frame->screen->prompt_keys(frame) : NULL;
}

/* The file's name gives way to the figures and the key. */
static void draw_download(const struct monitor_status *status, struct pen *pen)
{
    enum { NAME_WIDTH = 32, AMOUNT_WIDTH = 16 };
    static const char hint[] = "X cancel";
    struct word amount =
        download_words_amount(status->download.received_bytes, status->download.total_bytes);
    int name_width = MIN(pen_text_width(status->download.name), NAME_WIDTH);
    int rest_width = 2 + AMOUNT_WIDTH + 2 + pen_text_width(hint);
    if (pen_room(pen) >=
        rest_width + pen_text_width("Downloading ") + MIN(name_width, NAME_WIDTH / 2))
        pen_text(pen, CYAN, "Downloading ");
    pen_left(pen, CLAMP(pen_room(pen) - rest_width, 0, name_width), CYAN | BOLD,
             status->download.name);
    pen_print(pen, CYAN, "  %-*s  ", AMOUNT_WIDTH, amount.text);
    draw_hints(pen, hint);
}

static void draw_keys(const struct frame *frame, struct panel *panel, const void *context)
{
    enum { CLOSING_WIDTH = 16 };
    struct pen pen = panel_line(panel);
    const char *hints = only_hints(frame);
    (void)context;
    pen.right -= CLOSING_WIDTH;
    if (!hints && frame->status->download.name[0])
        draw_download(frame->status, &pen);
    if (!hints && !frame->status->is_loading)
        draw_screen_hints(frame, &pen);
    pen.right += CLOSING_WIDTH;
    draw_hints(&pen, hints ? hints : "? help|q quit");
}

static void draw_warning(const struct frame *frame, struct panel *panel, const void *context)
{
    struct panel first = *panel;
    struct pen pen = panel_line(&first);
    (void)context;
    panel_wrap(panel, WARNING_INDENT, YELLOW, frame->warning);
    pen_glyph(&pen, YELLOW | BOLD, '!');
}

static void place_warning(struct view *view, struct frame *frame, struct area *area)
{
    enum { WARNING_LINES = 2 };
    struct warnings warnings;
    warnings_collect(frame->model, &warnings);
    const char *problem = frame->status->problem;
    size_t count = warnings.count + (problem != NULL);
    if (count == 0)
        return;
    if (count > 1)
        text_append(frame->warning, sizeof frame->warning, "(1 of %zu; ? shows all) ", count);
    text_append(frame->warning, sizeof frame->warning, "%s", problem ? problem : warnings.texts[0]);
    int lines = panel_wrapped_lines(area->width, WARNING_INDENT, frame->warning);
    lines = MIN(lines, area->height >= ROOMY_LINES ? WARNING_LINES : area->height / 6);
    view_place(view, area_take_bottom(area, lines), draw_warning, NULL);
}

static void place_tabs(struct view *view, const struct frame *frame)
{
    int x = 1;
    ARRAY_EACH (slot, &view->slots) {
        bool is_shown =
            frame->height >= ROOMY_LINES && view_slot_of(view, frame->model, slot->tab) == slot;
        struct word label = format_word("[%u %s]", slot->tab + 1, slot->screen->name);
        slot->label = (struct area){x, TAB_LINE, is_shown ? pen_text_width(label.text) : 0, 1};
        x += slot->label.width;
    }
}

struct area chrome_lay_out(struct view *view, struct frame *frame)
{
    struct area area = {0, 0, frame->width, frame->height};
    place_tabs(view, frame);
    area_take_top(&area, frame->height >= ROOMY_LINES ? HEADLINE_LINE + 1 : 1);
    if (area.height < 3)
        return area;
    view_place(view, area_take_bottom(&area, 1), draw_keys, NULL);
    if (!view->shows_help)
        place_warning(view, frame, &area);
    return area;
}

void chrome_query_watts(struct frame *frame)
{
    struct model *model = frame->model;
    const struct figures *figures = frame->figures;
    char label[sizeof frame->figures_label];
    frame->watts = frame->battery_watts = NAN;
    if (frame->status->is_loading ||
        (!model->gauges_seen[GAUGE_WATTS] && !model->gauges_seen[GAUGE_BATTERY_WATTS]))
        return;
    if (!figures)
        figures =
            model_figures(model, window_figures_span(frame->view, model, label, sizeof label));
    frame->battery_watts = power_draw_of(figures, GAUGE_BATTERY_WATTS, 0).watts;
    if (power_basis(model) != WATTS_BATTERY)
        frame->watts = power_draw_of(figures, GAUGE_WATTS, 0).watts;
}
