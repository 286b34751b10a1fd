#include "views/screens/dump/screen.h"

struct cpu_list cpu_list_place(struct frame *frame, const struct panel *panel)
{
    struct view *view = frame->view;
    size_t lines = (size_t)MAX(panel_lines_left(panel), 0);
    rows_build(&view->rows, frame->machine, (struct row){0}, GROUPING_CPU, lines);
    size_t count = view->rows.rows.count, selected = selected_row(view);
    if (selected == count && count > 0) {
        selected = 0;
        view->lane = (unsigned)view->rows.order.items[0]->cpu;
    }
    lines = MIN(lines, count);
    if (selected < view->first_row || lines == 0)
        view->first_row = selected;
    else if (selected >= view->first_row + lines)
        view->first_row = selected + 1 - lines;
    view->first_row = MIN(view->first_row, count - lines);
    view->layout.first_row_y = panel->area.y + panel->line;
    view->layout.row_lines = (int)lines;
    view->layout.all_y = view->layout.platform_y = -1;
    return (struct cpu_list){view->first_row, view->first_row + lines};
}

unsigned cpu_list_label(const struct frame *frame, size_t row, struct pen *pen)
{
    unsigned cpu = (unsigned)frame->view->rows.order.items[row]->cpu;
    struct item crashing = dump_item(frame->model, ITEM_CRASHING_CPU);
    bool is_selected = cpu == frame->view->lane;
    pen_right(pen, CPU_LABEL_WIDTH - 3, is_selected ? CYAN | BOLD : PLAIN,
              format_word("%s%u", is_selected && cpu < 1000 ? ">" : "", cpu).text);
    pen_left(pen, 3, RED | BOLD, crashing.known && crashing.value == cpu ? "*" : "");
    return cpu;
}

void draw_rows_in_sight(struct pen title, size_t first, size_t end, size_t count)
{
    struct word text = format_word(" %s%zu of %zu%s ", first > 0 ? "↑ " : "", end - first, count,
                                   end < count ? " ↓" : "");
    if (end - first == count || pen_text_width(text.text) + 2 > pen_room(&title))
        return;
    title.x = title.right - pen_text_width(text.text) - 1;
    pen_text(&title, GREY, text.text);
}
