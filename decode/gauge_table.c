/* The gauges. Scripts depend on the keys. Nothing else is defined here, so that a test can link a
 * copy with more rows in its place. */
#include "decode/gauge.h"

/* clang-format off */
#define HWP_PERCENT .home = HOME_HWP, .unit = UNIT_PERCENT, .least_top = 100
#define HWP_MHZ .home = HOME_HWP, .unit = UNIT_MHZ, .least_top = 1000
#define WATTS .unit = UNIT_WATTS, .decimals = 3, .least_top = 1
#define TIME_IN(name, whose, its_scope) name, \
    "Share of the time in " name ", by the " whose "'s own counter.", .state = (name), \
    .unit = UNIT_PERCENT, .decimals = 2, .scope = (its_scope), .least_top = 100
#define CORE_STATE(name) "core " TIME_IN(name, "core", SCOPE_CORE)
#define PACKAGE_STATE(name) "package " TIME_IN(name, "package", SCOPE_PACKAGE)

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
    {GAUGE_DELIVERED_MHZ, "delivered_mhz", "got MHz", HWP_MHZ,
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
    /* The kernel counts episodes, and does not say which is under way. */
    {GAUGE_THROTTLED, "throttled", "throttled",
     "Share of the refreshes in which heat is known to have throttled the CPU.", HWP_PERCENT},

    {GAUGE_WATTS, "watts", "power",
     "What the packages draw together, or else the platform, the only meter or the battery.",
     WATTS, .scope = SCOPE_MACHINE},
    {GAUGE_ZONE_WATTS, "zone_watts", "power", "What a zone draws. Zones overlap.", WATTS,
     .scope = SCOPE_ZONE, .across = ACROSS_NONE},
    {GAUGE_BATTERY_WATTS, "battery_watts", "battery", "What the batteries give while they discharge.",
     WATTS, .scope = SCOPE_MACHINE},
    /* From shallow to deep. */
    {GAUGE_PACKAGE_C2, "package_c2", PACKAGE_STATE("C2")},
    {GAUGE_PACKAGE_C3, "package_c3", PACKAGE_STATE("C3")},
    {GAUGE_PACKAGE_C6, "package_c6", PACKAGE_STATE("C6")},
    {GAUGE_PACKAGE_C7, "package_c7", PACKAGE_STATE("C7")},
    {GAUGE_PACKAGE_C8, "package_c8", PACKAGE_STATE("C8")},
    {GAUGE_PACKAGE_C9, "package_c9", PACKAGE_STATE("C9")},
    {GAUGE_PACKAGE_C10, "package_c10", PACKAGE_STATE("C10")},
    {GAUGE_CORE_C1, "core_c1", CORE_STATE("C1")},
    {GAUGE_CORE_C3, "core_c3", CORE_STATE("C3")},
    {GAUGE_CORE_C6, "core_c6", CORE_STATE("C6")},
    {GAUGE_CORE_C7, "core_c7", CORE_STATE("C7")},
};
/* clang-format on */

const size_t gauge_count = COUNT_OF(gauge_table);
