/* What processors deliver, and what holds them back: utility, caps and parking. */
#pragma once

#include "decode/etw/payload.h"

payload_decoder etw_decode_delivered, etw_decode_utility, etw_decode_cap, etw_decode_long_cap,
    etw_decode_thermal_constraint, etw_decode_parking, etw_decode_park_node,
    etw_decode_park_statistics;
