/* Gauges: quantities that hold a value over time.
 *
 * A sampled gauge is a number here, a row in decode/gauge_table.c, and a source that calls
 * gauge_add or gauge_add_mean. Recordings, screens, reports, `diff`, metrics and exports go by the
 * row. */
#pragma once

#include "decode/event.h"
#include "decode/recording/span.h"
#include "decode/unit.h"

/* Stored by number, in a byte. */
enum gauge {
    /* These are worked out from other events, in views/model/gauges/stretches.c. */
    GAUGE_INTERRUPTS = 0,
    GAUGE_SILENCE = 1,
    GAUGE_MIN = 2,
    GAUGE_MAX = 3,
    GAUGE_DESIRED = 4,
    GAUGE_EPP = 5,
    GAUGE_WINDOW = 6,
    GAUGE_DELIVERED = 7,
    GAUGE_DELIVERED_MHZ = 8,
    GAUGE_REQUESTED_MHZ = 9,
    GAUGE_BUSY_CORES = 10,
    GAUGE_UTILIZATION = 11,
    GAUGE_UTILITY = 12,
    GAUGE_PARKED = 13,
    GAUGE_CAPPED = 14,

    /* These are only sampled. */
    GAUGE_THROTTLED = 15,
    GAUGE_WATTS = 16,
    GAUGE_ZONE_WATTS = 17,
    GAUGE_BATTERY_WATTS = 18,
    GAUGE_CORE_C1 = 19,
    GAUGE_CORE_C3 = 20,
    GAUGE_CORE_C6 = 21,
    GAUGE_CORE_C7 = 22,
    GAUGE_PACKAGE_C2 = 23,
    GAUGE_PACKAGE_C3 = 24,
    GAUGE_PACKAGE_C6 = 25,
    GAUGE_PACKAGE_C7 = 26,
    GAUGE_PACKAGE_C8 = 27,
    GAUGE_PACKAGE_C9 = 28,
    GAUGE_PACKAGE_C10 = 29,
};

/* What each value is of. A core's id is `place.core - 1` of its CPUs' FACT_CPU, which on Linux is
 * the core's first CPU. A package's is `place.package - 1`, a zone's is its FACT_ZONE's, and the
 * machine's is zero. */
enum gauge_scope { SCOPE_CPU, SCOPE_CORE, SCOPE_PACKAGE, SCOPE_ZONE, SCOPE_MACHINE, SCOPE_COUNT };

/* How the values within a span become one. Time without a value has no say. */
enum gauge_over_time { OVER_TIME_MEAN, OVER_TIME_PEAK };

/* How the values of the CPUs, cores or packages become the machine's. */
enum gauge_across {
    ACROSS_MEAN,
    /* Only values that were known together may be added. So a sum of several is unknown unless each
     * was known for 90% of the time that their lanes were online. Not of peaks, which need not have
     * come together. */
    ACROSS_SUM,
    ACROSS_MAX,
    ACROSS_NONE, /* they overlap, so the machine has no such value */
};

/* Which screen, and which section of the report, shows it. */
enum gauge_home { HOME_POWER, HOME_HWP, HOME_WAKERS };

struct gauge_row {
    enum gauge gauge;
    const char *key;   /* for scripts: in reports, metrics, exports and --fail-if */
    const char *label; /* for people */
    const char *help;  /* a sentence for its metrics; one with another home may have none */
    enum unit unit;
    unsigned decimals; /* that are stored */
    enum gauge_scope scope;
    enum gauge_over_time over_time;
    enum gauge_across across;
    double least_top;  /* the value that fills a cell, unless the capture has higher ones */
    const char *state; /* of a residency: the hardware's idle state, as "C6" */

    /* The rest is for gauges that have another home. */
    enum gauge_home home;
    const char *counter;    /* its name in a trace viewer, where that is not its label */
    const char *lane_title; /* without one, the HWP screen has no lane for it */
    bool is_request_field;
    bool is_zero_when_unset; /* as in the register, when the choice is left to the processor */
};

/* In the order in which they are shown. */
extern const struct gauge_row gauge_table[];
extern const size_t gauge_count;

#define GAUGE_EACH(row)                                                                            \
    for (const struct gauge_row *(row) = gauge_table; (row) < gauge_table + gauge_count; (row)++)

/* Values are stored as whole steps. With more, a month of one value would overflow its integral. */
enum { GAUGE_STEP_LIMIT = 4 * 1000 * 1000 };
#define GAUGE_UNKNOWN UINT32_MAX

/* False for GAUGE_UNKNOWN, for NaN, and for whatever else is out of range. */
static inline bool gauge_is_known(double steps)
{
    return steps >= 0 && steps <= GAUGE_STEP_LIMIT;
}

/* The value holds until the next. NaN, or a value that cannot be stored, makes it unknown.
 * `id` is of the row's scope. An id from CPU_LIMIT on adds nothing. */
void gauge_add(struct event_list *events, enum gauge gauge, unsigned id, int64_t time_ns,
               double value);
/* The mean over a span that has just ended, as a collector's `conclude` is given one. Time without
 * a mean is unknown, so an unknown value adds nothing. `weight_ns` is the time that the value
 * stands for in longer means: less than the span for a frequency that holds only while the CPU is
 * busy, and more for a count that reaches back through a long sleep. */
void gauge_add_mean(struct event_list *events, enum gauge gauge, unsigned id, struct span span,
                    double value, int64_t weight_ns);

/* NULL for a gauge that this version does not know. */
const struct gauge_row *gauge_row(unsigned gauge);
double gauge_in_unit(const struct gauge_row *row, double steps);
/* "cpu", "core", "package", "zone" or "machine". */
const char *gauge_scope_key(enum gauge_scope scope);

/* Where one course of values is kept. A CPU's lie on its own lane. All others lie on the
 * platform's, which only a suspension takes offline, and are told apart by their ids. */
struct gauge_place {
    unsigned lane;
    uint32_t series; /* stored: the id on the platform's lane, and below that the gauge */
};

static inline uint32_t gauge_series(unsigned gauge, unsigned id)
{
    return (uint32_t)id << 8 | gauge;
}

static inline unsigned gauge_of_series(uint32_t series)
{
    return series & 0xff;
}

static inline unsigned gauge_id_of_series(uint32_t series)
{
    return series >> 8;
}

/* `id` is below CPU_LIMIT. */
struct gauge_place gauge_place_of(const struct gauge_row *row, unsigned id);
/* NULL unless it is the place of a gauge that this version knows. */
const struct gauge_row *gauge_row_at(struct gauge_place place);

static inline unsigned gauge_id_at(struct gauge_place place)
{
    return place.lane < CPU_LIMIT ? place.lane : gauge_id_of_series(place.series);
}

static inline struct gauge_place gauge_place_of_event(const struct event *event)
{
    return (struct gauge_place){event->cpu, gauge_series(event->gauge.gauge, event->gauge.id)};
}
