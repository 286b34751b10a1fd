#include "decode/gauge.h"

const struct gauge_row *gauge_row(unsigned gauge)
{
    GAUGE_EACH (row)
        if (row->gauge == gauge)
            return row;
    return NULL;
}

static double steps_per_unit(const struct gauge_row *row)
{
    double steps = 1;
    for (unsigned i = 0; i < row->decimals; i++)
        steps *= 10;
    return steps;
}

double gauge_in_unit(const struct gauge_row *row, double steps)
{
    return steps / steps_per_unit(row);
}

const char *gauge_scope_key(enum gauge_scope scope)
{
    static const char *const keys[SCOPE_COUNT] = {[SCOPE_CPU] = "cpu",
                                                  [SCOPE_CORE] = "core",
                                                  [SCOPE_PACKAGE] = "package",
                                                  [SCOPE_ZONE] = "zone",
                                                  [SCOPE_MACHINE] = "machine"};
    return keys[scope];
}

struct gauge_place gauge_place_of(const struct gauge_row *row, unsigned id)
{
    if (row->scope == SCOPE_CPU)
        return (struct gauge_place){id, row->gauge};
    return (struct gauge_place){CPU_PLATFORM,
                                gauge_series(row->gauge, row->scope == SCOPE_MACHINE ? 0 : id)};
}

const struct gauge_row *gauge_row_at(struct gauge_place place)
{
    const struct gauge_row *row = gauge_row(gauge_of_series(place.series));
    if (!row || gauge_id_at(place) >= CPU_LIMIT)
        return NULL;
    struct gauge_place own = gauge_place_of(row, gauge_id_at(place));
    return own.lane == place.lane && own.series == place.series ? row : NULL;
}

static struct event event_of(enum event_kind kind, const struct gauge_row *row, unsigned id,
                             int64_t time_ns, double value)
{
    struct gauge_place place = gauge_place_of(row, id);
    struct event event = event_make(kind, place.lane, time_ns);
    double steps = value * steps_per_unit(row);
    event.gauge.gauge = (uint8_t)row->gauge;
    event.gauge.id = (uint16_t)gauge_id_of_series(place.series);
    event.gauge.steps = gauge_is_known(steps) ? (uint32_t)(steps + 0.5) : GAUGE_UNKNOWN;
    return event;
}

void gauge_add(struct event_list *events, enum gauge gauge, unsigned id, int64_t time_ns,
               double value)
{
    const struct gauge_row *row = gauge_row(gauge);
    if (row && id < CPU_LIMIT)
        *ARRAY_PUSH(events) = event_of(EVENT_GAUGE, row, id, time_ns, value);
}

void gauge_add_mean(struct event_list *events, enum gauge gauge, unsigned id, struct span span,
                    double value, int64_t weight_ns)
{
    const struct gauge_row *row = gauge_row(gauge);
    if (!row || id >= CPU_LIMIT || weight_ns <= 0 || span_length_ns(span) == 0)
        return;
    struct event event = event_of(EVENT_GAUGE_MEAN, row, id, span.to_ns - 1, value);
    event.gauge.span_ns = span_length_ns(span);
    event.gauge.weight_ns = weight_ns;
    if (event.gauge.steps != GAUGE_UNKNOWN)
        *ARRAY_PUSH(events) = event;
}
