#pragma once

#include "sources/power/battery_system.h"

/* Several batteries as one. It has watts only while it discharges, and is absent without any. */
struct battery_reading battery_joint(const struct battery_readings *readings);
