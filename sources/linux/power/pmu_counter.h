/* A counter that a PMU offers by name, such as energy-pkg of `power`. */
#pragma once

#include "sources/linux/sysfs.h"

struct pmu_counter {
    uint32_t type;
    uint64_t config;
    double scale; /* what one count is worth; 1 unless the PMU says otherwise */
};

bool pmu_counter_has_pmu(int root, const char *pmu);
/* False when the PMU lacks it, or describes it in a way that is not understood. */
bool pmu_counter_find(int root, const char *pmu, const char *name, struct pmu_counter *counter);
/* At least one online CPU of each core, die or package that has counters of its own. False, with
 * the set empty, when the PMU names none. */
bool pmu_counter_read_cpus(int root, const char *pmu, struct cpu_set *cpus);
