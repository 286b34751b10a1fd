/* Interrupts, DPCs, IPIs, timers and the readying of threads.
 *
 * DPCs, ISRs and IPIs are logged when they end, and carry the raw time of their start. Of the timer
 * and clock events, whose payloads are not documented, only the time and the CPU are used. */
#pragma once

#include "decode/etw/payload.h"

payload_decoder etw_decode_dpc, etw_decode_isr, etw_decode_framework_call, etw_decode_ipi_send,
    etw_decode_ipi_receipt, etw_decode_ready_thread, etw_decode_timer_expiry, etw_decode_clock_tick;
