#pragma once

#include "sources/live/collector.h"

/* An auxiliary collector of the batteries' charge and discharge. It gives the machine's watts too,
 * unless one before it in the list does. */
extern const struct collector battery_collector;
