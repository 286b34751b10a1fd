#include "sources/linux/power/tsc_check.h"

#include "sources/linux/power/group_set.h"

#include <inttypes.h>
#include <math.h>

#define ALLOWED_SHARE 0.01
#define SHORTEST_CHECK_NS (400 * NS_PER_MS)
#define RDTSC_SPAN_MS 20

static void *tsc_check_open(struct collector_context *context, struct fault *fault)
{
    struct group_order order = {.pmu = "msr", .scope = SCOPE_CPU};
    bool runs = context->settings->only_collector &&
                group_set_order(&order, context->machine->root, "msr", "tsc");
    return runs ? group_set_open(context, &order, NULL, fault) : NULL;
}

static void tsc_check_conclude(void *state, struct span span, int64_t watermark_ns,
                               struct batch *out)
{
    struct group_set *set = state;
    (void)out;
    group_set_gather(set, watermark_ns);
    ARRAY_EACH (member, &set->members)
        cycles_take(&member->cycles, group_set_hrtime_ns(set, span.to_ns), &(struct cycles_sum){0});
}

#if defined __x86_64__ || defined __i386__
struct tsc_moment {
    uint64_t ticks, hrtime_ns;
};

/* The closest of a few pairs, since this thread may be preempted within one. */
static struct tsc_moment read_moment(void)
{
    struct tsc_moment best = {0};
    uint64_t best_gap_ns = UINT64_MAX;
    for (int tries = 0; tries < 5; tries++) {
        uint64_t before_ns = uv_hrtime(), ticks = __builtin_ia32_rdtsc();
        uint64_t gap_ns = uv_hrtime() - before_ns;
        if (gap_ns < best_gap_ns)
            best = (struct tsc_moment){ticks, before_ns};
        best_gap_ns = MIN(gap_ns, best_gap_ns);
    }
    return best;
}

/* It may wait, since the trial is over by now. */
static double measure_rdtsc_mhz(void)
{
    struct tsc_moment first = read_moment();
    uv_sleep(RDTSC_SPAN_MS);
    struct tsc_moment last = read_moment();
    return (double)(last.ticks - first.ticks) * NS_PER_US /
           (double)(last.hrtime_ns - first.hrtime_ns);
}
#else
static double measure_rdtsc_mhz(void)
{
    return NAN;
}
#endif

static void tsc_check_explain(void *state, struct bytes *text, bool raw_samples)
{
    struct group_set *set = state;
    double lowest_mhz = INFINITY, highest_mhz = 0;
    unsigned jumps = 0;
    (void)raw_samples;
    ARRAY_EACH (member, &set->members) {
        jumps += member->cycles.jumps;
        if (member->cycles.ticks_ns < SHORTEST_CHECK_NS)
            continue;
        lowest_mhz = MIN(lowest_mhz, cycles_tsc_mhz(&member->cycles));
        highest_mhz = MAX(highest_mhz, cycles_tsc_mhz(&member->cycles));
    }
    if (jumps > 0) {
        bytes_printf(text,
                     "the TSC in counter groups jumped %u time%s: it DISAGREES with the clock\n",
                     jumps, plural(jumps));
        set->context->has_failed_check = true;
        return;
    }
    if (isinf(lowest_mhz)) {
        bytes_printf(text, "the TSC was not compared with the clock: the trial was too short\n");
        return;
    }
    double rdtsc_mhz = measure_rdtsc_mhz();
    bool agrees = lowest_mhz >= rdtsc_mhz * (1 - ALLOWED_SHARE) &&
                  highest_mhz <= rdtsc_mhz * (1 + ALLOWED_SHARE);
    bytes_printf(text,
                 "TSC %.0f to %.0f MHz in counter groups (%" PRIu64
                 " idle sample%s), %.0f MHz by rdtsc: they %s\n",
                 lowest_mhz, highest_mhz, set->logged_count, plural(set->logged_count), rdtsc_mhz,
                 agrees ? "agree" : "DISAGREE");
    set->context->has_failed_check |= !agrees;
}

const struct collector tsc_check_collector = {
    .name = "tsc check",
    .description = "whether counters that are read in idle samples agree with the clock",
    .collects = COLLECT_POWER,
    .open = tsc_check_open,
    .conclude = tsc_check_conclude,
    .explain = tsc_check_explain,
    GROUP_SET_HOOKS,
};
