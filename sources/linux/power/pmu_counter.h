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
/* One online CPU of each core, die or package that has counters of its own. False, with the set
 * empty, when the PMU names none. */
bool pmu_counter_read_cpus(int root, const char *pmu, struct cpu_set *cpus);

/* Starts counting, which interrupts the CPU. `leader` is -1, or the descriptor of the group's
 * first event. Returns a descriptor, or a negative errno. */
int pmu_counter_open(const struct pmu_counter *counter, unsigned cpu, int leader);
/* Of one without a leader. This interrupts its CPU, unless the caller's can read it too. */
bool pmu_counter_read(int file, uint64_t *count);
