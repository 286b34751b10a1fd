#include "sources/linux/power/delivered.h"

#include "sources/linux/power/group_set.h"

static void *delivered_open(struct collector_context *context, struct fault *fault)
{
    int root = context->machine->root;
    struct group_order order = {.pmu = "msr", .scope = SCOPE_CPU};
    if (group_set_order(&order, root, "msr", "tsc") &&
        group_set_order(&order, root, "msr", "aperf") &&
        group_set_order(&order, root, "msr", "mperf"))
        return group_set_open(context, &order, NULL, fault);
    fault_set(fault, "%s has no APERF and MPERF counters.",
              sysfs_cpuinfo_has(root, "flags", "hypervisor")   ? "This virtual machine"
              : sysfs_cpuinfo_has(root, "flags", "aperfmperf") ? "This kernel"
                                                               : "This processor");
    return NULL;
}

static void delivered_conclude(void *state, struct span span, int64_t watermark_ns,
                               struct batch *out)
{
    struct group_set *set = state;
    int64_t until_ns = group_set_hrtime_ns(set, span.to_ns);
    group_set_gather(set, watermark_ns);
    for (unsigned cpu = 0; cpu < set->members.count && !set->cpus_halt; cpu++)
        set->cpus_halt = cycles_show_halts(&set->members.items[cpu].cycles);
    for (unsigned cpu = 0; cpu < set->members.count; cpu++) {
        struct group_member *member = &set->members.items[cpu];
        if (set->cpus_halt && group_set_is_asleep(set, cpu))
            cycles_add_halt(&member->cycles, until_ns);
        cycles_conclude_speed(&member->cycles, until_ns, cpu, member->nominal_mhz, span,
                              &out->events);
    }
}

const struct collector delivered_collector = {
    .name = "delivered",
    .description = "each CPU's delivered speed, from APERF and MPERF",
    .collects = COLLECT_POWER,
    .refusal_topic = NOTE_NO_DELIVERED,
    .open = delivered_open,
    .conclude = delivered_conclude,
    GROUP_SET_HOOKS,
};
