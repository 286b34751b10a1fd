/* Defines a gauge table of these rows and the real ones, which is linked in place of the program's
 * own. Include it in one file of a program. */
#pragma once

#include "tests/support/sampled_gauges.h"

/* clang-format off */
#define TEST_GAUGE_ROWS \
    {POWER, "watts", "power", "What the packages draw.", UNIT_WATTS, .decimals = 3, \
     .scope = SCOPE_PACKAGE, .across = ACROSS_SUM, .least_top = 1}, \
    {RESIDENCY, "c7", "C7", "Share of the time in C7.", UNIT_PERCENT, .decimals = 1, \
     .scope = SCOPE_CORE, .across = ACROSS_MEAN, .least_top = 100}, \
    {BATTERY, "battery", "battery", "What the battery gives.", UNIT_WATTS, .decimals = 3, \
     .scope = SCOPE_MACHINE, .least_top = 1}, \
    {CLOCK, "clock", "top clock", "The highest frequency.", UNIT_MHZ, \
     .scope = SCOPE_CPU, .over_time = OVER_TIME_PEAK, .across = ACROSS_MAX, .least_top = 1000},
/* clang-format on */

#include "decode/gauge_table.c" /* NOLINT(bugprone-suspicious-include) */
