#include "decode/hwp/registers.h"

struct hwp_fields hwp_fields(uint64_t value)
{
    uint32_t window_us = value >> HWP_WINDOW_SHIFT & 0x7f;
    for (unsigned exponent = value >> (HWP_WINDOW_SHIFT + 7) & 7; exponent > 0; exponent--)
        window_us *= 10;
    return (struct hwp_fields){(uint8_t)value, (uint8_t)(value >> 8), (uint8_t)(value >> 16),
                               (uint8_t)(value >> 24), window_us};
}

struct hwp_fields hwp_amd_fields(uint64_t value)
{
    return (struct hwp_fields){.max = (uint8_t)value,
                               .min = (uint8_t)(value >> 8),
                               .desired = (uint8_t)(value >> 16),
                               .epp = (uint8_t)(value >> 24)};
}

uint64_t hwp_in_force(uint64_t thread_value, uint64_t package_value)
{
    /* In the order of the valid bits: window, EPP, desired, maximum and minimum. */
    static const uint64_t masks[] = {UINT64_C(0x3ff) << HWP_WINDOW_SHIFT, 0xff000000, 0xff0000,
                                     0xff00, 0xff};
    uint64_t from_package = 0;
    for (unsigned i = 0; i < COUNT_OF(masks); i++)
        if (thread_value >> HWP_PACKAGE_CONTROL_BIT & 1 &&
            !(thread_value >> (HWP_VALID_SHIFT + i) & 1))
            from_package |= masks[i];
    return (thread_value & ~from_package) | (package_value & from_package);
}

bool hwp_is_plausible(uint64_t value)
{
    struct hwp_fields fields = hwp_fields(value);
    return fields.max > 0 && fields.min <= fields.max;
}

void hwp_read_capability(uint32_t address, uint64_t value, struct event *fact)
{
    uint32_t rising =
        address == MSR_AMD_CAPABILITY ? (uint32_t)value : __builtin_bswap32((uint32_t)value);
    fact->capability.lowest = (uint8_t)rising;
    fact->capability.efficient = (uint8_t)(rising >> 8);
    fact->capability.nominal = (uint8_t)(rising >> 16);
    fact->capability.highest = (uint8_t)(rising >> 24);
}
