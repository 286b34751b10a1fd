/* A source delivers a capture to the loop as chunks: live, from a trace, or from a recording. */
#pragma once

#include "decode/live_request.h"
#include "decode/recording/chunk.h"
#include "decode/support/fault.h"
#include "decode/support/file_view.h"
#include "sources/pt/settings.h"

#include <uv.h>

/* Everything here is called on the loop's thread. */
struct source_host {
    uv_loop_t *loop;
    struct chunk_sink sink;
    bool keeps_no_chunks; /* so compressing them would only cost time */
    bool skips_stacks;    /* of the threads in a trace, where joining them takes half the time */
    /* The source ends with its capture, and names may still follow. Otherwise it waits for them. */
    bool takes_names_late;
    void (*on_update)(void *context); /* after a run of chunks, and when the source has ended */
    void *context;
};

enum source_kind {
    SOURCE_LIVE,
    SOURCE_ETL,
    SOURCE_RECORDING,
    SOURCE_DUMP,
    SOURCE_PERF_DATA,
    SOURCE_RAW_PT
};

struct source {
    const struct source_operations *operations;
    enum source_kind kind;
    bool endless; /* it arrives as it happens: this machine, or a pipe */
    bool ended;
    bool awaits_names; /* the capture is over, and stopping it again gives them up */
    bool damaged;      /* a recording that was only being verified did not pass */
    double progress;   /* from 0 to 1, unless endless */
    uint64_t records;  /* zero for a recording, whose events the model counts */
    int64_t lag_ns;    /* behind the clock; zero unless that depends on the OS's delivery */
    struct fault fault;
    struct file_view file; /* read_at is NULL unless the source is a seekable file */
};

struct source_operations {
    void (*start)(struct source *source);
    /* Ends the capture now. What it already has is still delivered. */
    void (*stop)(struct source *source);
    /* The memory is freed when the loop next runs. */
    void (*close)(struct source *source);
};

enum collect {
    COLLECT_IDLE = 1 << 0, /* always */
    COLLECT_HWP = 1 << 1,
    COLLECT_WAKERS = 1 << 2,
    COLLECT_MEMORY = 1 << 3,
    COLLECT_HEAP = 1 << 4,
    COLLECT_PT = 1 << 5,
    COLLECT_RUNNING = 1 << 6,
    COLLECT_STACKS = 1 << 7,
    COLLECT_POWER = 1 << 8,
    COLLECT_DEFAULT = COLLECT_IDLE | COLLECT_HWP | COLLECT_WAKERS | COLLECT_MEMORY |
                      COLLECT_RUNNING | COLLECT_POWER,
};

struct live_settings {
    int64_t interval_ns;
    int64_t duration_ns; /* zero for no end */
    unsigned collect;
    uint32_t target_pid, target_tid; /* zero when not given */
    uint32_t heap_sample_bytes;      /* zero is exact */
    struct pt_settings pt;
    size_t history_bytes;
    unsigned exit_latency_percent; /* zero leaves the machine's setting alone */
    const char *root;              /* where /sys and /proc are; tests build their own */
    const char *only_collector;    /* try this one alone, and keep raw samples of its payloads */
};
