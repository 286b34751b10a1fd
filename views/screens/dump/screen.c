#include "views/screens/dump/screen.h"

#include "decode/support/text.h"

enum { COLUMN_GAP = 2, DETAIL_LINES = 7, SHORT_THREAD_WIDTH = 9 };

/* What does not fit on the headline's line goes on below it. */
static void state_summary(struct frame *frame, struct area *area)
{
    char summary[SENTENCE_BYTES];
    dump_words_summary(frame->model, summary);
    size_t cut = strlen(summary),
           room = MIN((size_t)MAX(area->width - 2, 1), sizeof frame->headline - 1);
    if (cut > room)
        for (cut = room; cut > 0 && summary[cut] != ' ';)
            cut--;
    text_append(frame->headline, sizeof frame->headline, "%.*s", (int)cut, summary);
    frame->headline_is_alarm =
        dump_cpus_with(frame->model, TRAIT_WAITS).count > 0 ||
        dump_item(frame->model, ITEM_BUGCHECK).value == BUGCHECK_CLOCK_WATCHDOG;
    if (!summary[cut] || area->y <= TAB_LINE) /* a low screen has no line for the headline */
        return;
    struct panel panel = {frame->grid, *area, 0};
    panel_wrap(&panel, 0, frame->headline_is_alarm ? YELLOW | BOLD : PLAIN,
               summary + cut + (cut > 0));
    take_top(frame, area, panel.line);
}

static void draw_bugcheck(struct frame *frame, struct area *area)
{
    char text[SENTENCE_BYTES];
    struct panel panel = {frame->grid, *area, 0};
    const char *cause = dump_words_explanation(frame->model).cause;
    dump_words_title(frame->model, text);
    panel_title(&panel, "%s", text);
    if (area->height >= 12) {
        size_t across = area->width >= 170 ? 4 : area->width >= 76 ? 2 : 1;
        struct pen pen = {0};
        if (cause)
            panel_wrap(&panel, 0, PLAIN, cause);
        for (size_t i = 0; i < BUGCHECK_PARAMETER_COUNT; i++) {
            pen = i % across == 0 ? panel_line(&panel) : pen;
            int width =
                i % across == across - 1 ? pen_room(&pen) : MIN(area->width / (int)across, 50);
            dump_words_parameter(frame->model, i, text);
            pen_print(&pen, GREY, "P%zu ", i + 1);
            pen_left(&pen, width - 3, PLAIN, text);
        }
    }
    take_top(frame, area, panel.line);
}

static struct cell glyph_of(const struct model *model, unsigned cpu)
{
    struct item idle = dump_cpu_trait(model, cpu, TRAIT_IDLE_THREAD);
    if (!idle.known)
        return (struct cell){'?', MAGENTA};
    if (!idle.value)
        return (struct cell){U'█', dump_cpu_trait(model, cpu, TRAIT_WAITS).value ? RED : YELLOW};
    return (struct cell){dump_cpu_trait(model, cpu, TRAIT_DEEP_IDLE).value ? U'·' : U'▒',
                         CYAN | BOLD};
}

/* One cell for each processor, so that those out of sight are still seen. */
static void draw_map(const struct frame *frame, struct pen *pen)
{
    enum { SIGHT_WIDTH = 20 };
    unsigned count = dump_cpu_count(frame->model);
    if ((int)count + SIGHT_WIDTH > pen_room(pen))
        return;
    for (unsigned cpu = 0; cpu < count; cpu++) {
        struct cell cell = glyph_of(frame->model, cpu);
        pen_glyph(pen, cell.style | (cpu == frame->view->lane ? SHADE_CURSOR : 0), cell.code);
    }
    pen_glyph(pen, PLAIN, ' ');
}

