/* The selected process's call stacks, as a list or a tree, and the selected stack's frames. */
#pragma once

#include "views/model/call_tree.h"
#include "views/screens/heap/frames.h"
#include "views/screens/heap/process_list.h"

enum stack_column {
    STACK_PLOT,
    STACK_GROWTH,
    STACK_CHANGE,
    STACK_SIZE,
    STACK_BLOCKS,
    STACK_RATE,
    STACK_NAMES
};

/* A zeroed one is valid. */
struct stacks_panel {
    struct list list;
    struct frames_panel frames;
    bool shows_tree;
    uint32_t asked_pid; /* the last process that was to be traced or snapshot */

    const struct process_list *processes;
    struct id_map *verdicts; /* while the list is filled: whether each name matches its filter */
    uint64_t owner, version; /* of the nodes: whose they are, and all else that they depend on */
    struct call_tree nodes;  /* in the list, each is a whole stack */
    char totals[2 * TEXT_LIMIT_BYTES]; /* empty when there is no room for them */
};

/* For the selected process, which there must be. */
void stacks_fill(const struct frame *frame, struct stacks_panel *self,
                 const struct process_list *processes);
void stacks_place(struct view *view, const struct frame *frame, struct stacks_panel *self,
                  struct area area);
/* Whether the focus is on the stacks or their frames. */
bool stacks_have_focus(const struct frame *frame, const struct stacks_panel *self);
/* Or NULL. */
const struct call_node *stacks_selected(const struct stacks_panel *self);
void stacks_free(struct stacks_panel *self);
