/* The frames of a call stack, with their names. */
#pragma once

#include "decode/stacks/stack.h"
#include "views/model/symbols.h"

struct call_stack {
    const struct fact_table *facts;
    uint32_t symbol_pid;
    size_t depth;
    uint64_t addresses[FRAME_LIMIT]; /* innermost first */
    const char *stand_in;            /* what to call it when it has no frames */
};

/* From a fact whose text is a stack, or from NULL, which gives no frames. Its addresses are those
 * of `symbol_pid`. */
void call_stack_read(const struct fact_table *facts, const struct fact *fact, uint32_t symbol_pid,
                     struct call_stack *stack);
void call_stack_drop_inner(struct call_stack *stack, size_t count);
void call_stack_frame(const struct call_stack *stack, size_t index, struct code_name *name);
/* Empties the lists of a C++ name, for where it shares a line: "std::vector<>::resize()". */
void call_stack_shorten_function(char *name);
/* "parse_header < handle_request < main", as far as it fits, and without the start-up code. */
void call_stack_describe(const struct call_stack *stack, char *text, size_t size);
/* How many frames are left without the start-up code above a program's or a thread's own. */
size_t call_stack_own_depth(const struct call_stack *stack);
