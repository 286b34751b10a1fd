/* What narrows the kernel's choice of an idle state. */
#pragma once

#include "sources/live/collector.h"

extern const struct collector idle_limits_collector;
