/* Durations and sizes as people type them. Errors name the fault and give an example. */
#pragma once

#include "decode/event.h"
#include "decode/support/fault.h"

/* "10" (seconds), "10s", "1.5 s", "1m30s", "500MS", "1:30". */
bool quantity_parse_duration(const char *text, int64_t *duration_ns, struct fault *fault);
/* "64MiB", "64M", "1.5 GB". K, M and G count in 1024s, and kB, MB and GB in 1000s. */
bool quantity_parse_size(const char *text, uint64_t *bytes, struct fault *fault);
/* Rising durations between commas, each with its unit. */
bool quantity_parse_buckets(const char *text, struct buckets *buckets, struct fault *fault);
