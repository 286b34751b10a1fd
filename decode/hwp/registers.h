/* The request and capability registers of Intel's HWP and AMD's CPPC. */
#pragma once

#include "decode/event.h"

#define MSR_HWP_ENABLE UINT32_C(0x770)
#define MSR_HWP_CAPABILITIES UINT32_C(0x771)
#define MSR_HWP_REQUEST_PACKAGE UINT32_C(0x772)
#define MSR_HWP_REQUEST UINT32_C(0x774)
#define MSR_AMD_CAPABILITY UINT32_C(0xc00102b0)
#define MSR_AMD_ENABLE UINT32_C(0xc00102b1)
#define MSR_AMD_REQUEST UINT32_C(0xc00102b3)

enum { HWP_WINDOW_SHIFT = 32, HWP_PACKAGE_CONTROL_BIT = 42, HWP_VALID_SHIFT = 59 };
enum { P_STATE_STEP_KHZ = 100 * 1000 };

/* Levels are the processor's own units. A desired level or a window of zero leaves it the choice.
 */
struct hwp_fields {
    uint8_t min, max, desired, epp;
    uint32_t window_us;
};

struct hwp_fields hwp_fields(uint64_t value);
struct hwp_fields hwp_amd_fields(uint64_t value);
/* Under package control, each field that a thread's register does not mark valid is the package's.
 */
uint64_t hwp_in_force(uint64_t thread_value, uint64_t package_value);
/* Whether the value's levels could be a request's. */
bool hwp_is_plausible(uint64_t value);
/* Fills the fields of a FACT_CAPABILITY. */
void hwp_read_capability(uint32_t address, uint64_t value, struct event *fact);
