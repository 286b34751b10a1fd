#include "views/model/power/finding.h"

#include "views/model/idle/limits.h"

#include <stdlib.h>

/* From C6 on, a core or a package has its power off. One that gets there is not held: a lit display
 * rightly keeps a package out of the deepest states, and many desktops never use them. */
enum { FIRST_DEEP_STATE = 6 };

/* Devices take a moment to follow the CPUs into sleep. */
#define SHORTEST_WINDOW_NS (3 * NS_PER_S)
/* Well above what a package takes to enter a deep state and leave it again. */
#define AMPLE_SLEEP_NS (2 * NS_PER_MS)
#define LEAST_KNOWN_SHARE 0.8
#define SLIVER_PERCENT 1.0
/* Ten times the sliver. A laptop at rest offers little more, since one CPU's light sleep or early
 * wake-up spoils the time for all. */
#define LEAST_OFFERED_SHARE 0.1

/* The 6 of "C6" or "C6P", and zero for a name such as "POLL". */
static long depth_of(const char *name)
{
    return name[0] == 'C' ? strtol(name + 1, NULL, 10) : 0;
}

static double deep_percent(const struct power_residency *residency)
{
    double percent = 0;
    ARRAY_EACH (share, residency)
        percent += depth_of(share->row->state) >= FIRST_DEEP_STATE ? share->percent : 0;
    return percent;
}

/* The first of the CPU's states that may let its package sleep deeply, or STATE_LIMIT. Of C6 and
 * C6P, only the second does. Where no name tells, as with ACPI's C1 to C3 or without a driver, any
 * may, if the core has counters to show how deep it went. */
static unsigned first_deep_request(const struct figures *figures, const struct processor *processor)
{
    for (unsigned i = 0; i < processor->state_count; i++) {
        long depth = depth_of(processor->states[i].name);
        if (depth >= FIRST_DEEP_STATE &&
            (i + 1 == processor->state_count || depth != depth_of(processor->states[i + 1].name)))
            return i;
    }
    return power_core_residency(figures, processor).count > 0 ? 0 : STATE_LIMIT;
}

/* The share of the time in which all cores that have counters were in deep states at once. Counters
 * do not say when, so the cores are taken to leave those states independently. */
static double cores_deep_share(struct model *model, const struct figures *figures)
{
    struct gauge_ids cores = gauge_ids_of(model_machine(model), figures, SCOPE_CORE);
    double share = 1;
    ARRAY_EACH (core, &cores) {
        struct power_residency residency =
            power_residency_of(figures, SCOPE_CORE, &(struct gauge_ids){core, .count = 1});
        if (residency.count > 0)
            share *= deep_percent(&residency) > 50 ? MIN(deep_percent(&residency) / 100, 1) : 0;
    }
    ARRAY_FREE(&cores);
    return share;
}

/* The share of the time in which all CPUs together gave the packages every chance to sleep deeply:
 * they asked for it, the cores followed, and it lasted. */
static double offered_share(struct model *model, const struct figures *figures,
                            const struct idle_figures *together, int64_t awake_ns)
{
    unsigned first = 0;
    int64_t requested_ns = 0, ample_ns = 0;
    ARRAY_EACH (processor, &model_machine(model)->cpus) {
        unsigned cpu = (unsigned)processor->cpu;
        if (figures_total(figures, cpu, TALLY_TIME).sum >
            figures_get(figures, cpu, TALLY_TIME, ACTIVITY_OFFLINE).sum)
            first = MAX(first, first_deep_request(figures, processor));
    }
    for (unsigned state = first; state < STATE_LIMIT; state++) {
        requested_ns += together->time_ns[ACTIVITY_STATE + state];
        ample_ns += idle_proven_ns(model, figures, CPU_ALL, together, state,
                                   (struct span){AMPLE_SLEEP_NS, TIME_LIMIT_NS});
    }
    double followed_share = cores_deep_share(model, figures);
    return (double)ample_ns / (double)MAX(requested_ns, 1) *
           MIN((double)requested_ns / (double)awake_ns, followed_share);
}

/* It takes a counter of a deep state, and each counter known for most of the time. */
static bool is_held(const struct figures *figures, unsigned package,
                    const struct power_residency *residency, int64_t awake_ns)
{
    ARRAY_EACH (share, residency)
        if ((double)gauge_known_ns(figures, share->row, package) <
            LEAST_KNOWN_SHARE * (double)awake_ns)
            return false;
    return residency->count > 0 &&
           depth_of(residency->items[residency->count - 1].row->state) >= FIRST_DEEP_STATE &&
           deep_percent(residency) < SLIVER_PERCENT;
}

static void add_held(struct power_finding *finding, unsigned package,
                     const struct power_residency *residency)
{
    if (finding->held_count++ == 0)
        finding->first_held = package;
    for (size_t i = residency->count; i-- > 0;) {
        const struct residency_share *share = &residency->items[i];
        if (finding->deepest && depth_of(share->row->state) <= depth_of(finding->deepest))
            return;
        if (share->percent >= SLIVER_PERCENT)
            finding->deepest = share->row->state;
        else
            finding->has_exceptions |= share->percent > 0;
    }
}

struct power_finding power_finding_of(struct model *model, const struct figures *figures)
{
    struct power_finding finding = {0};
    /* No other basis tells both when the CPUs were idle together and what they asked for. */
    if (model_basis(model) != BASIS_TRANSITIONS || power_unavailable(model))
        return finding;
    struct idle_figures together = idle_figures_of(model, figures, CPU_ALL);
    int64_t awake_ns = together.window_ns - together.time_ns[ACTIVITY_OFFLINE];
    if (awake_ns < SHORTEST_WINDOW_NS || together.idle_ns <= awake_ns / 2)
        return finding;
    struct gauge_ids packages = gauge_ids_of(model_machine(model), figures, SCOPE_PACKAGE);
    ARRAY_EACH (package, &packages) {
        struct power_residency residency = power_package_residency(figures, (unsigned)*package);
        if (is_held(figures, (unsigned)*package, &residency, awake_ns))
            add_held(&finding, (unsigned)*package, &residency);
    }
    finding.package_count = packages.count;
    finding.together_percent = idle_percent(&together, together.idle_ns);
    ARRAY_FREE(&packages);
    return finding.held_count > 0 &&
                   offered_share(model, figures, &together, awake_ns) >= LEAST_OFFERED_SHARE
               ? finding
               : (struct power_finding){0};
}
