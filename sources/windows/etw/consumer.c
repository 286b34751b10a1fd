#include "sources/windows/etw/consumer.h"

#include "sources/thread.h"

enum { TIMEOUT_MS = 5000, STEP_MS = 20 };

static void deliver(void *context)
{
    struct consumer *consumer = context;
    consumer->error = ProcessTrace(&consumer->handle, 1, NULL, NULL);
    consumer->has_ended = true;
    if (consumer->on_end)
        consumer->on_end(consumer->context);
}

bool consumer_start(struct consumer *consumer, const struct logger *logger, struct fault *fault)
{
    /* Raw stamps, since the times inside payloads are raw whatever is asked for. */
    EVENT_TRACE_LOGFILEW request = {
        .LoggerName = (wchar_t *)logger->name,
        .ProcessTraceMode = PROCESS_TRACE_MODE_REAL_TIME | PROCESS_TRACE_MODE_EVENT_RECORD |
                            PROCESS_TRACE_MODE_RAW_TIMESTAMP,
        .EventRecordCallback = consumer->receive,
        .Context = consumer->context,
    };
    consumer->handle = OpenTraceW(&request);
    if (consumer->handle == INVALID_PROCESSTRACE_HANDLE)
        return etw_explain_error(fault, "OpenTrace", GetLastError());
    consumer->is_open = true;
    consumer->has_ended = false;
    if (thread_start(&consumer->thread, deliver, consumer, "receive events", fault))
        return true;
    consumer->thread = NULL;
    consumer_cancel(consumer);
    return fault_set(fault, "%s.", fault->text);
}

bool consumer_drain(struct consumer *consumer)
{
    uint64_t known_count = 0;
    for (ULONGLONG since_ms = GetTickCount64(); GetTickCount64() - since_ms < TIMEOUT_MS;) {
        if (!consumer->thread || WaitForSingleObject(consumer->thread, STEP_MS) == WAIT_OBJECT_0)
            return true;
        uint64_t count = consumer->on_wait(consumer->context);
        since_ms =
            count != known_count ? GetTickCount64() : since_ms; /* a backlog takes its time */
        known_count = count;
    }
    return false;
}

void consumer_cancel(struct consumer *consumer)
{
    if (consumer->is_open)
        CloseTrace(consumer->handle); /* "still draining" is its other answer, and no failure */
    consumer->is_open = false;
}

bool consumer_join(struct consumer *consumer)
{
    consumer_cancel(consumer);
    if (!consumer_drain(consumer))
        return false;
    if (consumer->thread)
        CloseHandle(consumer->thread);
    consumer->thread = NULL;
    return true;
}
