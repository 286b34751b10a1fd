/* An empty event of our own in a session. A session that is merely quiet still delivers these,
 * which moves its watermark and tells it from one that is dead. */
#pragma once

#include "sources/windows/etw/logger.h"

#include <evntprov.h>

/* A zeroed one does nothing. */
struct heartbeat {
    REGHANDLE provider;
    int64_t next_ns;
};

/* Returns a Windows error. */
ULONG heartbeat_start(struct heartbeat *heartbeat, enum logger_kind kind, TRACEHANDLE session);
/* Call at each poll: it has no timer, and so wakes nothing. */
void heartbeat_send(struct heartbeat *heartbeat, int64_t now_ns);
void heartbeat_stop(struct heartbeat *heartbeat);
