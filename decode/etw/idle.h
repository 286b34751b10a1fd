/* The idle events of the kernel's power group, 0x12. Each is logged by the CPU that it describes.
 * The layouts are those of phnt's ntwmi.h and the kernel's public symbols. */
#pragma once

#include "decode/etw/payload.h"

payload_decoder etw_decode_idle_enter, etw_decode_idle_exit, etw_decode_idle_target,
    etw_decode_idle_selection, etw_decode_platform_enter, etw_decode_coordinated_idle,
    etw_decode_exit_latency, etw_decode_system_sleep;
