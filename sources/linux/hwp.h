/* The performance requests in force when a capture starts. Tracepoints bring their changes. */
#pragma once

#include "sources/live/collector.h"

extern const struct collector hwp_collector;

/* The address of each thread's request register, or zero on a processor that has none. */
uint32_t hwp_request_register(int root);
