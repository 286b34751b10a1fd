#include "views/screens/frame/help.h"

#include "views/model/warnings.h"
#include "views/screens/frame/keys.h"

#include <stdio.h>

enum { TERM_WIDTH = 11, TWO_COLUMNS_WIDTH = 140 };

static const struct term terms[] = {
    {"Timelines", "█", "Busy for half of the cell or more. More ink means more awake."},
    {NULL, "▓ ▒", "Mostly in a shallow, or a middling, idle state."},
    {NULL, "░", "Mostly in the deepest state, but for less than 90% of the cell."},
    {NULL, "·", "In the deepest state, or idle in a state that the source does not name."},
    {NULL, "?", "Some of the cell is unknown: events were lost, or the history had no room."},
    {NULL, "x z", "Offline; suspended, while the whole machine sleeps or hibernates."},
    {NULL, "▲ ━ A", "Under the timelines: the cursor, the selection and the marks."},

    {"Rows", "P E L",
     "A performance, efficiency or low-power core. A bracket joins one core's threads."},
    {NULL, "all",
     "Idle while every online CPU is, in the shallowest of their states. A package "
     "can sleep only then, but this is not package residency."},
    {NULL, "platform", "Windows's platform idle states, as in Modern Standby."},
    {NULL, "LLC", "The CPUs that share a last-level cache. S0, S1 are sockets."},
    {NULL, "now", "In a group: one cell for each of its CPUs, at the cursor or now."},
    {NULL, "worst", "The CPU that a group's timeline follows: the one that sleeps most lightly."},

    {"Columns", "busy%", "The share of online time that was not idle. Failed entries count here."},
    {NULL, "C1% ...",
     "The share in each state that the OS requested. The hardware may have "
     "chosen another: this is not hardware residency."},
    {NULL, "off limit", "The state is disabled; it wakes too slowly for a latency limit."},
    {NULL, "state?%", "Idle in a state that is not known, such as a sleep from before the start."},
    {NULL, "rest%", "The states for which there is no room, added together."},
    {NULL, "?%", "Unknown time. With it, a row adds up to 100."},
    {NULL, "wake/s", "Idle periods that ended, a second. A group, and \"all\", add their CPUs up."},
    {NULL, "ends/s", "One source's part of wake/s."},
    {NULL, "wakeups/s", "How often threads stopped waiting, whether or not a CPU was idle."},
    {NULL, "joint/s", "How often a period ended in which all CPUs were idle together."},
    {NULL, "mean", "The mean length of the idle periods: for \"all\", of the joint ones."},
    {NULL, "longest", "The longest of them."},
    {NULL, "by count", "The share of idle periods that had this length."},
    {NULL, "by time", "The share of idle time spent in periods of this length."},
    {NULL, "pays off", "A state's break-even length: a shorter sleep in it wastes energy."},
    {NULL, "latency", "How long the state takes to wake from. \"power\" is the firmware's figure."},
    {NULL, "-", "Not known. It never means zero."},

    {"Header", "lag", "How far the screen is behind, since Windows delivers its events late."},
    {NULL, "W",
     "The mean watts of the processor's packages, or else of the platform. \"battery\" is what "
     "the whole machine draws from it."},

    {"Basis", "transitions", "Every idle entry and exit was logged, so the figures are exact."},
    {NULL, "switches",
     "Idle runs from a switch to the idle thread until the next switch. That "
     "includes interrupts, and may hold many sleeps in several states."},
    {NULL, "counters", "Totals polled at each refresh: shares, but no periods or lengths."},
    {NULL, "samples",
     "Estimated from a profiler's CPU samples: shares, but no periods or wake-ups."},
    {0},
};

static void draw_term(struct panel *panel, const struct term *term)
{
    if (term->group)
        panel_title(panel, "%s", term->group);
    struct pen pen = panel_line(panel);
    pen_text(&pen, CYAN | BOLD, term->name);
    panel->line--;
    panel_wrap(panel, TERM_WIDTH + 1, PLAIN, term->meaning);
}

static void draw_notes(const struct frame *frame, struct panel *panel)
{
    struct warnings warnings;
    const char *problem = frame->status->problem;
    warnings_collect(frame->model, &warnings);
    if (warnings.count > 0 || problem)
        panel_title(panel, "Warnings");
    if (problem)
        panel_wrap(panel, 0, YELLOW, problem);
    for (size_t i = 0; i < warnings.count; i++)
        panel_wrap(panel, 0, YELLOW, warnings.texts[i]);
    const char *no_watts = fact_note(&frame->model->facts, NOTE_NO_ENERGY);
    if (no_watts && !frame->model->gauges_seen[GAUGE_ZONE_WATTS]) {
        panel_title(panel, "Why the processor has no watts");
        panel_wrap(panel, 0, PLAIN, no_watts);
    }
}

static void draw_bindings(struct panel *panel, const struct binding *binding)
{
    for (; binding && binding->label; binding++)
        draw_term(panel, &(struct term){binding->group, binding->label, binding->help});
}

static void draw_terms(struct panel *panel, const struct term *term)
{
    for (; term && term->name; term++)
        draw_term(panel, term);
}

/* The open screen's own come first, here and among the terms. */
static void draw_keys(const struct frame *frame, struct panel *panel)
{
    draw_notes(frame, panel);
    draw_bindings(panel, frame->screen->bindings);
    for (const struct binding *const *table = shared_bindings; *table; table++)
        draw_bindings(panel, *table);
    ARRAY_EACH (slot, &frame->view->slots)
        if (view_slot_of(frame->view, frame->model, slot->tab))
            draw_bindings(panel, slot->screen->global_bindings);
}

static void draw_meanings(const struct frame *frame, struct panel *panel)
{
    draw_terms(panel, frame->screen->terms);
    draw_terms(panel, terms);
}

struct help_column {
    bool has_keys, has_meanings;
};

static void draw_column(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct help_column *column = context;
    panel->line = -frame->view->help_scroll;
    if (column->has_keys)
        draw_keys(frame, panel);
    if (column->has_meanings)
        draw_meanings(frame, panel);
}

/* Returns its length in lines. */
static int place_column(struct view *view, const struct frame *frame, struct area area,
                        const struct help_column *column)
{
    struct panel measure = {&(struct grid){0}, {.width = area.width}, 0};
    draw_column(frame, &measure, column);
    view_place(view, area, draw_column, column);
    return measure.line + view->help_scroll;
}

void help_lay_out(struct view *view, struct frame *frame, struct area area)
{
    static const struct help_column both = {true, true}, keys = {true, false},
                                    meanings = {false, true};
    bool is_wide = area.width >= TWO_COLUMNS_WIDTH;
    int left_lines =
        is_wide ? place_column(view, frame, view_take_left(view, &area, area.width / 2), &keys) : 0;
    int lines = place_column(view, frame, area, is_wide ? &meanings : &both);
    lines = MAX(lines, left_lines);
    view->help_scroll = CLAMP(view->help_scroll, 0, lines - area.height);
    if (lines > area.height)
        snprintf(frame->headline, sizeof frame->headline, "Help: lines %d to %d of %d",
                 view->help_scroll + 1, view->help_scroll + area.height, lines);
}
