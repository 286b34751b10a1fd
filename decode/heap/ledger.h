/* The address ledger: from one process's heap calls to what each stack still holds. */
#pragma once

#include "decode/heap/blocks.h"
#include "decode/heap/profile.h"

enum call_kind {
    CALL_ALLOCATE,
    CALL_REALLOCATE,
    CALL_FREE,
    CALL_INNER_FREE, /* by the allocator, whose own blocks are unknown without being older */
    CALL_CREATE_HEAP,
    CALL_DESTROY_HEAP,
    CALL_RESERVE,
    CALL_RELEASE,
    CALL_STACK, /* of the call with the same time and thread */
};

struct heap_call {
    int64_t time_ns;
    uint64_t heap, address, old_address, size;
    uint32_t tid;
    uint32_t stack;
    uint8_t kind;
};

struct ledger_heap {
    int64_t handle;
    struct blocks blocks;
    void *table_memory; /* in which the blocks' groups are aligned */
    ARRAY(struct heap_range {
        int64_t address;
        uint64_t size;
    }) ranges;
    bool is_counted;
};

enum { RECENT_THREAD_COUNT = 251 };

/* Set `profile`, and zero the rest. */
struct ledger {
    struct heap_profile *profile;
    ARRAY(struct ledger_heap) heaps;
    size_t last_heap;
    ARRAY(struct heap_call) posted, scratch;
    uint64_t last_freed[RECENT_THREAD_COUNT]; /* an address, by thread */
};

/* Calls must come in the order in which they were made. A block that is not known was allocated
 * before tracing began, so its free is only counted. */
void ledger_apply(struct ledger *ledger, const struct heap_call *call);
/* For calls that come in any order: they wait until they are settled. */
static inline void ledger_post(struct ledger *ledger, struct heap_call call)
{
    /* Field by field: one wide load of what the caller has just stored in parts would stall. */
    *ARRAY_PUSH(&ledger->posted) =
        (struct heap_call){call.time_ns, call.heap, call.address, call.old_address,
                           call.size,    call.tid,  call.stack,   call.kind};
}

/* Applies the posted calls from before until_ns, in time order, each with its stack. */
void ledger_settle(struct ledger *ledger, int64_t until_ns);
/* Leaves the profile alone. */
void ledger_free(struct ledger *ledger);
