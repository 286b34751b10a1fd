#include "sources/linux/power/cycles.h"

#include <math.h>

/* A hypervisor may take the CPU away between a reading's time and its counts. */
#define SLACK_NS (200 * NS_PER_MS)
#define ALLOWED_DRIFT 0.1
/* Only APERF outruns the TSC, and no turbo does so by this much. */
#define HIGHEST_RATIO 10
#define HALTING_SHARE 0.9
#define SHORTEST_HALTING_NS (20 * NS_PER_MS)

double cycles_tsc_mhz(const struct cycles *cycles)
{
    return cycles->ticks_ns > 0 ? cycles->ticks * NS_PER_US / (double)cycles->ticks_ns : NAN;
}

static double ticks_within(const struct cycles *cycles, int64_t length_ns)
{
    return cycles_tsc_mhz(cycles) * (double)length_ns / NS_PER_US;
}

/* After a jump the rate is found anew, since it may be the old one that was wrong. */
static bool follow_tsc(struct cycles *cycles, double ticks, int64_t length_ns)
{
    double expected = ticks_within(cycles, length_ns);
    double doubt = ALLOWED_DRIFT + (double)SLACK_NS / (double)MAX(cycles->ticks_ns, 1);
    double allowed = expected * doubt + ticks_within(cycles, SLACK_NS);
    if (ticks < 0 || (cycles->ticks_ns >= 2 * SLACK_NS && fabs(ticks - expected) > allowed)) {
        cycles->jumps++;
        cycles->ticks = 0;
        cycles->ticks_ns = 0;
        return false;
    }
    cycles->ticks += ticks;
    cycles->ticks_ns += length_ns;
    return true;
}

void cycles_add(struct cycles *cycles, int64_t time_ns, const double *counts)
{
    if (cycles->has_reading && time_ns <= cycles->read_ns)
        return;
    double ticks = counts[CYCLES_TSC] - cycles->counts[CYCLES_TSC];
    bool is_sound = cycles->has_reading &&
                    (cycles->lacks_tsc || follow_tsc(cycles, ticks, time_ns - cycles->read_ns));
    for (size_t i = 0; i < cycles->count; i++) {
        double growth = counts[i] - cycles->counts[i];
        is_sound &= growth >= 0 && (cycles->lacks_tsc || growth <= HIGHEST_RATIO * ticks);
    }
    for (size_t i = 0; i < cycles->count; i++) {
        meter_add(&cycles->meters[i], time_ns, is_sound ? counts[i] - cycles->counts[i] : NAN);
        cycles->counts[i] = counts[i];
    }
    cycles->read_ns = time_ns;
    cycles->has_reading = true;
}

void cycles_forget(struct cycles *cycles)
{
    cycles->has_reading = false;
}

bool cycles_show_halts(const struct cycles *cycles)
{
    return cycles->has_reading &&
           cycles->counts[CYCLES_TSC] > ticks_within(cycles, SHORTEST_HALTING_NS) &&
           cycles->counts[CYCLES_MPERF] < cycles->counts[CYCLES_TSC] * HALTING_SHARE;
}

void cycles_add_halt(struct cycles *cycles, int64_t until_ns)
{
    if (!cycles->has_reading || until_ns <= meter_read_until_ns(&cycles->meters[CYCLES_APERF]))
        return;
    meter_add(&cycles->meters[CYCLES_APERF], until_ns, 0);
    meter_add(&cycles->meters[CYCLES_MPERF], until_ns, 0);
}

void cycles_take(struct cycles *cycles, int64_t until_ns, struct cycles_sum *sum)
{
    for (size_t i = 0; i < cycles->count; i++) {
        struct meter_part part = meter_take(&cycles->meters[i], until_ns);
        sum->parts[i].growth += part.growth;
        sum->parts[i].length_ns += part.length_ns;
    }
    sum->members++;
}

/* Weighted by the busy time, a long mean of the speed is all cycles over all of that time. */
void cycles_conclude_speed(struct cycles *cycles, int64_t until_ns, unsigned cpu,
                           double nominal_mhz, struct span span, struct event_list *events)
{
    struct cycles_sum sum = {0};
    cycles_take(cycles, until_ns, &sum);
    struct meter_part aperf = sum.parts[CYCLES_APERF], mperf = sum.parts[CYCLES_MPERF];
    double tsc_mhz = cycles_tsc_mhz(cycles);
    if (aperf.length_ns == 0)
        return;
    nominal_mhz = nominal_mhz > 0 ? nominal_mhz : tsc_mhz;
    double mean_mhz = aperf.growth * NS_PER_US / (double)aperf.length_ns;
    gauge_add_mean(events, GAUGE_UTILITY, cpu, span,
                   mean_mhz > 0 ? 100 * mean_mhz / nominal_mhz : 0, aperf.length_ns);
    if (!(mperf.growth > 0 && tsc_mhz > 0))
        return;
    double busy_mhz = tsc_mhz * aperf.growth / mperf.growth;
    int64_t busy_ns = llround(mperf.growth * NS_PER_US / tsc_mhz);
    gauge_add_mean(events, GAUGE_DELIVERED_MHZ, cpu, span, busy_mhz, busy_ns);
    gauge_add_mean(events, GAUGE_DELIVERED, cpu, span, 100 * busy_mhz / nominal_mhz, busy_ns);
}

/* The counters are read one after the other, so a share may come out a little above the whole. One
 * far above it has jumped. */
void cycles_conclude_residency(const struct cycles_sum *sum, size_t index, enum gauge gauge,
                               unsigned id, struct span span, struct event_list *events)
{
    struct meter_part tsc = sum->parts[CYCLES_TSC];
    double growth = sum->parts[index].growth;
    if (tsc.growth > 0 && growth <= tsc.growth * (1 + ALLOWED_DRIFT))
        gauge_add_mean(events, gauge, id, span, 100 * MIN(growth / tsc.growth, 1),
                       tsc.length_ns / sum->members);
}

void cycles_free(struct cycles *cycles)
{
    for (size_t i = 0; i < cycles->count; i++)
        meter_free(&cycles->meters[i]);
}