static int table_width(const int widths[DUMP_COLUMN_COUNT])
{
    int total = CPU_LABEL_WIDTH - COLUMN_GAP;
    for (size_t column = 0; column < DUMP_COLUMN_COUNT; column++)
        total += widths[column] > 0 ? widths[column] + COLUMN_GAP : 0;
    return total;
}

/* Threads lose their leading digits, and then columns go. The panel below has them all. */
static void fit_columns(int widths[DUMP_COLUMN_COUNT], int room)
{
    enum { PLACE_WIDTH = 24 };
    static const enum dump_column first_to_go[] = {
        COLUMN_IDLE_THREAD, COLUMN_CURRENT_THREAD, COLUMN_NEXT_THREAD, COLUMN_TARGET,
        COLUMN_SILENT,      COLUMN_PARKED,         COLUMN_PLACE,       COLUMN_AWAITED_BY};
    if (table_width(widths) <= room)
        return;
    widths[COLUMN_PLACE] = MIN(widths[COLUMN_PLACE], PLACE_WIDTH);
    for (size_t column = COLUMN_CURRENT_THREAD; column < DUMP_COLUMN_COUNT; column++)
        widths[column] = MIN(widths[column],
                             MAX(SHORT_THREAD_WIDTH, pen_text_width(dump_column_titles[column])));
    for (size_t i = 0; i < COUNT_OF(first_to_go) && table_width(widths) > room; i++)
        widths[first_to_go[i]] = 0;
}

static unsigned style_of(enum dump_column column, const char *cell)
{
    if (strcmp(cell, "-") == 0 || column >= COLUMN_CURRENT_THREAD)
        return GREY;
    if (column == COLUMN_WAITS_ON || column == COLUMN_AWAITED_BY)
        return RED | BOLD;
    if (column == COLUMN_STATE)
        return strcmp(cell, "busy") == 0 ? YELLOW : strcmp(cell, "pending") == 0 ? MAGENTA : PLAIN;
    return column == COLUMN_DEEP_IDLE || column == COLUMN_PARKED ? CYAN : PLAIN;
}

static void draw_cell(struct pen *pen, int width, unsigned style, const char *text, bool keeps_end)
{
    int excess = (int)strlen(text) - width;
    if (width == 0)
        return;
    if (keeps_end && excess > 0)
        pen_left(pen, width, style,
                 format_word("…%s", text + strlen(text) - (SHORT_THREAD_WIDTH - 1)).text);
    else
        pen_left(pen, width, style, text);
    pen->x += COLUMN_GAP;
}

static void draw_processors(struct frame *frame, struct panel *panel)
{
    struct dump_cpus waiting = dump_cpus_with(frame->model, TRAIT_WAITS);
    struct pen title = panel_title(panel, "Processors"), pen = panel_line(panel);
    struct cpu_list list = cpu_list_place(frame, panel);
    int widths[DUMP_COLUMN_COUNT];
    draw_map(frame, &title);
    draw_rows_in_sight(title, list.first, list.end, frame->machine->cpus.count);
    dump_table_column_widths(frame->model, &waiting, widths);
    fit_columns(widths, pen_room(&pen));
    pen_left(&pen, CPU_LABEL_WIDTH, GREY, " CPU");
    for (size_t column = 0; column < DUMP_COLUMN_COUNT; column++)
        draw_cell(&pen, widths[column], GREY, dump_column_titles[column], false);
    for (size_t at = list.first; at < list.end; at++) {
        pen = panel_line(panel);
        struct dump_row row =
            dump_table_row(frame->model, cpu_list_label(frame, at, &pen), &waiting);
        for (enum dump_column column = 0; column < DUMP_COLUMN_COUNT; column++)
            draw_cell(&pen, widths[column], style_of(column, row.cells[column]), row.cells[column],
                      column >= COLUMN_CURRENT_THREAD);
    }
}

