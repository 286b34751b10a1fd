#pragma once

#include "sources/live/collector.h"

/* An auxiliary collector of when heat throttled each CPU, on Intel's processors. */
extern const struct collector throttling_collector;
