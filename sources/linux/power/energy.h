/* Watts by zone, and the machine's. */
#pragma once

#include "sources/live/collector.h"

extern const struct collector energy_collector;
