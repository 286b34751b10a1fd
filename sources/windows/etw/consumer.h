/* The thread on which ETW delivers a real-time session's records, with raw stamps. */
#pragma once

#include "sources/windows/etw/logger.h"

#include <evntcons.h>
#include <stdatomic.h>

/* Set the first four, and zero the rest. */
struct consumer {
    PEVENT_RECORD_CALLBACK receive;
    void *context;
    void (*on_end)(void *context); /* may be NULL; like `receive`, it runs on the thread */
    /* Called while the last records are waited for. Returns how many have come so far. */
    uint64_t (*on_wait)(void *context);

    TRACEHANDLE handle;
    HANDLE thread;
    bool is_open;
    atomic_bool has_ended;
    ULONG error; /* why, once it has */
};

bool consumer_start(struct consumer *consumer, const struct logger *logger, struct fault *fault);
/* Once the session has stopped, waits for its last records. False if they stopped coming. */
bool consumer_drain(struct consumer *consumer);
/* Asks for no more records, and does not wait. */
void consumer_cancel(struct consumer *consumer);
/* Cancels it, and waits for the thread. False when that is stuck, and may still call back. */
bool consumer_join(struct consumer *consumer);
