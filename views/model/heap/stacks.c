#include "views/model/heap/stacks.h"

void heap_stack_of(const struct growth *growth, uint32_t target, uint32_t id,
                   struct call_stack *stack)
{
    struct event key = event_make(FACT_HEAP_STACK, 0, 0);
    key.heap_stack.target = target;
    key.heap_stack.id = id;
    const struct fact *fact = fact_find(growth->facts, &key);
    call_stack_read(growth->frames, fact, fact ? fact->event.heap_stack.symbol_pid : 0, stack);
    if (id == STACK_UNTRACED)
        stack->stand_in = "(untraced)";
    else if (id == STACK_OTHERS)
        stack->stand_in = "(other stacks)";

    size_t first = 0;
    while (first < stack->depth && call_stack_at(stack, first)->role == ROLE_ALLOCATOR)
        first++;
    if (first > 0 && first < stack->depth)
        call_stack_drop_inner(stack, first);
}
