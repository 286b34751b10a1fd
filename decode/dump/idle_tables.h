/* Each processor's table of idle states, and the kernel's accounting of them since boot. */
#pragma once

#include "decode/dump/kernel.h"
#include "decode/support/bytes.h"

/* Comes before the tables, since the limits may be what gives the counter's frequency. */
void dump_describe_bucket_limits(struct kernel *kernel, struct bytes *facts);
/* Returns whether the dump holds the processor's states or its accounting. */
bool dump_describe_idle_tables(const struct kernel *kernel, unsigned cpu, struct bytes *facts);
