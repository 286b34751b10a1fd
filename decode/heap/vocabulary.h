/* How memory appears among the events. The numbers are stored in recordings.
 *
 * A target is one thing that is read again and again: target 0 is every process's private memory,
 * and each other is one traced heap. An EVENT_MEMORY_SAMPLE is followed by an EVENT_MEMORY_VALUE
 * for each of its values that changed. A complete one lists them all, and one falls on every
 * multiple of COMPLETE_SAMPLE_NS, so that any moment is known from the few chunks before it. */
#pragma once

#include "decode/event.h"
#include "decode/stacks/stack.h"

#define COMPLETE_SAMPLE_NS (10 * NS_PER_S)

enum { TARGET_PRIVATE_MEMORY = 0 };

enum heap_method {
    HEAP_POLLED = 0,
    HEAP_PRELOAD = 1,
    HEAP_UPROBES = 2,
    HEAP_ETW = 3,
    HEAP_SNAPSHOTS = 4,
    HEAP_METHOD_COUNT
};
/* A block comes from the allocator. A mapping is anonymous memory that the program maps itself: its
 * bytes are those that are resident. */
enum stack_kind { STACK_KIND_BLOCK = 0, STACK_KIND_MAPPING = 1, STACK_KIND_COUNT };
enum heap_state { HEAP_TRACING = 0, HEAP_STOPPED = 1, HEAP_ENDED = 2 };

/* The values of target 0 go by pid, and an empty one ends a process. Where the sample
 * `tells_shared`, a process that has shared memory has a second value, with this bit in its id. */
#define VALUE_SHARED_BIT UINT32_C(0x80000000)

/* The values of a traced heap. */
enum heap_value_id {
    VALUE_TOTAL = 0,
    VALUE_RESERVED = 1, /* address space, with the number of heaps as its blocks */
    STACK_NONE = 2,     /* blocks that came without a stack */
    STACK_OTHERS = 3,   /* those for which a table had no room */
    STACK_FIRST = 4,
    /* One for each kind of stack. Its allocations count the frees of what is older than the trace.
     */
    VALUE_OLDER = 0x7ffffffd,
    VALUE_TRACER = 0x7fffffff, /* what the tracing itself holds in the process; it is no stack */
};

_Static_assert(STACK_KIND_COUNT <= VALUE_TRACER - VALUE_OLDER, "each kind needs an id of its own");
