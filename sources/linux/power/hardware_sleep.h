/* How much of a suspension the platform spent in its deepest state. Only a suspension to idle can
 * fall short, and only that is counted: by intel_pmc_core or amd_pmc, from Linux 6.4 on. */
#pragma once

#include "sources/os.h"

struct hardware_sleep {
    int root;
    int witness; /* a file that is gone once its CPU has been offline, or negative */
    int64_t total_us;
};

void hardware_sleep_open(struct hardware_sleep *sleep, int root, const struct cpu_times *online);
/* For the suspension that has just ended. -1 when it is unknown. */
int64_t hardware_sleep_take_ns(struct hardware_sleep *sleep, int64_t length_ns,
                               const struct cpu_times *online);
void hardware_sleep_close(struct hardware_sleep *sleep);