static void draw_dump(struct frame *frame, struct area area)
{
    state_summary(frame, &area);
    if (dump_is_of_process(frame->model)) {
        draw_process(frame, area);
        return;
    }
    draw_bugcheck(frame, &area);
    if (dump_cpus_with(frame->model, TRAIT_CAPTURED).count > 0) {
        int detail_lines = area.height < 2 * DETAIL_LINES - 2 ? 0 : DETAIL_LINES;
        int wanted = (int)frame->machine->cpus.count + 2;
        struct panel panel = take_top(frame, &area, MIN(wanted, area.height - detail_lines));
        draw_processors(frame, &panel);
    }
    draw_dump_details(frame, area);
}

static void act_turn_panels(struct action *action)
{
    action->view->detail += (unsigned)action->direction;
}

static void act_edge(struct action *action)
{
    const struct rows *rows = &action->view->rows;
    if (rows->order.count > 0)
        action->view->lane =
            (unsigned)rows->order.items[action->direction > 0 ? rows->order.count - 1 : 0]->cpu;
}

/* A process has no processors to select, so the same keys scroll its lists. */
static bool scroll_process(struct action *action, struct input input)
{
    struct view *view = action->view;
    size_t page = (size_t)MAX(view->layout.row_lines, 1);
    if (!dump_is_of_process(action->model))
        return false;
    switch (input.key) {
    case 'j':
    case KEY_CODE_DOWN:
    case KEY_CODE_WHEEL_DOWN: view->first_row++; break;
    case 'k':
    case KEY_CODE_UP:
    case KEY_CODE_WHEEL_UP: view->first_row -= view->first_row > 0; break;
    case KEY_CODE_PAGE_DOWN: view->first_row += page; break;
    case KEY_CODE_PAGE_UP: view->first_row -= MIN(page, view->first_row); break;
    case KEY_CODE_HOME: view->first_row = 0; break;
    case KEY_CODE_END: view->first_row = SIZE_MAX / 2; break;
    default: return false;
    }
    return true;
}

/* clang-format off */
static const struct binding bindings[] = {
    {"Dump", "d", "Bring in the next panel of details.", {0}, {'d'}, act_turn_panels},
    {NULL, "Home End", "Select the first or the last processor.",
     {KEY_CODE_HOME}, {KEY_CODE_END}, act_edge},
    {0},
};

static const struct term terms[] = {
    {"In a dump", "*", "The processor that raised the bugcheck and wrote the dump."},
    {NULL, "█ ▒ ·", "In the title, one cell a processor: busy, in its idle thread, in deep idle."},
    {NULL, "idle", "It runs its idle thread and has no next thread. \"idle?\": the next is not known."},
    {NULL, "pending", "It runs its idle thread, but has been given a thread and not yet woken for it."},
    {NULL, "deep", "The kernel has it in its deep-idle set."},
    {NULL, "target", "The idle state that the OS aims for, by name or index. A busy CPU has one too."},
    {NULL, "stood at", "Its saved instruction pointer. \"never stopped\": it did not answer the "
                       "request to freeze for the dump, and so saved none."},
    {NULL, "waits on", "The processors that have not taken its IPI from their mailboxes. "
                       "? means that the dump does not show them all."},
    {NULL, "silent for", "From its last logged event to the last of any processor."},
    {NULL, "innermost", "Stack samples in which the module is the first outside the kernel."},
    {0},
};
/* clang-format on */

const struct screen dump_screen = {
    .name = "Dump",
    .draw = draw_dump,
    .keys = "↑↓ row|d details|Tab screen",
    .stands_alone = true,
    .is_offered = dump_is_present,
    .intercept = scroll_process,
    .bindings = bindings,
    .terms = terms,
};

bool dump_open_view(struct view *view, const struct model *model)
{
    if (!dump_is_present(model))
        return false;
    view->tab = TAB_DUMP;
    view->has_chosen_lane = true;
    view->lane = (unsigned)MIN(dump_item(model, ITEM_CRASHING_CPU).value, CPU_LIMIT - 1);
    return true;
}
