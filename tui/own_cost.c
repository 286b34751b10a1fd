#include "tui/own_cost.h"

#include <uv.h>

#define AVERAGED_NS (5 * (uint64_t)NS_PER_S)

static uint64_t timeval_ns(uv_timeval_t time)
{
    return (uint64_t)(time.tv_sec * NS_PER_S + time.tv_usec * NS_PER_US);
}

void own_cost_update(struct own_cost *cost, uint64_t loop_sleeps, struct monitor_status *session)
{
    uv_rusage_t used;
    if (uv_getrusage(&used) != 0)
        return;
    struct usage now = {uv_hrtime(), timeval_ns(used.ru_utime) + timeval_ns(used.ru_stime),
                        used.ru_nvcsw ? used.ru_nvcsw : loop_sleeps};
    if (now.time_ns - cost->newer.time_ns >= AVERAGED_NS || cost->newer.time_ns == 0) {
        cost->older = cost->newer.time_ns ? cost->newer : now;
        cost->newer = now;
    }
    double elapsed_ns = (double)(now.time_ns - cost->older.time_ns);
    session->knows_own_cost =
        session->is_live && !session->file_name && elapsed_ns >= 1.5 * NS_PER_S;
    session->own_cpu_percent = 100 * (double)(now.cpu_ns - cost->older.cpu_ns) / MAX(elapsed_ns, 1);
    session->own_wakes_per_s =
        (double)(now.wakes - cost->older.wakes) * NS_PER_S / MAX(elapsed_ns, 1);
}
