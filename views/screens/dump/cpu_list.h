/* A list of the machine's processors, whose cursor is the selected lane. */
#pragma once

#include "views/screens/frame/frame.h"

/* Its first columns. */
enum { CPU_LIST_NUMBER, CPU_LIST_MARK, CPU_LIST_COLUMN_COUNT };

/* An item is an index into the machine's CPUs. `items` needs only `compare`, `matches` and their
 * context. */
void cpu_list_fill(struct view *view, const struct frame *frame, struct list *list,
                   struct list_items items);
/* Writes the first columns, for the caller to add its own. */
void cpu_list_set_columns(struct list_column columns[CPU_LIST_COLUMN_COUNT]);
/* Starts a line with the CPU's number and its mark, and returns that CPU. */
const struct processor *cpu_list_draw_label(const struct frame *frame, struct list_line *line);
/* Selects the lane that the user has moved to. */
void cpu_list_follow(struct action *action, struct list *list, enum list_event event);
