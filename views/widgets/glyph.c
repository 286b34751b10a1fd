#include "views/widgets/glyph.h"

/* Below this share of a cell, the deepest state is drawn as mixed. */
#define MOSTLY 0.9f

static const struct cell mixed = {U'░', GREEN}, suspended = {'z', BLUE | BOLD};

unsigned glyph_state_count(const struct processor *processor)
{
    if (!processor)
        return 0;
    return processor->state_count + (processor->state_count == 1 && processor->states[0].polls);
}

struct cell glyph_of_activity(unsigned activity, unsigned state_count)
{
    static const struct cell plain[ACTIVITY_STATE] = {
        [ACTIVITY_BUSY] = {U'█', RED},
        [ACTIVITY_UNKNOWN] = {'?', MAGENTA | BOLD},
        [ACTIVITY_OFFLINE] = {'x', GREY},
        [ACTIVITY_IDLE] = {U'·', PLAIN},
    };
    if (activity < ACTIVITY_STATE)
        return plain[activity];
    unsigned index = activity - ACTIVITY_STATE;
    if (index + 1 >= state_count)
        return (struct cell){U'·', GREEN};
    return index < state_count / 2 ? (struct cell){U'▓', YELLOW} : (struct cell){U'▒', CYAN};
}

struct cell glyph_of_offline(const struct time_cell *cell)
{
    return cell->holds_suspension ? suspended : glyph_of_activity(ACTIVITY_OFFLINE, 0);
}

struct cell glyph_of_activity_in(const struct machine *machine, unsigned activity,
                                 unsigned state_count, struct span span)
{
    return activity == ACTIVITY_OFFLINE && machine_suspended_ns(machine, span) > 0
               ? suspended
               : glyph_of_activity(activity, state_count);
}

struct cell glyph_of_cell(const struct time_cell *cell, unsigned state_count)
{
    const float *shares = cell->shares;
    float online = shares[ACTIVITY_BUSY];
    unsigned commonest = ACTIVITY_IDLE;
    for (unsigned activity = ACTIVITY_IDLE; activity < ACTIVITY_COUNT; activity++) {
        online += shares[activity];
        commonest = shares[activity] > shares[commonest] ? activity : commonest;
    }
    if (shares[ACTIVITY_UNKNOWN] > 0)
        return glyph_of_activity(ACTIVITY_UNKNOWN, state_count);
    if (shares[ACTIVITY_OFFLINE] > online || cell->holds_suspension)
        return glyph_of_offline(cell);
    if (online <= 0)
        return (struct cell){' ', PLAIN};
    if (shares[ACTIVITY_BUSY] >= online / 2)
        return glyph_of_activity(ACTIVITY_BUSY, state_count);
    struct cell glyph = glyph_of_activity(commonest, state_count);
    return glyph.code == U'·' && shares[commonest] < online * MOSTLY ? mixed : glyph;
}

static void legend_entry(struct pen *pen, struct cell glyph, const char *name)
{
    if (pen_room(pen) < pen_text_width(name) + 2)
        return;
    pen_glyph(pen, glyph.style, glyph.code);
    pen_print(pen, GREY, " %s  ", name);
}

/* All but the deepest of `count` states. */
static void draw_shallow_legend(struct pen *pen, const char *const *names, unsigned count)
{
    for (unsigned first = 0, last = 0; first + 1 < count; first = ++last) {
        struct cell glyph = glyph_of_activity(ACTIVITY_STATE + first, count);
        while (glyph_of_activity(ACTIVITY_STATE + last + 1, count).code == glyph.code)
            last++;
        struct bytes range = {0};
        bytes_printf(&range, "%s", names[first]);
        if (last > first)
            bytes_printf(&range, last > first + 1 ? " to %s" : ", %s", names[last]);
        legend_entry(pen, glyph, (const char *)range.items);
        ARRAY_FREE(&range);
    }
}

void glyph_draw_depths_legend(struct pen *pen, const char *awake_name, const char *const *names,
                              unsigned count)
{
    legend_entry(pen, glyph_of_activity(ACTIVITY_BUSY, count), awake_name);
    draw_shallow_legend(pen, names, count);
    if (count > 0 && !names[count - 1])
        return;
    legend_entry(pen, mixed, "mixed");
    if (count > 0)
        legend_entry(pen, glyph_of_activity(ACTIVITY_STATE + count - 1, count), names[count - 1]);
}

void glyph_draw_legend(struct pen *pen, const struct processor *processor,
                       const bool present[ACTIVITY_COUNT])
{
    unsigned count = glyph_state_count(processor);
    const char *names[STATE_LIMIT] = {0};
    for (unsigned state = 0; processor && state < processor->state_count; state++)
        names[state] = processor->states[state].name;
    glyph_draw_depths_legend(pen, "busy", names, count);
    if (count == 0 || present[ACTIVITY_IDLE])
        legend_entry(pen, glyph_of_activity(ACTIVITY_IDLE, count),
                     count ? "state not known" : "idle");
    if (present[ACTIVITY_UNKNOWN])
        legend_entry(pen, glyph_of_activity(ACTIVITY_UNKNOWN, count), "unknown or lost");
    if (present[ACTIVITY_OFFLINE])
        legend_entry(pen, glyph_of_activity(ACTIVITY_OFFLINE, count), "offline");
}

void glyph_draw_suspension_legend(struct pen *pen)
{
    legend_entry(pen, suspended, "suspended");
}

/* The top eighth stays empty, so that full lanes do not run together. */
struct cell glyph_of_value(double value, double top, unsigned colour, int row, int height)
{
    if (is_unknown(value))
        return (struct cell){' ', PLAIN};
    if (value <= 0)
        return (struct cell){row == 0 ? U'·' : ' ', GREY};
    return (struct cell){
        pen_column_glyph(MIN(value / top, 1) * (1 - 1 / (8.0 * height)), row, height),
        (uint8_t)colour};
}
