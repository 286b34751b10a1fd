/* Context switches, plain and compact. Thread 0 is every processor's idle thread. */
#pragma once

#include "decode/etw/payload.h"

payload_decoder etw_decode_context_switch, etw_decode_compact_switches;

/* False unless the record is a plain context switch. */
bool etw_read_switch(const struct etw_record *record, uint32_t *old_tid, uint32_t *new_tid);
