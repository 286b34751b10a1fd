/* The Idle screen of a dump: no timeline, but the kernel's own totals since boot. */
#include "views/screens/dump/screen.h"

#include "decode/support/text.h"
#include "views/widgets/glyph.h"

#include <math.h>

enum { SHARE_WIDTH = 8, SIDE_BY_SIDE_WIDTH = 100, LIST_LINES = 7, SHORTEST_BAR = 10 };

static bool has_tables_only(const struct model *model)
{
    if (!dump_is_present(model) || model_basis(model) != BASIS_NONE)
        return false;
    ARRAY_EACH (fact, &model->facts.all)
        if (fact->event.kind == FACT_IDLE_STATE || fact->event.kind == FACT_ACCOUNT)
            return true;
    return false;
}

/* NaN when it is not known. */
static double share_of_uptime(const struct model *model, unsigned cpu, unsigned state)
{
    struct account account = {0};
    int64_t uptime_ns = dump_item_ns(dump_item(model, ITEM_UPTIME_NS));
    if (!idle_account_add(&account, model, cpu, state) ||
        MAX(account.total_ns, uptime_ns) >= TIME_LIMIT_NS)
        return NAN;
    return (double)account.total_ns / (double)uptime_ns;
}

/* The states from the deepest, and then as busy whatever of the uptime they leave. */
static void draw_shares(const struct model *model, const struct processor *processor,
                        struct pen *pen)
{
    int width = pen_room(pen), drawn = 0;
    double sum = 0;
    for (unsigned state = processor->state_count; state-- > 0;) {
        struct cell glyph = glyph_of_activity(ACTIVITY_STATE + state, processor->state_count);
        sum += share_of_uptime(model, (unsigned)processor->cpu, state);
        if (is_unknown(sum))
            return;
        int cells = (int)(MIN(sum, 1) * width + 0.5) - drawn;
        pen_repeat(pen, glyph.style, glyph.code, cells);
        drawn += cells;
    }
    struct cell busy = glyph_of_activity(ACTIVITY_BUSY, processor->state_count);
    pen_repeat(pen, busy.style, busy.code, processor->state_count > 0 ? width - drawn : 0);
}

static void draw_cpus(struct frame *frame, struct panel *panel)
{
    const struct processor *widest = machine_cpu(frame->machine, CPU_ALL);
    unsigned state_count = frame->machine->state_count;
    struct pen title = panel_title(panel, "Share of the uptime"), pen = panel_line(panel);
    struct cpu_list list = cpu_list_place(frame, panel);
    draw_rows_in_sight(title, list.first, list.end, frame->machine->cpus.count);
    pen_left(&pen, CPU_LABEL_WIDTH - 2, GREY, " CPU");
    for (unsigned state = 0; state < state_count; state++)
        pen_right(&pen, SHARE_WIDTH, GREY,
                  format_word("%s%%", machine_activity_name(widest, ACTIVITY_STATE + state)).text);
    for (size_t row = list.first; row < list.end; row++) {
        pen = panel_line(panel);
        unsigned cpu = cpu_list_label(frame, row, &pen);
        pen.x -= 2;
        for (unsigned state = 0; state < state_count; state++)
            pen_right(&pen, SHARE_WIDTH, PLAIN,
                      format_percent(100 * share_of_uptime(frame->model, cpu, state)).text);
        pen.x += 2;
        if (pen_room(&pen) >= SHORTEST_BAR)
            draw_shares(frame->model, frame->view->rows.order.items[row], &pen);
    }
}

static void draw_state_table(struct frame *frame, struct panel *panel,
                             const struct processor *processor)
{
    static const int widths[STATE_CELL_COUNT] = {7, 8, 9, 9, 9, 7, 9, 9};
    panel_title(panel, "CPU %u: states", (unsigned)processor->cpu);
    struct pen pen = panel_line(panel);
    pen.x += 2;
    for (size_t i = 0; i < STATE_CELL_COUNT && widths[i] <= pen_room(&pen); i++)
        (i ? pen_right : pen_left)(&pen, widths[i], GREY, state_column_titles[i]);
    for (unsigned state = 0; state < processor->state_count; state++) {
        struct account account = {0};
        bool found = idle_account_add(&account, frame->model, (unsigned)processor->cpu, state);
        struct state_row row =
            dump_table_state_row(&processor->states[state], found ? &account : NULL);
        struct cell glyph = glyph_of_activity(ACTIVITY_STATE + state, processor->state_count);
        unsigned style = frame->view->state_filter == state + 1 ? CYAN | BOLD : PLAIN;
        pen = panel_line(panel);
        pen_glyph(&pen, glyph.style, glyph.code);
        pen.x++;
        for (size_t i = 0; i < STATE_CELL_COUNT && widths[i] <= pen_room(&pen); i++)
            (i ? pen_right : pen_left)(&pen, widths[i], style, row.cells[i].text);
    }
}

static void draw_totals(struct frame *frame, struct area area)
{
    enum { STATES_WIDTH = 72 };
    int wanted_lines = (int)frame->machine->cpus.count + 2;
    struct panel panel =
        area.width >= SIDE_BY_SIDE_WIDTH
            ? take_left(frame, &area,
                        MIN(area.width - STATES_WIDTH - 1 + 8 * (area.width < 110), area.width / 2))
            : take_top(frame, &area, MIN(wanted_lines, MAX(area.height / 3, LIST_LINES)));
    draw_cpus(frame, &panel);
    text_copy(frame->headline, sizeof frame->headline,
              "A dump holds no idle periods; these are the kernel's totals since boot.");

    size_t row = selected_row(frame->view);
    if (row == frame->view->rows.rows.count)
        return;
    struct selection selection = {.row = frame->view->rows.rows.items[row],
                                  .lane = frame->view->lane,
                                  .processor = frame->view->rows.order.items[row]};
    text_append(selection.name, sizeof selection.name, "CPU %u", selection.lane);
    panel = take_top(frame, &area, (int)selection.processor->state_count + 2);
    draw_state_table(frame, &panel, selection.processor);
    panel = take_top(frame, &area, area.height);
    if (has_since_boot(frame, &selection))
        draw_since_boot(frame, &panel, &selection);
    else
        panel_wrap(&panel, 0, GREY, "The dump does not hold this processor's accounting.");
}

const struct screen dump_idle_screen = {
    .name = "Idle",
    .draw = draw_totals,
    .keys = "↑↓ CPU|c state|Tab screen",
    .stands_alone = true,
    .is_offered = has_tables_only,
};
