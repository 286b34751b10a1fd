#pragma once

#include "sources/live/collector.h"

/* Each zone's watts, from the Energy Meter Interface. */
extern const struct collector emi_collector;
/* It never opens, and so says why Windows has no measured residency. */
extern const struct collector no_residency_collector;
