/* The performance that Windows asks for: per CPU, per domain and per QoS class. */
#pragma once

#include "decode/etw/payload.h"

payload_decoder etw_decode_processor_state, etw_decode_domain_state, etw_decode_qos_selection,
    etw_decode_classic_perf_state, etw_decode_domain_members, etw_decode_processor_performance,
    etw_decode_autonomy;
