#include "sources/linux/power/pmu_counter.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <math.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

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

/* These PMUs refuse a period and every exclude_ bit. A group's members must share one clock. */
int pmu_counter_open(const struct pmu_counter *counter, unsigned cpu, int leader)
{
    struct perf_event_attr attributes = {.type = counter->type,
                                         .size = sizeof attributes,
                                         .config = counter->config,
                                         .use_clockid = 1,
                                         .clockid = CLOCK_MONOTONIC};
    int file =
        (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, leader, PERF_FLAG_FD_CLOEXEC);
    return file < 0 ? -errno : file;
}

bool pmu_counter_read(int file, uint64_t *count)
{
    return read(file, count, sizeof *count) == sizeof *count;
}
