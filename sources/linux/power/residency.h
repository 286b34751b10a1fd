#pragma once

#include "sources/live/collector.h"

/* Auxiliary collectors of the time that the hardware really spent in each idle state. */
extern const struct collector core_residency_collector, package_residency_collector;
