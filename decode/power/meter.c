#include "decode/power/meter.h"

int64_t meter_read_until_ns(const struct meter *meter)
{
    size_t count = meter->readings.count;
    return count > 0 ? meter->readings.items[count - 1].time_ns : INT64_MIN;
}

void meter_add(struct meter *meter, int64_t time_ns, double growth)
{
    struct meter_reading reading = {MAX(time_ns, meter_read_until_ns(meter)), growth};
    *ARRAY_PUSH(&meter->readings) = reading;
}

struct meter_part meter_take(struct meter *meter, int64_t until_ns)
{
    struct meter_part part = {.growth = meter->carried};
    size_t done = 0;
    for (; done + 1 < meter->readings.count; done++) {
        struct meter_reading *from = &meter->readings.items[done], *to = from + 1;
        bool is_whole = to->time_ns <= until_ns;
        if (!is_whole && until_ns <= from->time_ns)
            break;
        int64_t whole_ns = to->time_ns - from->time_ns;
        int64_t length_ns = is_whole ? whole_ns : until_ns - from->time_ns;
        double growth = is_whole ? to->growth : to->growth * (double)length_ns / (double)whole_ns;
        if (!is_unknown(growth)) {
            part.growth += growth;
            part.length_ns += length_ns;
        }
        if (!is_whole) {
            from->time_ns = until_ns;
            to->growth -= growth;
            break;
        }
    }
    if (done > 0)
        ARRAY_REMOVE(&meter->readings, 0, done);
    meter->carried = part.length_ns > 0 ? 0 : part.growth;
    part.growth -= meter->carried;
    return part;
}

void meter_free(struct meter *meter)
{
    ARRAY_FREE(&meter->readings);
}
