/* The figures of memory's growth, which growth.h works out. */
#pragma once

#include "views/model/frame_table.h"
#include "views/model/heap/memory_series.h"
#include "views/model/machine.h"

/* The id of the row for growth that no stack accounts for. It is no value of any heap. */
enum { STACK_UNTRACED = VALUE_OLDER - 1 };

enum untraced_cause {
    UNTRACED_NONE,
    UNTRACED_SHARED,
    UNTRACED_MISSED,  /* for the reason that the source gives */
    UNTRACED_HIDDEN,  /* by turnover: it may be traced or not */
    UNTRACED_KEPT,    /* by the allocator, after it was freed */
    UNTRACED_VIRTUAL, /* Windows: outside the system's heaps */
    /* On Linux the address space either grows with it or was there before. Attached: */
    UNTRACED_MAPPED,
    UNTRACED_OLDER,
    /* Launched: */
    UNTRACED_DIRECT,
    UNTRACED_TOUCHED,
};

/* Where a process goes in a list that is short of room. */
enum prominence {
    PROMINENCE_FIRST, /* the few traced ones that must stay in sight */
    PROMINENCE_RANKED,
    PROMINENCE_LAST, /* the ended, past the COMMAND and the fastest few */
};

struct stack_growth {
    uint32_t id; /* STACK_NONE, STACK_OTHERS, STACK_UNTRACED, or that of a FACT_HEAP_STACK */
    enum stack_kind kind;
    struct trend outstanding;
    uint64_t blocks;
    uint32_t gained_blocks;   /* since the first sample; zero if it has fewer */
    double allocations_per_s; /* NaN when not known */
};

/* One traced heap. Its bytes are those allocated since tracing began and not yet freed. */
struct heap_growth {
    uint32_t target; /* zero when the process is not traced */
    enum heap_method method;
    enum heap_state state;
    uint32_t sample_bytes; /* zero when exact */
    bool is_approximate;
    const char *remarks; /* never NULL */
    struct trend outstanding;
    uint64_t blocks, mappings;
    /* Of what is older than the trace: those in the span, and earlier ones not yet made up for. */
    uint64_t older_frees[STACK_KIND_COUNT];
    bool has_turnover;        /* some stack has SHAPE_TURNOVER */
    int64_t mapped_bytes;     /* the mappings' part of what is outstanding */
    int64_t before_end_bytes; /* outstanding at the sample before the process ended, or zero */
    uint64_t reserved_bytes, heap_count;                           /* zero when not known */
    double allocations_per_s, allocated_bytes_per_s, cost_percent; /* NaN when not known */
    ARRAY(struct stack_growth) stacks;                             /* fastest first */
    /* Its growth is zero when the stacks account for the process's, and NaN when that is not known.
     * It has a cause whenever it has growth. */
    struct stack_growth untraced;
    enum untraced_cause untraced_cause;
};

struct process_growth {
    uint32_t pid, born_s; /* together they tell it from another with the same pid */
    char name[64];
    bool has_ended;
    bool is_earlier_trace; /* of a process that has another row */
    bool is_command;       /* the one that waketop started */
    enum prominence prominence;
    /* Private and shared, less what tracing holds there. Without samples when it was not read. */
    struct trend memory;
    struct trend private_memory, shared_memory; /* as the system counts them; likewise */
    uint64_t data_bytes;                        /* zero when not known */
    struct heap_growth heap;
};

/* A zeroed one is valid. */
struct growth {
    const struct memory_samples *samples;
    const struct memory_samples
        *history; /* of all the time that is known, in and around the span */
    const struct fact_table *facts;
    struct frame_table *frames;    /* of its stacks; it fills as they are read */
    const struct machine *machine; /* for its suspensions: nothing grows in one */
    /* Fastest first. One that was traced twice has a row for each time, and its memory is
     * in the row of the last. */
    ARRAY(struct process_growth) processes;
};

struct memory_owner heap_owner_of(const struct process_growth *process);
/* These put a time, or a series, on a clock that stands still while the machine sleeps. */
int64_t heap_awake_ns(const struct growth *growth, int64_t time_ns);
void heap_take_out_suspensions(const struct growth *growth, struct byte_series *series);
/* Of a series among its samples, without the time in which the machine slept. */
struct trend heap_trend_while_awake(const struct growth *growth, const struct byte_series *series);
