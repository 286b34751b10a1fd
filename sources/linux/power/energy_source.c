#include "sources/linux/power/energy_source.h"

#include "sources/linux/sysfs.h"

#include <sched.h>
#include <sys/auxv.h>
#include <unistd.h>

int energy_source_find_zone(const struct energy_zones *zones, const struct energy_zone *zone)
{
    for (size_t id = 0; id < zones->count; id++) {
        const struct energy_zone *other = &zones->items[id];
        if (other->package == zone->package && other->die == zone->die &&
            strcmp(other->name, zone->name) == 0)
            return (int)id;
    }
    return -1;
}

int energy_source_add_zone(struct energy_zones *zones, struct energy_zone zone)
{
    if (zones->count == ZONE_LIMIT || energy_source_find_zone(zones, &zone) >= 0)
        return -1;
    *ARRAY_PUSH(zones) = zone;
    return (int)zones->count - 1;
}

void energy_source_report(struct energy_zone *zone, int64_t hrtime_ns, double joules)
{
    zone->is_fresh = true;
    zone->hrtime_ns = hrtime_ns;
    zone->joules = joules;
}

bool energy_source_is_amd(int root)
{
    return sysfs_cpuinfo_has(root, "vendor_id", "AuthenticAMD") ||
           sysfs_cpuinfo_has(root, "vendor_id", "HygonGenuine");
}

bool energy_source_has_lent_rights(void)
{
    return getauxval(AT_SECURE) && getuid() != 0;
}

bool energy_source_is_busy(const struct collector_context *context, unsigned cpu)
{
    const struct cpu_time *then = cpu_time_of(&context->before, cpu);
    const struct cpu_time *now = cpu_time_of(&context->after, cpu);
    return then && now && now->busy_ns - then->busy_ns > now->idle_ns - then->idle_ns;
}

bool energy_source_is_due(const struct collector_context *context, struct energy_zones *zones,
                          unsigned cpu, int64_t last_hrtime_ns)
{
    if (sched_getcpu() == (int)cpu || energy_source_is_busy(context, cpu))
        return true;
    bool is_overdue = (int64_t)uv_hrtime() - last_hrtime_ns >= SLEEPER_PACE_S * NS_PER_S;
    zones->has_woken_cpu |= is_overdue;
    return is_overdue;
}
