#include "views/screens/dump/cpu_list.h"

#include "views/model/dump/dump.h"

void cpu_list_fill(struct view *view, const struct frame *frame, struct list *list,
                   struct list_items items)
{
    const struct processor *cpus = frame->machine->cpus.items;
    items.count = frame->machine->cpus.count;
    items.given_order = CPU_LIST_NUMBER;
    list->keeps_cursor = true;
    for (size_t item = 0; item < items.count; item++)
        if (cpus[item].cpu == view->lane)
            list_select(list, item);
    list_fill(list, &items);
    if (list->rows.count > 0)
        view->lane = (unsigned)cpus[list_item(list)].cpu;
}

void cpu_list_set_columns(struct list_column columns[CPU_LIST_COLUMN_COUNT])
{
    columns[CPU_LIST_NUMBER] = (struct list_column){"CPU", 4, .order = "CPU"};
    columns[CPU_LIST_MARK] = (struct list_column){"", .width = 1};
}

const struct processor *cpu_list_draw_label(const struct frame *frame, struct list_line *line)
{
    const struct processor *processor = &frame->machine->cpus.items[line->item];
    struct item crashing = dump_item(frame->model, ITEM_CRASHING_CPU);
    list_cell(line, PLAIN, format_word("%u", (unsigned)processor->cpu).text);
    list_cell(line, RED | BOLD,
              crashing.known && crashing.value == (uint64_t)processor->cpu ? "*" : "");
    return processor;
}

void cpu_list_follow(struct action *action, struct list *list, enum list_event event)
{
    const struct machine *machine = model_machine(action->model);
    if (event != LIST_MOVED || list_item(list) >= machine->cpus.count)
        return;
    action->view->lane = (unsigned)machine->cpus.items[list_item(list)].cpu;
    action->view->has_chosen_lane = true;
}
