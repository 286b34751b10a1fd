/* Defines a gauge table of these rows and the real ones, which is linked in place of the program's
 * own. Include it in one file of a program. */
#pragma once

#include "tests/support/sampled_gauges.h"

/* clang-format off */
#define TEST_GAUGE_ROWS \
    {FANS, "fan_watts", "fans", "What the packages' fans draw.", UNIT_WATTS, .decimals = 3, \
     .scope = SCOPE_PACKAGE, .across = ACROSS_SUM, .least_top = 1}, \
    {CLOCK, "clock", "top clock", "The highest frequency.", UNIT_MHZ, \
     .scope = SCOPE_CPU, .over_time = OVER_TIME_PEAK, .across = ACROSS_MAX, .least_top = 1000}, \
    {STALLS, "stalls", "stalls", "Share of the time stalled.", UNIT_PERCENT, .scope = SCOPE_CORE, \
     .least_top = 100}, \
    {LIMIT, "limit", "power limit", "What a zone may draw.", UNIT_WATTS, .scope = SCOPE_ZONE, \
     .across = ACROSS_MAX, .least_top = 1}, \
    {BACKLIGHT, "backlight", "backlight", "The display's brightness.", UNIT_PERCENT, \
     .scope = SCOPE_MACHINE, .least_top = 100}, \
    {PACKAGE_C12, "package_c12", PACKAGE_STATE("C12")},
/* clang-format on */

#include "decode/gauge_table.c" /* NOLINT(bugprone-suspicious-include) */
