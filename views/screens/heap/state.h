/* The Heap screen's state, which its layout and its keys share. */
#pragma once

#include "views/screens/heap/stacks.h"

struct heap_screen_state {
    struct process_list processes;
    struct stacks_panel stacks;

    enum { PROMPT_NONE, PROMPT_SNAPSHOT, PROMPT_MARKS } prompt;
    int64_t first_mark_ns;   /* of the two being chosen; NO_TIME before it is */
    uint32_t asking_for_pid; /* what PROMPT_SNAPSHOT is about */
    uint32_t snapshot_pid;   /* the last process for which the user confirmed them */
};
