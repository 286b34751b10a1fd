/* The text in which the kernel describes a tracepoint's fields. */
#pragma once

#include "decode/perf/ring.h"

/* Returns zero, or a negative errno: -ENOENT when a field that the decoder needs is missing. */
int tracepoint_format_parse(const struct bytes *text, enum tracepoint tracepoint,
                            struct tracepoint_format *format);
