#include "sources/heap/collectors.h"
#include "sources/linux/clock.h"
#include "sources/linux/hwp.h"
#include "sources/linux/idle_limits.h"
#include "sources/linux/power/delivered.h"
#include "sources/linux/power/energy.h"
#include "sources/linux/power/residency.h"
#include "sources/linux/power/throttling.h"
#include "sources/linux/power/tsc_check.h"
#include "sources/linux/running/collector.h"
#include "sources/linux/stacks/collector.h"
#include "sources/linux/symbols/kernel_names.h"
#include "sources/linux/tracepoints.h"
#include "sources/power/battery.h"

const struct collector *const os_idle_collectors[] = {&tracepoint_collector, &counters_collector,
                                                      NULL};

/* Energy comes early, to be read close to the start and the end, and ahead of the battery. */
const struct collector *const os_auxiliary_collectors[] = {
    &sleep_collector,
    &energy_collector,
    &running_collector,
    &kernel_names_collector,
    &hwp_collector,
    &memory_collector,
    &heap_collector,
    &pt_collector,
    &stacks_collector,
    &idle_limits_collector,
    &throttling_collector,
    &battery_collector,
    &package_residency_collector,
    &core_residency_collector,
    &delivered_collector,
    &tsc_check_collector,
    NULL,
};
