/* The screens of a crash dump. */
#pragma once

#include "views/model/dump/dump.h"
#include "views/screens/frame/screen.h"

extern const struct screen dump_screen;
/* Stands in for the Idle screen while a dump has idle tables, but no idle events. */
extern const struct screen dump_idle_screen;

/* Turns the view to the Dump screen and the crashing processor. False when it is not a dump. */
bool dump_open_view(struct view *view, const struct model *model);

/* dump_rows.c: a scrolling list of the processors, which the shared keys and the mouse move in */
struct cpu_list {
    size_t first, end; /* the rows in sight, in view->rows.order */
};

/* Lays the list out on the panel's remaining lines. */
struct cpu_list cpu_list_place(struct frame *frame, const struct panel *panel);
enum { CPU_LABEL_WIDTH = 7 };
/* Starts a row with its marks and its number, and returns that CPU. */
unsigned cpu_list_label(const struct frame *frame, size_t row, struct pen *pen);
/* Says in a title which rows are in sight, unless all are. */
void draw_rows_in_sight(struct pen title, size_t first, size_t end, size_t count);

/* dump_panels.c: they describe the selected CPU, or the dump */
void draw_dump_details(struct frame *frame, struct area area);
void draw_process(struct frame *frame, struct area area);
