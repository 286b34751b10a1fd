/* What a screen or a command wants of the live source. The answer comes back as events. */
#pragma once

#include <stdint.h>

enum ask_kind {
    ASK_FOLLOW_COMMAND,  /* the COMMAND has started as `pid`; with `amount`, held stopped */
    ASK_PREPARE_COMMAND, /* the COMMAND is about to start, as `launch` describes */
    ASK_START_AFRESH,    /* a recording begins, which will lack all earlier events */
    ASK_TRACE_HEAP,
    ASK_RELEASE_HEAP, /* stop tracing it */
    ASK_SNAPSHOT_HEAP,

    /* For the tracer of Intel PT. Ids of zero mean the thread that it traced last. */
    ASK_LIST_THREADS,
    ASK_PT_SIZE,     /* `amount` is the ring's bytes */
    ASK_PT_MODE,     /* `amount` is an enum pt_mode */
    ASK_PT_SNAPSHOT, /* of an armed thread; any other is armed, or with --step stepped */
    ASK_PT_STEP,
    ASK_PT_STOP,
};

struct ask {
    enum ask_kind kind;
    uint32_t pid, tid;
    uint64_t amount;
    struct launch *launch;
};
