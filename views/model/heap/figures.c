#include "views/model/heap/figures.h"

struct memory_owner heap_owner_of(const struct process_growth *process)
{
    return (struct memory_owner){process->pid, process->born_s, process->heap.target};
}

int64_t heap_awake_ns(const struct growth *growth, int64_t time_ns)
{
    return time_ns - machine_suspended_ns(growth->machine, (struct span){0, time_ns});
}

/* The samples from within one suspension fall on one moment, for which the last stands. */
void heap_take_out_suspensions(const struct growth *growth, struct byte_series *series)
{
    size_t kept = 0;
    for (size_t i = 0; i < series->count; i++) {
        int64_t time_ns = heap_awake_ns(growth, series->times_ns[i]);
        while (kept > 0 && time_ns <= series->times_ns[kept - 1])
            kept--;
        series->times_ns[kept] = time_ns;
        series->bytes[kept++] = series->bytes[i];
    }
    series->count = kept;
}

struct trend heap_trend_while_awake(const struct growth *growth, const struct byte_series *series)
{
    if (growth->machine->suspensions.count == 0)
        return trend_of(series);
    struct byte_series awake = *series;
    heap_take_out_suspensions(growth, &awake);
    return trend_of(&awake);
}
