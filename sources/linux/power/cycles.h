/* One CPU's readings of a group of counters, most of which are measured against the TSC. */
#pragma once

#include "decode/gauge.h"
#include "decode/power/meter.h"

/* The TSC comes first. Then follow either APERF and MPERF, or residencies. */
enum { CYCLES_TSC, CYCLES_APERF, CYCLES_MPERF, CYCLES_LIMIT = 8 };

/* Set the first two, and zero the rest. */
struct cycles {
    size_t count;
    bool lacks_tsc; /* as energy does */
    struct meter meters[CYCLES_LIMIT];
    double counts[CYCLES_LIMIT]; /* at the last reading */
    int64_t read_ns;
    bool has_reading;
    double ticks; /* of the TSC within `ticks_ns`, which give its rate */
    int64_t ticks_ns;
    unsigned jumps; /* how often the TSC has left that rate */
};

/* `counts` are running totals. If one has fallen or jumped, all since the last is unknown. */
void cycles_add(struct cycles *cycles, int64_t time_ns, const double *counts);
/* The next reading is not to be compared with the last, as after a suspension. */
void cycles_forget(struct cycles *cycles);
/* NaN until there have been two readings. */
double cycles_tsc_mhz(const struct cycles *cycles);

/* Whether MPERF has fallen behind the TSC since counting began. It does not where idle
 * CPUs poll. */
bool cycles_show_halts(const struct cycles *cycles);
/* The CPU has been halted from its last reading until then, so APERF and MPERF stood still. */
void cycles_add_halt(struct cycles *cycles, int64_t until_ns);

/* What the dies of a package, or one core or CPU, have counted. A zeroed one is valid. */
struct cycles_sum {
    struct meter_part parts[CYCLES_LIMIT];
    unsigned members;
};

/* Adds all that has been counted until then. */
void cycles_take(struct cycles *cycles, int64_t until_ns, struct cycles_sum *sum);
/* Gives the delivered speed and the utility. Without a nominal frequency, the TSC's is used. */
void cycles_conclude_speed(struct cycles *cycles, int64_t until_ns, unsigned cpu,
                           double nominal_mhz, struct span span, struct event_list *events);
/* Gives the share of the counter at that index. */
void cycles_conclude_residency(const struct cycles_sum *sum, size_t index, enum gauge gauge,
                               unsigned id, struct span span, struct event_list *events);

void cycles_free(struct cycles *cycles);
