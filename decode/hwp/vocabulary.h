/* The vocabulary of performance requests and of what processors deliver. Stored by number. */
#pragma once

#include <stdint.h>

/* What a request's raw number is. */
enum encoding {
    ENCODING_UNKNOWN = 0,
    ENCODING_HWP = 1,
    ENCODING_AMD_CPPC = 2,
    ENCODING_CPPC_LEVEL = 3,
    ENCODING_P_STATE = 4,
    ENCODING_NONE = 5, /* a domain's request has ceased to apply */
    ENCODING_COUNT,
};

enum hwp_flag {
    HWP_HAS_RAW = 1 << 0,
    HWP_AUTONOMOUS = 1 << 1,
    HWP_NOT_AUTONOMOUS = 1 << 2,
    HWP_INHERITS = 1 << 3,    /* a QoS class that takes its domain's request */
    HWP_IS_REGISTER = 1 << 4, /* read from the processor, so its upper bits count too */
};

/* These are for the reducer, and never stored. */
enum {
    HWP_IS_STATE = 1 << 5, /* `raw` is a Windows State, whose encoding no event gives */
    HWP_FROM_RUNDOWN = 1 << 6,
    HWP_FROM_DOMAIN = 1 << 7,
    HWP_REDUCER_FLAGS = HWP_IS_STATE | HWP_FROM_RUNDOWN | HWP_FROM_DOMAIN,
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

/* decode/hwp/measure.c says what each means. */
enum measure {
    MEASURE_DELIVERED_PERCENT = 0,
    MEASURE_DELIVERED_MHZ = 1,
    MEASURE_REQUESTED_MHZ = 2,

    MEASURE_BUSY_CORES = 3, /* as the OS sampled it, on the first CPU of a park node */
    MEASURE_PARKED = 4,
    MEASURE_SOFT_PARKED = 5,
    MEASURE_FORCE_PARKED = 6,
    MEASURE_FIRMWARE_CAP_PERCENT = 7,
    MEASURE_THERMAL_CAP_PERCENT = 8,
    MEASURE_PLATFORM_CAP_PERCENT = 9,

    /* These limit the choice of an idle state, and are told only where they do. */
    MEASURE_DISABLED_STATES = 10,  /* a bit for each, by index */
    MEASURE_LATENCY_LIMIT_US = 11, /* the whole machine's */
    MEASURE_OWN_LATENCY_LIMIT_US = 12,
    MEASURE_COUNT,
};

/* The value of a measure that no longer holds. */
#define MEASURE_WITHDRAWN UINT32_MAX

/* Linux's names for the energy-performance preference, by their places in FACT_EPP_VALUES. */
enum epp_name {
    EPP_PERFORMANCE = 0,
    EPP_BALANCE_PERFORMANCE = 1,
    EPP_BALANCE_POWER = 2,
    EPP_POWER = 3,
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
