#pragma once

#include "sources/live/collector.h"

/* Every idle transition, from the kernel's tracepoints through perf rings. */
extern const struct collector tracepoint_collector;
