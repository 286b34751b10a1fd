#include "views/screens/panels/residency.h"

#include "views/screens/frame/selection.h"
#include "views/screens/frame/window.h"
#include "views/text/gauge_words.h"
#include "views/widgets/glyph.h"

#include <string.h>

enum {
    SOURCE_WIDTH = 11,
    OWNER_WIDTH = 13,
    SHARES_WIDTH = 56,
    SHORTEST_BAR = 10,
    LONGEST_BAR = 50
};

#define NOTABLE_PERCENT 1.0
/* Not every state has a counter, so what is left of the time need not be spent awake. */
#define REMAINDER_NAME "other"

static const enum gauge_scope scopes[] = {SCOPE_CORE, SCOPE_PACKAGE};

/* From shallow to deep. */
struct counted_states {
    const struct gauge_row *rows[STATE_LIMIT];
    unsigned count;
};

static struct counted_states counted_states_of(const struct model *model, enum gauge_scope scope)
{
    struct counted_states states = {0};
    GAUGE_EACH (row)
        if (row->state && row->scope == scope && model->gauges_seen[row->gauge] &&
            states.count < STATE_LIMIT)
            states.rows[states.count++] = row;
    return states;
}

bool residency_is_counted(const struct model *model, enum gauge_scope scope)
{
    return counted_states_of(model, scope).count > 0;
}

const char *residency_missing(const struct model *model)
{
    if (residency_is_counted(model, SCOPE_CORE) || residency_is_counted(model, SCOPE_PACKAGE))
        return NULL;
    const struct fact *capture = fact_single(&model->facts, FACT_CAPTURE, 0);
    const char *note = fact_note(&model->facts, NOTE_NO_RESIDENCY);
    note = note ? note : fact_note(&model->facts, NOTE_NO_POWER);
    if (capture && capture->event.capture.system == SYSTEM_WINDOWS)
        return "Windows gives no measured states.";
    return note ? note : "No states were measured.";
}

static struct cell glyph_at(const struct timeline *timeline, const struct counted_states *states,
                            const struct gauge_ids *ids, size_t column)
{
    struct time_cell cell = {.holds_suspension =
                                 timeline_row(timeline, CPU_ALL)[column].holds_suspension};
    double left = 1;
    for (unsigned i = 0; i < states->count; i++) {
        double share = gauge_joint_value_at(timeline, states->rows[i], ids, column) / 100;
        if (is_unknown(share))
            continue;
        left -= share;
        cell.shares[ACTIVITY_STATE + i] = (float)share;
        cell.shares[ACTIVITY_BUSY] = (float)MAX(left, 0);
    }
    return glyph_of_cell(&cell, states->count);
}

void residency_draw_timeline(const struct frame *frame, struct pen line, enum gauge_scope scope,
                             const struct gauge_ids *ids)
{
    struct counted_states states = counted_states_of(frame->model, scope);
    struct pen pen = window_pen(frame->view, line);
    for (size_t column = 0; column < frame->timeline->width; column++) {
        struct cell glyph = glyph_at(frame->timeline, &states, ids, column);
        pen_glyph(&pen, glyph.style | window_shade(frame->view, (int)column), glyph.code);
    }
}

struct cell residency_glyph_of(const struct model *model, const struct gauge_row *row)
{
    struct counted_states states = counted_states_of(model, row->scope);
    unsigned index = 0;
    while (index < states.count && states.rows[index] != row)
        index++;
    return glyph_of_activity(ACTIVITY_STATE + index, states.count);
}

void residency_draw_legend(const struct model *model, struct pen *pen, enum gauge_scope scope)
{
    struct counted_states states = counted_states_of(model, scope);
    const char *names[STATE_LIMIT];
    for (unsigned i = 0; i < states.count; i++)
        names[i] = states.rows[i]->state;
    glyph_draw_depths_legend(pen, REMAINDER_NAME, names, states.count);
}

/* What makes up all of some time, from awake to the deepest state. */
struct state_shares {
    struct state_share {
        const char *name;
        double percent;
        struct cell glyph;
    } items[ACTIVITY_COUNT];
    size_t count;
};

static struct state_shares measured_shares(const struct frame *frame, enum gauge_scope scope,
                                           const struct gauge_ids *ids)
{
    struct power_residency residency = power_residency_of(frame->figures, scope, ids);
    struct state_shares shares = {0};
    if (residency.count > 0)
        shares.items[shares.count++] = (struct state_share){REMAINDER_NAME, residency.rest_percent,
                                                            glyph_of_activity(ACTIVITY_BUSY, 0)};
    for (unsigned i = 0; i < residency.count; i++)
        shares.items[shares.count++] =
            (struct state_share){residency.items[i].row->state, residency.items[i].percent,
                                 glyph_of_activity(ACTIVITY_STATE + i, (unsigned)residency.count)};
    return shares;
}

static struct state_shares requested_shares(const struct frame *frame)
{
    const struct selection *selection = &frame->selection;
    struct state_shares shares = {0};
    for (unsigned activity = 0; activity < ACTIVITY_STATE + selection_state_count(selection);
         activity++) {
        double percent = idle_activity_percent(&selection->idle, activity);
        if (activity != ACTIVITY_OFFLINE &&
            (activity >= ACTIVITY_STATE ? percent >= 0 : percent > 0))
            shares.items[shares.count++] = (struct state_share){
                idle_share_name(frame->model, selection->processor, activity), percent,
                glyph_of_activity(activity, glyph_state_count(selection->processor))};
    }
    return shares;
}

static struct word share_words(const struct state_share *share)
{
    if (share->percent > 0 && share->percent < NOTABLE_PERCENT)
        return format_word("%s <1%%", share->name);
    return format_word("%s %.0f%%", share->name, share->percent);
}

