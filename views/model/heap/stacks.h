/* A traced heap's call stacks. */
#pragma once

#include "views/model/call_stack.h"

/* From the allocator's caller outward. */
void heap_stack_of(const struct fact_table *facts, uint32_t target, uint32_t id,
                   struct call_stack *stack);
