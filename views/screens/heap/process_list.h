/* The Heap screen's list of processes, on the timeline. */
#pragma once

#include "views/model/heap/growth.h"
#include "views/screens/frame/frame.h"

enum process_column {
    PROCESS_NAME,
    PROCESS_PID,
    PROCESS_TIMELINE,
    PROCESS_GROWTH,
    PROCESS_CHANGE,
    PROCESS_SIZE,
    PROCESS_SHARED,
    PROCESS_DATA,
    PROCESS_SHAPE,
    PROCESS_TRACING,
    PROCESS_COLUMN_COUNT,
};

/* Its title, those of its columns, and the markers. */
enum { PROCESS_LIST_OWN_LINES = 3 };

/* A zeroed one is valid. */
struct process_list {
    struct list list;
    struct list_column columns[PROCESS_COLUMN_COUNT];
    const struct growth *growth;
    const struct growth *course; /* over the whole window, for the sparklines */
    bool is_private;             /* the sizes are of memory, and not of live heap */
    /* A copy, since a key may come after the model has moved on. Only drawing may use its pointers.
     */
    struct process_growth selected;
    bool has_selected;
};

/* Places the window, asks the model, and selects a process if there is any. */
void process_list_fill(struct view *view, struct frame *frame, struct process_list *self,
                       int width);
void process_list_place(struct view *view, const struct frame *frame, struct process_list *self,
                        struct area area);
/* Or NULL. */
const struct process_growth *process_list_selected(const struct process_list *self);
uint64_t process_list_key(const struct process_growth *process);
