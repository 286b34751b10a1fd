#pragma once

#include "sources/live/collector.h"

/* An auxiliary collector that runs only for `waketop doctor`. It reads the TSC as the other
 * counters are read, and compares that with the clock and with the processor's own word. */
extern const struct collector tsc_check_collector;
