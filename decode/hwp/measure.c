#include "decode/hwp/measure.h"

/* clang-format off */
static const struct measure_row rows[MEASURE_COUNT] = {
    [MEASURE_DELIVERED_PERCENT] = {"delivered_percent", USE_AS_GAUGE, .gauge = GAUGE_DELIVERED},
    [MEASURE_DELIVERED_MHZ] = {"delivered_mhz", USE_AS_GAUGE, .gauge = GAUGE_DELIVERED_MHZ},
    [MEASURE_REQUESTED_MHZ] = {"requested_mhz", USE_AS_GAUGE, .gauge = GAUGE_REQUESTED_MHZ},
    [MEASURE_BUSY_CORES] = {"busy_cores", USE_AS_GAUGE, .gauge = GAUGE_BUSY_CORES},
    [MEASURE_PARKED] = {"parked", USE_AS_PARKING, GAUGE_PARKED, "parked"},
    [MEASURE_SOFT_PARKED] = {"soft_parked", USE_AS_PARKING, GAUGE_PARKED, "soft-parked"},
    [MEASURE_FORCE_PARKED] = {"force_parked", USE_AS_PARKING, GAUGE_PARKED, "force-parked"},
    [MEASURE_FIRMWARE_CAP_PERCENT] = {"firmware_cap_percent", USE_AS_CAP, GAUGE_CAPPED, "firmware"},
    [MEASURE_THERMAL_CAP_PERCENT] = {"thermal_cap_percent", USE_AS_CAP, GAUGE_CAPPED, "thermal"},
    [MEASURE_PLATFORM_CAP_PERCENT] = {"platform_cap_percent", USE_AS_CAP, GAUGE_CAPPED, "platform"},
    [MEASURE_DISABLED_STATES] = {"disabled_states", .use = USE_AS_IDLE_LIMIT},
    [MEASURE_LATENCY_LIMIT_US] = {"latency_limit_us", .use = USE_AS_IDLE_LIMIT},
    [MEASURE_OWN_LATENCY_LIMIT_US] = {"cpu_latency_limit_us", .use = USE_AS_IDLE_LIMIT},
};
/* clang-format on */

const struct measure_row *measure_row(unsigned measure)
{
    static const struct measure_row unknown = {.key = "unknown"};
    return measure < MEASURE_COUNT && rows[measure].key ? &rows[measure] : &unknown;
}

bool measure_restrains(unsigned measure, uint32_t value)
{
    enum measure_use use = measure_row(measure)->use;
    return value != MEASURE_WITHDRAWN &&
           ((use == USE_AS_PARKING && value != 0) || (use == USE_AS_CAP && value < 100));
}
