/* The Heap screen's one sentence. It blames a function only for most of the growth. */
#pragma once

#include "views/model/heap/growth.h"
#include "views/screens/frame/frame.h"

/* What most of a traced process's growth is due to. */
struct culprit {
    enum { CULPRIT_NONE, CULPRIT_FUNCTION, CULPRIT_UNTRACED, CULPRIT_SPREAD } kind;
    const struct stack_growth *stack; /* the function's fastest */
    size_t path_count;                /* of the growing stacks in which it allocates */
    double bytes_per_s, all_bytes_per_s;
    bool is_steady;
};

struct culprit heap_find_culprit(const struct growth *growth, const struct process_growth *process);
/* `process` is the selected one, or NULL. With `compares`, its change counts and not its growth. */
void heap_state_headline(struct frame *frame, const struct growth *growth,
                         const struct process_growth *process, bool compares);
