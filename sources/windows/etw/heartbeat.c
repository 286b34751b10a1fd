#include "sources/windows/etw/heartbeat.h"

#define LEAST_INTERVAL_NS (NS_PER_S / 2)

ULONG heartbeat_start(struct heartbeat *heartbeat, enum logger_kind kind, TRACEHANDLE session)
{
    /* A provider serves at most eight sessions, so each of ours has its own. */
    DWORD pid = GetCurrentProcessId();
    GUID guid = {0x6b1f7d53,
                 HIWORD(pid),
                 LOWORD(pid),
                 {0xb1, 0x5d, 0x62, 0x65, 0x61, 0x74, 0x00, (UCHAR)kind}};
    heartbeat_stop(heartbeat);
    ULONG error = EnableTraceEx2(session, &guid, EVENT_CONTROL_CODE_ENABLE_PROVIDER,
                                 TRACE_LEVEL_INFORMATION, 0, 0, 0, NULL);
    return error ? error : EventRegister(&guid, NULL, NULL, &heartbeat->provider);
}

void heartbeat_send(struct heartbeat *heartbeat, int64_t now_ns)
{
    if (!heartbeat->provider || now_ns < heartbeat->next_ns)
        return;
    heartbeat->next_ns = now_ns + LEAST_INTERVAL_NS;
    /* One that finds no buffer is counted lost by the session, like any other event. */
    EventWrite(heartbeat->provider, &(EVENT_DESCRIPTOR){.Level = TRACE_LEVEL_INFORMATION}, 0, NULL);
}

void heartbeat_stop(struct heartbeat *heartbeat)
{
    if (heartbeat->provider)
        EventUnregister(heartbeat->provider);
    *heartbeat = (struct heartbeat){0};
}
