/* Energy from the `power` PMU, and from AMD's `power_core`. */
#pragma once

#include "sources/linux/power/energy_source.h"

extern const struct energy_source energy_pmu_source;
