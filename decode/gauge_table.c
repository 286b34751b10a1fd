/* The gauges. Scripts depend on the keys. Nothing else is defined here, so that a test can link a
 * copy with more rows in its place. */
#include "decode/gauge.h"

/* clang-format off */
#define HWP_PERCENT .home = HOME_HWP, .unit = UNIT_PERCENT, .least_top = 100
#define HWP_MHZ .home = HOME_HWP, .unit = UNIT_MHZ, .least_top = 1000

const struct gauge_row gauge_table[] = {
#ifdef TEST_GAUGE_ROWS
    TEST_GAUGE_ROWS
#endif
    {GAUGE_INTERRUPTS, "interrupt_time", "interrupts", .home = HOME_WAKERS, .unit = UNIT_PERCENT,
     .decimals = 4, .across = ACROSS_MAX},
    /* Above zero wherever the CPU failed to answer. */
    {GAUGE_SILENCE, "silence", "silent", .home = HOME_WAKERS, .unit = UNIT_PERCENT,
     .decimals = 4, .across = ACROSS_MAX},

    {GAUGE_DELIVERED, "delivered", "delivered", HWP_PERCENT, .lane_title = "delivered performance"},
    {GAUGE_DELIVERED_MHZ, "delivered_mhz", "MHz", HWP_MHZ,
     .counter = "delivered", .lane_title = "delivered frequency"},
    {GAUGE_MAX, "max", "max", HWP_PERCENT, .is_request_field = true,
     .counter = "requested max", .lane_title = "maximum requested"},
    {GAUGE_MIN, "min", "min", HWP_PERCENT, .is_request_field = true,
     .counter = "requested min", .lane_title = "minimum requested"},
    {GAUGE_DESIRED, "desired", "desired", HWP_PERCENT, .is_request_field = true,
     .counter = "requested level", .lane_title = "desired performance", .is_zero_when_unset = true},
    {GAUGE_EPP, "epp", "EPP", HWP_PERCENT, .is_request_field = true,
     .lane_title = "energy-performance preference"},
    {GAUGE_WINDOW, "activity_window", "window", .home = HOME_HWP, .unit = UNIT_US,
     .least_top = 1000, .is_request_field = true,
     .counter = "activity window", .lane_title = "activity window", .is_zero_when_unset = true},
    {GAUGE_REQUESTED_MHZ, "requested_mhz", "asked MHz", HWP_MHZ,
     .counter = "requested", .lane_title = "requested frequency", .is_zero_when_unset = true},
    {GAUGE_UTILIZATION, "utilization", "util", HWP_PERCENT,
     .counter = "utilization", .lane_title = "utilization"},
    {GAUGE_UTILITY, "utility", "utility", HWP_PERCENT, .lane_title = "utility"},
    /* A park node is no core or package, so only its first CPU has this. */
    {GAUGE_BUSY_CORES, "busy_cores", "cores", .home = HOME_HWP, .unit = UNIT_PLAIN, .least_top = 1,
     .counter = "busy cores of its node", .lane_title = "busy cores of the park node, as sampled"},
    /* 100 while any kind of parking, or any cap, holds. */
    {GAUGE_PARKED, "parked", "parked", "Share of the time spent parked.", HWP_PERCENT},
    {GAUGE_CAPPED, "capped", "capped", "Share of the time under a cap on performance.",
     HWP_PERCENT},
};
/* clang-format on */

const size_t gauge_count = COUNT_OF(gauge_table);
