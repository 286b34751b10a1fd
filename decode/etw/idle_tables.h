/* Kernel-Processor-Power's rundowns of idle states and of the kernel's own accounting.
 *
 * The provider's manifest gives the flat fields. The nested records are not documented: their
 * layouts are those of build 22621, so each decoder checks what it can of their sense. */
#pragma once

#include "decode/etw/payload.h"

payload_decoder etw_decode_idle_states, etw_decode_firmware_states, etw_decode_bucket_limits,
    etw_decode_idle_accounting, etw_decode_platform_accounting, etw_decode_veto_name,
    etw_decode_power_summary;
