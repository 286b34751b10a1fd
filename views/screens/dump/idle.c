#include "views/screens/dump/idle.h"

#include "decode/support/text.h"
#include "views/model/dump/dump.h"
#include "views/screens/dump/cpu_list.h"
#include "views/screens/frame/focus.h"
#include "views/screens/panels/lengths.h"
#include "views/text/dump_table.h"
#include "views/widgets/glyph.h"

#include <math.h>

enum { SHARE_WIDTH = 8, SIDE_BY_SIDE_WIDTH = 100, LIST_LINES = 7, SHORTEST_BAR = 10 };

struct dump_idle {
    struct list cpus;
    struct word titles[STATE_LIMIT];
    struct lengths_panel lengths; /* only for its state */
};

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

static void draw_cpus(const struct frame *frame, struct panel *panel, const void *context)
{
    LIST_EACH_LINE (line, context, panel->grid) {
        const struct processor *processor = cpu_list_draw_label(frame, &line);
        for (unsigned state = 0; state < frame->machine->state_count; state++)
            list_cell(
                &line, PLAIN,
                format_percent(100 * share_of_uptime(frame->model, (unsigned)processor->cpu, state))
                    .text);
        struct pen bar = list_cell_pen(&line);
        if (pen_room(&bar) >= SHORTEST_BAR)
            draw_shares(frame->model, processor, &bar);
    }
    list_draw(context, panel, "Share of the uptime", "");
}

static unsigned cpu_of(const struct frame *frame, size_t item)
{
    return (unsigned)frame->machine->cpus.items[item].cpu;
}

static bool matches(const void *frame, size_t item, const char *filter)
{
    return text_contains_ignoring_case(format_word("%u", cpu_of(frame, item)).text, filter);
}

static bool is_blank(const void *context, size_t column, size_t item)
{
    const struct frame *frame = context;
    return column >= CPU_LIST_COLUMN_COUNT &&
           is_unknown(share_of_uptime(frame->model, cpu_of(frame, item),
                                      (unsigned)column - CPU_LIST_COLUMN_COUNT));
}

static int compare(const void *context, size_t column, size_t one, size_t other)
{
    const struct frame *frame = context;
    unsigned state = (unsigned)column - CPU_LIST_COLUMN_COUNT;
    double a = share_of_uptime(frame->model, cpu_of(frame, one), state),
           b = share_of_uptime(frame->model, cpu_of(frame, other), state);
    return ORDER(b, a);
}

static void place_cpus(struct view *view, const struct frame *frame, struct dump_idle *self,
                       struct area area)
{
    const struct processor *widest = machine_cpu(frame->machine, CPU_ALL);
    struct list_column columns[CPU_LIST_COLUMN_COUNT + STATE_LIMIT + 1];
    size_t count = CPU_LIST_COLUMN_COUNT;
    cpu_list_set_columns(columns);
    for (unsigned state = 0; state < frame->machine->state_count; state++) {
        struct word *title = &self->titles[state];
        *title = format_word("%s%%", machine_activity_name(widest, ACTIVITY_STATE + state));
        columns[count++] = (struct list_column){title->text, SHARE_WIDTH, .order = title->text};
    }
    columns[count++] = (struct list_column){"", LIST_REST, LIST_CHART, .gap = 2};
    cpu_list_fill(
        view, frame, &self->cpus,
        (struct list_items){frame, .matches = matches, .compare = compare, .is_blank = is_blank});
    list_place(&self->cpus, area, 0, columns, count);
    focus_offer(view, frame, &self->cpus);
    view_place(view, area, draw_cpus, &self->cpus);
}

static void draw_state_table(const struct frame *frame, struct panel *panel, const void *context)
{
    const struct dump_idle *self = context;
    const struct processor *processor = frame->selection.processor;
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
        unsigned style = self->lengths.state_filter == state + 1 ? CYAN | BOLD : PLAIN;
        pen = panel_line(panel);
        pen_glyph(&pen, glyph.style, glyph.code);
        pen.x++;
        for (size_t i = 0; i < STATE_CELL_COUNT && widths[i] <= pen_room(&pen); i++)
            (i ? pen_right : pen_left)(&pen, widths[i], style, row.cells[i].text);
    }
}

static void draw_lengths(const struct frame *frame, struct panel *panel, const void *context)
{
    if (lengths_has_since_boot(frame))
        lengths_draw_since_boot(frame, panel, context);
    else
        panel_wrap(panel, 0, GREY, "The dump does not hold this processor's accounting.");
}

static void lay_out(struct view *view, struct frame *frame, void *state, struct area area)
{
    enum { STATES_WIDTH = 72 };
    struct dump_idle *self = state;
    struct selection *selection = &frame->selection;
    int list_width = MIN(area.width - STATES_WIDTH - 1 + 8 * (area.width < 110), area.width / 2);
    int list_lines = MIN((int)frame->machine->cpus.count + 2, MAX(area.height / 3, LIST_LINES));
    place_cpus(view, frame, self,
               area.width >= SIDE_BY_SIDE_WIDTH ? view_take_left(view, &area, list_width)
                                                : area_take_top(&area, list_lines));
    text_copy(frame->headline, sizeof frame->headline,
              "A dump holds no idle periods; these are the kernel's totals since boot.");
    if (self->cpus.rows.count == 0)
        return;
    selection->lane = view->lane;
    selection->processor = &frame->machine->cpus.items[list_item(&self->cpus)];
    text_append(selection->name, sizeof selection->name, "CPU %u", selection->lane);
    view_place(view, area_take_top(&area, (int)selection->processor->state_count + 2),
               draw_state_table, self);
    view_place(view, area, draw_lengths, &self->lengths);
}

static void free_state(void *state)
{
    list_free(&((struct dump_idle *)state)->cpus);
}

static void act_state(struct action *action)
{
    lengths_turn_state(action, &((struct dump_idle *)action->state)->lengths);
}

static bool accept_cpu(struct action *action, struct subject subject)
{
    (void)action;
    return subject.kind == SUBJECT_CPU;
}

/* clang-format off */
static const struct binding bindings[] = {
    {"Idle", "c", "Limit the histogram to one idle state, each in turn.", {0}, {'c'}, act_state},
    {0},
};
/* clang-format on */

const struct screen dump_idle_screen = {
    .name = "Idle",
    .state_bytes = sizeof(struct dump_idle),
    .lay_out = lay_out,
    .keys = "Tab screen",
    .free = free_state,
    .is_offered = has_tables_only,
    .stands_in = true,
    .stands_alone = true,
    .list_keys = "c state",
    .bindings = bindings,
    .follow_list = cpu_list_follow,
    .accept = accept_cpu,
};
