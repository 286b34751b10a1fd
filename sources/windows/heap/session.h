/* The two ETW sessions for heaps. While that of calls runs, a process pays for every allocation. */
#pragma once

#include "sources/windows/etw/consumer.h"
#include "sources/windows/etw/heartbeat.h"

/* Set the logger's kind and the consumer's callbacks, and zero the rest. */
struct heap_session {
    struct logger logger;
    struct consumer consumer;
    struct heartbeat heartbeat;
    TRACEHANDLE handle;
    bool is_running;
};

/* Starting that of calls turns on the process's heap events, and stopping it turns them off. */
bool heap_session_start(struct heap_session *session, uint32_t pid, size_t cpu_count,
                        struct fault *fault);
/* Asks its .NET runtime for the methods that it has compiled, and will. Starting the session of
 * calls does so too, but a runtime that is loaded later may not hear of that. */
void heap_session_ask_for_methods(const struct heap_session *session, uint32_t pid);
/* Asks the process for a snapshot. It may block. Returns a Windows error. */
ULONG heap_session_request_snapshot(const struct heap_session *session, uint32_t pid);
/* False when another program has stopped it. */
bool heap_session_check(const struct heap_session *session, uint64_t *lost);
/* `lost` is set only if it was still running. Its last records follow soon after. */
void heap_session_stop(struct heap_session *session, uint64_t *lost);
/* Waits for those. False when the consumer is stuck, and may still call back. */
bool heap_session_drain(struct heap_session *session);

/* Stops what a killed waketop left. */
void heap_sessions_clear_orphans(void);
