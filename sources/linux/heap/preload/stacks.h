/* The table of stacks. A known one is found by its hash alone, so its frames are not kept on the
 * way: a new one is walked a second time, straight into the log. */
#pragma once

#include "sources/linux/heap/preload/preload.h"

bool stacks_begin(void);
/* The record of the calling thread's stack, from `caller` outward. For a mapper it may be zero. */
uint32_t stacks_identify(enum record_kind kind, struct caller caller);
