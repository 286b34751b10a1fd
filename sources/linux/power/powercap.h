/* Energy from the files of /sys/class/powercap. */
#pragma once

#include "sources/linux/power/energy_source.h"

extern const struct energy_source powercap_source;
