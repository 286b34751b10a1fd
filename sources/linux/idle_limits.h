/* What narrows the kernel's choice of an idle state: states that are disabled, and limits on how
 * long a CPU may take to wake. Reading them changes nothing, and wakes no CPU. */
#pragma once

#include "sources/live/collector.h"

extern const struct collector idle_limits_collector;
