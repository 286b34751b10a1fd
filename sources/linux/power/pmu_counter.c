#include "sources/linux/power/pmu_counter.h"

#include <math.h>
#include <stdio.h>

#define PMU_FOLDER "sys/bus/event_source/devices/%s"

bool pmu_counter_has_pmu(int root, const char *pmu)
{
    return sysfs_number(root, PMU_FOLDER "/type", pmu) >= 0;
}

/* A term is like "event=0x02", or a bare name for 1. Its format is like "config:0-7". */
static bool add_term(int root, const char *pmu, char *term, uint64_t *config)
{
    static const char field[] = "config:";
    char format[32], *end, *equals = strchr(term, '=');
    uint64_t value = 1;
    if (equals) {
        *equals = '\0';
        value = strtoull(equals + 1, &end, 0);
        if (end == equals + 1 || *end)
            return false;
    }
    if (!sysfs_text(root, format, sizeof format, PMU_FOLDER "/format/%s", pmu, term) ||
        strncmp(format, field, strlen(field)) != 0)
        return false;
    unsigned long first = strtoul(format + strlen(field), &end, 10);
    unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
    if (*end || first > last || last > 63 || value >> (last - first) > 1)
        return false;
    *config |= value << first;
    return true;
}

bool pmu_counter_find(int root, const char *pmu, const char *name, struct pmu_counter *counter)
{
    char text[128], *rest;
    if (!sysfs_text(root, text, sizeof text, PMU_FOLDER "/events/%s", pmu, name) || !text[0])
        return false;
    int64_t type = sysfs_number(root, PMU_FOLDER "/type", pmu);
    *counter = (struct pmu_counter){.type = (uint32_t)type, .scale = 1};
    for (char *term = strtok_r(text, ",", &rest); term; term = strtok_r(NULL, ",", &rest))
        if (!add_term(root, pmu, term, &counter->config))
            return false;
    if (sysfs_text(root, text, sizeof text, PMU_FOLDER "/events/%s.scale", pmu, name))
        counter->scale = strtod(text, NULL);
    return type >= 0 && isfinite(counter->scale) && counter->scale > 0;
}

bool pmu_counter_read_cpus(int root, const char *pmu, struct cpu_set *cpus)
{
    char path[128];
    snprintf(path, sizeof path, PMU_FOLDER "/cpumask", pmu);
    return sysfs_cpu_list(root, path, cpus);
}
