/* Defines a gauge table of these rows and the real ones, which is linked in place of the program's
 * own. Include it in one file of a program. */
#pragma once

#include "tests/support/sampled_gauges.h"

/* clang-format off */
#define TEST_GAUGE_ROWS \
    {FANS, "fan_watts", "fans", "What the packages' fans draw.", UNIT_WATTS, .decimals = 3, \
     .scope = SCOPE_PACKAGE, .across = ACROSS_SUM, .least_top = 1}, \
    {CLOCK, "clock", "top clock", "The highest frequency.", UNIT_MHZ, \
     .scope = SCOPE_CPU, .over_time = OVER_TIME_PEAK, .across = ACROSS_MAX, .least_top = 1000},
/* clang-format on */

#include "decode/gauge_table.c" /* NOLINT(bugprone-suspicious-include) */
