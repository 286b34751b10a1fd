#pragma once

#include "sources/live/collector.h"

/* An auxiliary collector of each CPU's delivered speed and utility, from APERF and MPERF. */
extern const struct collector delivered_collector;
