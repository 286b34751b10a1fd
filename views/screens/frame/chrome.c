#include "views/screens/frame/screen.h"

#include "decode/support/text.h"
#include "views/model/warnings.h"
#include "views/screens/frame/window.h"

#include <inttypes.h>

static struct pen whole_line(const struct frame *frame, int y)
{
    return (struct pen){frame->grid, 1, y, frame->grid->width - 1};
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

static void draw_own_cost(const struct monitor_status *status, struct pen *pen)
{
    struct word cost = format_word("  self %.1f%% %s wake/s", status->own_cpu_percent,
                                   format_rate(status->own_wakes_per_s).text);
    if (status->knows_own_cost && pen_text_width(cost.text) <= pen_room(pen))
        pen_text(pen, GREY, cost.text);
}

static void draw_title_line(const struct frame *frame)
{
    const struct monitor_status *status = frame->status;
    const char *name = status->file_name ? text_base_name(status->file_name)
                                         : fact_single_text(&frame->model->facts, FACT_CAPTURE);
    char machine[96] = "";
    if (frame->machine->cpus.count > 0)
        describe_machine(frame->machine, machine, sizeof machine);

    /* What is happening matters more than the names, so it is measured first, off screen. */
    struct pen pen = whole_line(frame, 0), measure = {frame->grid, 0, -1, 0};
    draw_motion(frame, &measure);
    draw_source(frame, &measure);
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
    draw_source(frame, &pen);
    draw_own_cost(status, &pen);
}

void draw_header(struct frame *frame)
{
    enum { TABS_FROM_LINES = 12 };
    draw_title_line(frame);
    struct pen pen = whole_line(frame, frame->grid->height >= TABS_FROM_LINES ? TAB_LINE : -1);
    for (unsigned tab = 0; tab < TAB_COUNT; tab++) {
        bool is_open = tab == frame->view->tab && !frame->view->shows_help;
        if (is_offered(tab, frame->model))
            pen_print(&pen, is_open ? REVERSE | BOLD : PLAIN, is_open ? "[%u %s]" : " %u %s ",
                      tab + 1, screens[tab]->name);
        frame->view->layout.tab_right[tab] = pen.y < 0 ? 0 : pen.x;
    }
    char label[96] = "";
    if (frame->figures_label[0])
        text_append(label, sizeof label, "figures: %s", frame->figures_label);
    if (pen_text_width(label) < pen_room(&pen))
        pen_right(&pen, pen_room(&pen), GREY, label);
}

void draw_headline(struct frame *frame, int y)
{
    struct pen pen = whole_line(frame, y);
    if (frame->view->message[0])
        pen_left(&pen, pen_room(&pen), CYAN | BOLD, frame->view->message);
    else
        pen_left(&pen, pen_room(&pen), frame->headline_is_alarm ? YELLOW | BOLD : PLAIN,
                 frame->headline);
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

static void draw_keys(const struct frame *frame, const struct screen *screen, struct pen pen)
{
    enum { CLOSING_WIDTH = 16 };
    const struct view *view = frame->view;
    const struct monitor_status *status = frame->status;
    if (view->shows_help) {
        draw_hints(&pen, "↑↓ scroll|PgDn page|Esc back");
        return;
    }
    if (screen->prompt_keys && screen->prompt_keys(frame)) {
        draw_hints(&pen, screen->prompt_keys(frame));
        return;
    }
    const char *own_keys =
        screen->unavailable && screen->unavailable(frame->model) ? "Tab screen" : screen->keys;
    pen.right -= CLOSING_WIDTH;
    if (screen->present_keys && !status->is_loading) {
        draw_hints(&pen, screen->present_keys(frame));
    } else if (view->anchor_ns != NO_TIME) {
        draw_hints(&pen, "←→ extend|v done|z zoom to it|s save it|Esc drop");
    } else if (frame->model->has_events && !status->is_loading && frame->basis != BASIS_NONE) {
        bool still = view->motion == MOTION_STILL;
        draw_hints(&pen, status->is_live ? still ? "Space resume" : "Space freeze"
                         : still         ? "Space play"
                                         : "Space pause|fF speed");
        if (span_length_ns(view->selected_time) > 0)
            draw_hints(&pen, "z zoom to it|s save it|Esc drop");
        else if (view->depth > 0 || view->has_chosen_lengths)
            draw_hints(&pen, "Esc back");
        draw_hints(&pen, own_keys);
        draw_hints(&pen, !status->is_live       ? "s save"
                         : status->is_recording ? "r stop|s save"
                                                : "r record|s save");
        draw_hints(&pen, "v select|m mark|0 all|g regroup");
    } else if (screen->stands_alone && !status->is_loading) {
        draw_hints(&pen, own_keys);
    }
    pen.right += CLOSING_WIDTH;
    draw_hints(&pen, "? help|q quit");
}

void draw_footer(struct frame *frame, const struct screen *screen, struct area *area)
{
    enum { NOTE_LINES = 2, NOTES_FROM_LINES = 12 };
    struct warnings warnings;
    char note[2 * TEXT_LIMIT_BYTES] = "";
    if (area->height < 3)
        return;
    draw_keys(frame, screen, whole_line(frame, area->y + --area->height));

    warnings_collect(frame->model, &warnings);
    const char *problem = frame->status->problem;
    size_t count = warnings.count + (problem != NULL);
    if (count == 0 || frame->view->shows_help)
        return;
    if (count > 1)
        text_append(note, sizeof note, "(1 of %zu; ? shows all) ", count);
    text_append(note, sizeof note, "%s", problem ? problem : warnings.texts[0]);

    struct panel panel = {frame->grid, {area->x, 0, area->width, 0}, 0};
    panel_wrap(&panel, 2, YELLOW, note);
    int lines = MIN(panel.line, area->height >= NOTES_FROM_LINES ? NOTE_LINES : area->height / 6);
    area->height -= lines;
    panel = (struct panel){frame->grid, {area->x, area->y + area->height, area->width, lines}, 0};
    panel_wrap(&panel, 2, YELLOW, note);
    panel.line = 0;
    struct pen pen = panel_line(&panel);
    pen_glyph(&pen, YELLOW | BOLD, '!');
}
