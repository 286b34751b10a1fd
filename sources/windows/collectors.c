#include "sources/heap/collectors.h"
#include "sources/power/battery.h"
#include "sources/windows/etw/collector.h"
#include "sources/windows/power/collector.h"
#include "sources/windows/running.h"
#include "sources/windows/stacks/collector.h"

const struct collector *const os_idle_collectors[] = {&etw_collector, &counters_collector, NULL};

/* The energy meters come before the battery, whose watts are only the fallback. */
const struct collector *const os_auxiliary_collectors[] = {
    &emi_collector,    &battery_collector,       &no_residency_collector,
    &memory_collector, &running_collector,       &pt_collector,
    &heap_collector,   &walked_stacks_collector, NULL,
};
