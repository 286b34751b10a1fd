/* The DPC watchdog's profile: the stacks that it sampled on a processor that was nearing its
 * limit. Each is a count of frames, the frames from the innermost, and a zero. */
#pragma once

#include "decode/dump/kernel.h"
#include "decode/support/bytes.h"

void dump_describe_stack_samples(struct kernel *kernel, unsigned cpu, struct bytes *facts);
