/* The vocabulary of performance requests and of what processors deliver. Stored by number. */
#pragma once

#include <stdint.h>

/* What a request's raw number is. */
enum encoding {
    ENCODING_UNKNOWN,
    ENCODING_HWP,
    ENCODING_AMD_CPPC,
    ENCODING_CPPC_LEVEL,
    ENCODING_P_STATE,
    ENCODING_NONE, /* a domain's request has ceased to apply */
};

enum {
    HWP_HAS_RAW = 1 << 0,
    HWP_AUTONOMOUS = 1 << 1,
    HWP_NOT_AUTONOMOUS = 1 << 2,
    HWP_INHERITS = 1 << 3,    /* a QoS class that takes its domain's request */
    HWP_IS_REGISTER = 1 << 4, /* read from the processor, so its upper bits count too */
    /* These are for the reducer, and never stored. */
    HWP_IS_STATE = 1 << 5, /* `raw` is a Windows State, whose encoding no event gives */
    HWP_FROM_RUNDOWN = 1 << 6,
    HWP_FROM_DOMAIN = 1 << 7,
};

enum { QOS_CLASS_LIMIT = 15, DOMAIN_LIMIT = 2048, HWP_PERCENT_LIMIT = 60000 };

/* Each number but `raw` and `domain` is held plus one, so that zero is unknown. Percentages are of
 * nominal performance, and may pass 100. */
struct hwp_request {
    uint64_t raw;
    uint32_t window_us;
    uint16_t min_percent, max_percent, desired_percent;
    uint16_t domain; /* of an EVENT_HWP_DOMAIN_REQUEST */
    uint8_t epp_percent, qos_class;
    uint8_t encoding, flags;
};

enum measure {
    MEASURE_DELIVERED_PERCENT,
    MEASURE_DELIVERED_MHZ,
    MEASURE_REQUESTED_MHZ,

    MEASURE_BUSY_CORES, /* as the OS sampled it, on the first CPU of a park node */
    MEASURE_PARKED,
    MEASURE_SOFT_PARKED,
    MEASURE_FORCE_PARKED,
    MEASURE_FIRMWARE_CAP_PERCENT,
    MEASURE_THERMAL_CAP_PERCENT,
    MEASURE_PLATFORM_CAP_PERCENT,

    /* These limit the choice of an idle state, and are told only where they do. */
    MEASURE_DISABLED_STATES,  /* a bit for each, by index */
    MEASURE_LATENCY_LIMIT_US, /* the whole machine's */
    MEASURE_OWN_LATENCY_LIMIT_US,
    MEASURE_COUNT,
};

/* The value of a measure that no longer holds. */
#define MEASURE_WITHDRAWN UINT32_MAX

/* Linux's names for the energy-performance preference. */
enum epp_name {
    EPP_PERFORMANCE,
    EPP_BALANCE_PERFORMANCE,
    EPP_BALANCE_POWER,
    EPP_POWER,
    EPP_NAME_COUNT,
};

static inline uint8_t usual_epp(enum epp_name name)
{
    return (const uint8_t[EPP_NAME_COUNT]){0, 128, 192, 255}[name];
}

static inline uint8_t percent_of_epp(uint8_t epp)
{
    return (uint8_t)((100 * epp + UINT8_MAX / 2) / UINT8_MAX);
}

static inline uint16_t percent_plus_one(uint32_t percent)
{
    return percent < HWP_PERCENT_LIMIT ? (uint16_t)(percent + 1) : 0;
}
