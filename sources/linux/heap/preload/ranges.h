/* The anonymous ranges that the program has mapped, each with its record in the log. */
#pragma once

#include "sources/linux/heap/preload/preload.h"

void ranges_begin(void);
/* With `is_inside` set. A stack of zero leaves the range empty. */
void ranges_replace(const void *start, size_t size, uint32_t stack);
/* Before the kernel has it back: another thread might be given the same range at once. Returns the
 * stack that had mapped its start, or zero. */
uint32_t ranges_forget(const void *start, size_t size);
