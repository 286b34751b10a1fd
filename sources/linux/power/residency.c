#include "sources/linux/power/residency.h"

#include "sources/linux/power/group_set.h"

#include <stdio.h>

#define CORE_PMU "cstate_core"
#define PACKAGE_PMU "cstate_pkg"
/* The kernel's name for that one where a package has several dies. */
#define DIE_PMU "cstate_die"

static void explain_absence(int root, enum gauge_scope scope, struct fault *fault)
{
    if (pmu_counter_has_pmu(root, CORE_PMU) || pmu_counter_has_pmu(root, PACKAGE_PMU))
        fault_set(fault, "This processor has no residency counters for a %s.",
                  gauge_scope_key(scope));
    else if (sysfs_cpuinfo_has(root, "flags", "hypervisor"))
        fault_set(fault, "A virtual machine has no residency counters.");
    else if (sysfs_cpuinfo_has(root, "vendor_id", "AuthenticAMD"))
        fault_set(fault, "Linux has no residency counters for AMD's processors.");
    else if (!sysfs_cpuinfo_has(root, "vendor_id", "GenuineIntel"))
        fault_set(fault, "Linux has residency counters only for Intel's processors.");
    else
        fault_set(fault, "The kernel offers no residency counters. Run `modprobe intel_cstate`; if "
                         "that fails, the processor needs a newer kernel.");
}

/* The kernel calls the counter of C6 "c6-residency". */
static void *open_scope(struct collector_context *context, const char *pmu, enum gauge_scope scope,
                        struct fault *fault)
{
    int root = context->machine->root;
    struct group_order order = {.pmu = pmu, .scope = scope};
    bool has_tsc = pmu_counter_has_pmu(root, pmu) && group_set_order(&order, root, "msr", "tsc");
    GAUGE_EACH (row) {
        char name[32];
        if (!has_tsc || !row->state || row->scope != scope)
            continue;
        snprintf(name, sizeof name, "c%s-residency", row->state + 1);
        if (group_set_order(&order, root, pmu, name))
            order.gauges[order.count - 1] = row->gauge;
    }
    if (order.count > 1)
        return group_set_open(context, &order, NULL, fault);
    explain_absence(root, scope, fault);
    return NULL;
}

static void *open_cores(struct collector_context *context, struct fault *fault)
{
    return open_scope(context, CORE_PMU, SCOPE_CORE, fault);
}

static void *open_packages(struct collector_context *context, struct fault *fault)
{
    bool has_dies = pmu_counter_has_pmu(context->machine->root, DIE_PMU);
    return open_scope(context, has_dies ? DIE_PMU : PACKAGE_PMU, SCOPE_PACKAGE, fault);
}

/* Each die of a package may have counters of its own. The package gets their mean. */
static void residency_conclude(void *state, struct span span, int64_t watermark_ns,
                               struct batch *out)
{
    struct group_set *set = state;
    struct group_member *end = set->members.items + set->members.count;
    group_set_gather(set, watermark_ns);
    ARRAY_EACH (member, &set->members)
        member->is_concluded = !member->group;
    ARRAY_EACH (member, &set->members) {
        if (member->is_concluded)
            continue;
        struct cycles_sum sum = {0};
        struct group_member *peers_end = set->order.scope == SCOPE_PACKAGE ? end : member + 1;
        for (struct group_member *peer = member; peer < peers_end; peer++) {
            if (peer->is_concluded || peer->id != member->id)
                continue;
            cycles_take(&peer->cycles, group_set_hrtime_ns(set, span.to_ns), &sum);
            peer->is_concluded = true;
        }
        for (size_t i = CYCLES_TSC + 1; i < set->order.count; i++)
            cycles_conclude_residency(&sum, i, set->order.gauges[i], (unsigned)member->id, span,
                                      &out->events);
    }
}

const struct collector core_residency_collector = {
    .name = "core residency",
    .description = "each core's time in the hardware's idle states",
    .collects = COLLECT_POWER,
    .refusal_topic = NOTE_NO_RESIDENCY,
    .open = open_cores,
    .conclude = residency_conclude,
    GROUP_SET_HOOKS,
};

const struct collector package_residency_collector = {
    .name = "package residency",
    .description = "each package's time in the hardware's idle states",
    .collects = COLLECT_POWER,
    .refusal_topic = NOTE_NO_RESIDENCY,
    .open = open_packages,
    .conclude = residency_conclude,
    GROUP_SET_HOOKS,
};
