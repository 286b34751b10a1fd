#include "sources/windows/release.h"

#include "sources/windows/etw/exit_latency.h"
#include "sources/windows/etw/session.h"
#include "sources/windows/heap/session.h"
#include "sources/windows/heap/stack_tracking.h"
#include "sources/windows/pt/ipt.h"

#include <stdatomic.h>

static atomic_bool was_released;

void release_orphans(void)
{
    etw_sessions_clear_orphans();
    heap_sessions_clear_orphans();
    exit_latency_clear_orphan();
    ipt_clear_orphans();
    stack_tracking_clear_orphans();
}

void release_tracing(void)
{
    was_released = true;
    ipt_release_everything();
    exit_latency_undo();
    loggers_stop_all();
    stack_tracking_undo();
}

bool release_was_done(void)
{
    return was_released;
}

bool release_check(struct fault *fault)
{
    const wchar_t *name = logger_left_running();
    return !name ||
           fault_set(fault,
                     "Windows would not stop the trace session, so it still runs. Stop it with "
                     "`logman stop %ls -ets`, or start waketop again.",
                     name);
}