/* The greatest comes first, then the deepest, since its absence is news too, then the time awake,
 * and then the rest by size. Returns whether all that are notable fit. */
static bool choose_shares(const struct state_shares *shares, int room,
                          bool is_shown[ACTIVITY_COUNT])
{
    memset(is_shown, 0, ACTIVITY_COUNT * sizeof *is_shown);
    size_t deepest = shares->count - 1;
    for (size_t turn = 0; turn < shares->count; turn++) {
        size_t next = shares->count;
        for (size_t i = 0; i < shares->count; i++)
            if (!is_shown[i] &&
                (next == shares->count || shares->items[i].percent > shares->items[next].percent))
                next = i;
        next = turn > 0 && !is_shown[0] && shares->items[0].percent >= NOTABLE_PERCENT ? 0 : next;
        next = turn > 0 && !is_shown[deepest] ? deepest : next;
        room -= pen_text_width(share_words(&shares->items[next]).text) + (turn > 0 ? 2 : 0);
        if (next != deepest && shares->items[next].percent < NOTABLE_PERCENT)
            break;
        if (room < 0)
            return false;
        is_shown[next] = true;
    }
    return true;
}

static void draw_shares(struct pen *pen, const struct state_shares *shares)
{
    bool is_shown[ACTIVITY_COUNT];
    if (shares->count == 0)
        pen_text(pen, GREY, "-");
    bool fits = choose_shares(shares, pen_room(pen), is_shown);
    if (!fits)
        choose_shares(shares, pen_room(pen) - pen_text_width("  …"), is_shown);
    for (size_t i = 0; i < shares->count; i++) {
        if (!is_shown[i])
            continue;
        pen_text(pen, PLAIN, share_words(&shares->items[i]).text);
        pen->x += 2;
    }
    if (!fits) /* or they would seem not to add up */
        pen_text(pen, GREY, "…");
}

void residency_draw_shares(const struct frame *frame, struct pen *pen, enum gauge_scope scope,
                           const struct gauge_ids *ids)
{
    struct state_shares shares = measured_shares(frame, scope, ids);
    draw_shares(pen, &shares);
}

/* A bar of them all, where there is room, and then their figures. */
static void draw_bar_and_shares(struct pen pen, const struct state_shares *shares)
{
    int width = MIN(pen_room(&pen) - SHARES_WIDTH, LONGEST_BAR), left = pen.x;
    double percent = 0;
    if (width >= SHORTEST_BAR) {
        ARRAY_EACH (share, shares) {
            percent = MIN(percent + share->percent, 100);
            pen_repeat(&pen, share->glyph.style, share->glyph.code,
                       left + (int)(percent / 100 * width + 0.5) - pen.x);
        }
        pen.x = left + width + 2;
    }
    draw_shares(&pen, shares);
}

static bool has_line_for(const struct frame *frame, enum gauge_scope scope)
{
    return frame->selection.lane != CPU_PLATFORM && residency_is_counted(frame->model, scope);
}

/* The cores or packages of the selected CPUs. The caller frees them. */
static struct gauge_ids selected_ids(const struct frame *frame, enum gauge_scope scope)
{
    struct gauge_ids ids = {0};
    for (size_t i = 0; i < selection_cpu_count(frame, &frame->selection); i++) {
        const struct cpu_place *place =
            &machine_cpu(frame->machine, selection_cpu(frame, &frame->selection, i))->place;
        int64_t id = (int64_t)(scope == SCOPE_CORE ? place->core : place->package) - 1;
        size_t at = ARRAY_POSITION(&ids, id);
        if (id >= 0 && (at == ids.count || ids.items[at] != id))
            *ARRAY_INSERT(&ids, at) = id;
    }
    return ids;
}

static void draw_measured_lines(const struct frame *frame, struct panel *panel, int source_width)
{
    for (size_t i = 0; i < COUNT_OF(scopes); i++) {
        if (!has_line_for(frame, scopes[i]))
            continue;
        struct gauge_ids ids = selected_ids(frame, scopes[i]);
        struct state_shares shares = measured_shares(frame, scopes[i], &ids);
        struct word owner =
            ids.count == 1
                ? gauge_words_owner(&frame->model->facts, scopes[i], (unsigned)ids.items[0])
                : format_word("%zu %s", ids.count, gauge_words_list_key(scopes[i]));
        struct pen pen = panel_line(panel);
        pen_left(&pen, source_width, CYAN | BOLD, "measured");
        pen_left(&pen, OWNER_WIDTH - (source_width ? 0 : 2), PLAIN, owner.text);
        draw_bar_and_shares(pen, &shares);
        ARRAY_FREE(&ids);
    }
}

void residency_draw_panel(const struct frame *frame, struct panel *panel, const void *context)
{
    struct state_shares requested = requested_shares(frame);
    (void)context;
    panel_title(panel, "%s: what the OS requested, and what the hardware measured",
                frame->selection.name);
    struct pen pen = panel_line(panel);
    pen_left(&pen, SOURCE_WIDTH, MAGENTA | BOLD, "requested");
    pen_left(&pen, OWNER_WIDTH - 1, PLAIN, frame->selection.name);
    pen.x++;
    draw_bar_and_shares(pen, &requested);
    draw_measured_lines(frame, panel, SOURCE_WIDTH);
}

void residency_draw_measured(const struct frame *frame, struct panel *panel)
{
    panel_title(panel, "Measured by the hardware");
    draw_measured_lines(frame, panel, 0);
}

int residency_measured_lines(const struct frame *frame)
{
    int lines = has_line_for(frame, SCOPE_CORE) + has_line_for(frame, SCOPE_PACKAGE);
    return lines > 0 ? 1 + lines : 0;
}
