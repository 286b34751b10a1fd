/* Totals per call stack. Every way of tracing a heap fills a profile, and the profile tells the
 * rest. */
#pragma once

#include "decode/batch.h"
#include "decode/heap/delta_encoder.h"
#include "decode/stacks/table.h"
#include "decode/stacks/tagger.h"

#define FULL_TABLE_REMARK "The table of call stacks is full: further ones count as other stacks."

enum { PROFILE_STACK_LIMIT = 128 * 1024, REMARK_BYTES = 400 };

struct stack_totals {
    uint64_t bytes, blocks, allocations;
};

struct profile_stack {
    struct stack_totals totals;
    uint8_t kind;
    bool is_named; /* its frames have gone out as a fact */
};

struct heap_profile {
    struct event target;                /* its FACT_HEAP_TARGET */
    uint32_t symbol_pid;                /* under which its addresses are named */
    char name[64];                      /* of the program, where the source knows it */
    ARRAY(struct profile_stack) stacks; /* by value id */
    uint64_t allocated_bytes, tracer_bytes;
    uint64_t older_frees[STACK_KIND_COUNT]; /* of what was there before tracing began */
    uint16_t cost_permille;                 /* of a CPU, that tracing takes from the process */

    /* The rest is the profile's own. */
    struct stack_table table; /* its first stack is STACK_FIRST */
    struct delta_encoder encoder;
    char warning[REMARK_BYTES], ending[REMARK_BYTES];
    bool has_changed, has_warned, is_closed;
};

/* The profiles of one capture. Set `room_bytes` and `open_times`, and zero the rest. */
struct heap_profiles {
    ARRAY(struct heap_profile *) items;
    uint32_t target_count;
    size_t room_bytes; /* left for the facts that name stacks, which no history ever drops */
    struct open_times open_times;
    struct code_addresses unnamed; /* for the symbol service */
    struct event_list scratch;
};

/* The set of profiles owns the profile. */
struct heap_profile *heap_profiles_add(struct heap_profiles *profiles, enum heap_method method,
                                       uint32_t pid);
/* Repeats the samples that are due, and frees the profiles that were closed long ago. */
void heap_profiles_carry(struct heap_profiles *profiles, int64_t until_ns, struct event_list *out);
void heap_profiles_free(struct heap_profiles *profiles);

/* Names the profile's addresses apart from its pid's, which another program may have had. */
void heap_profile_use_own_symbols(struct heap_profile *profile);
/* The id of these return addresses, innermost first. */
uint32_t heap_profile_stack(struct heap_profile *profile, const uint64_t *frames, size_t depth);
/* The same for a stack that maps memory. Without frames it still has an id of its own. */
uint32_t heap_profile_mapping_stack(struct heap_profile *profile, const uint64_t *frames,
                                    size_t depth);
/* The id of that stack with the tags that its frames had at that time. Most often it is the same.
 */
uint32_t heap_profile_tag_stack(struct heap_profile *profile, uint32_t id,
                                struct address_tagger tagger, int64_t time_ns);
/* Marks the totals as approximate, and says why. Each reason is told once, while they fit. */
void heap_profile_warn(struct heap_profile *profile, const char *format, ...) PRINTF_LIKE(2, 3);
/* The same for a reason that is too common to be worth a warning. */
void heap_profile_qualify(struct heap_profile *profile, const char *reason);
/* Says why tracing is over. One that stopped by itself is worth a warning. */
void heap_profile_end(struct heap_profile *profile, enum heap_state state, bool warns,
                      const char *format, ...) PRINTF_LIKE(4, 5);

/* These touch the set of profiles, so they belong to its thread. */
/* Tells the totals as they stand at taken_ns. After heap_profile_end it also closes the profile,
 * which its source must then leave alone. */
void heap_profile_emit(struct heap_profile *profile, struct heap_profiles *profiles,
                       int64_t taken_ns, struct batch *out);
/* Tells that nothing was outstanding yet at began_ns, whatever the totals are by now. */
void heap_profile_emit_beginning(struct heap_profile *profile, struct heap_profiles *profiles,
                                 int64_t began_ns, struct batch *out);

/* For one that is given up before its beginning was told. */
void heap_profile_close(struct heap_profile *profile);

static inline bool heap_profile_has_begun(const struct heap_profile *profile)
{
    return profile->encoder.sample.kind != 0;
}
