/* What the user has chosen on the Heap screen. A zeroed one is valid. */
#pragma once

#include "views/widgets/grid.h"

enum heap_order { BY_GROWTH, BY_CHANGE, BY_SIZE, BY_NAME, HEAP_ORDER_COUNT };

/* A list that scrolls, as the last frame drew it. */
struct heap_list {
    size_t first;
    struct area rows;
};

struct heap_view {
    bool has_chosen_process; /* until then the screen picks the most telling one */
    uint32_t pid, born_s, target;
    bool is_in_stacks, shows_tree;
    uint64_t stack_key; /* a stack's id or a node's path; zero for the first */
    enum heap_order order;
    char filter[48];
    uint32_t offered_pid, offered_born_s; /* whom the Overview last said that h traces, or zero */

    enum { PROMPT_NONE, PROMPT_FILTER, PROMPT_SNAPSHOT, PROMPT_MARKS } prompt;
    int64_t first_mark_ns; /* of the two being chosen; negative before it is */
    uint32_t asked_pid;    /* the last process that was to be traced or snapshot */
    uint32_t snapshot_pid; /* the last process for which the user confirmed them */
    struct heap_list processes, stacks;
};
