/* Unwinds copies of a stack, by the call frame information of the process's modules. It may
 * block. */
#pragma once

#include "decode/heap/probes.h"

struct unwinder;
struct unwinder *unwinder_open(uint32_t pid);
/* A probe_decoder's `unwind`. */
size_t unwinder_unwind(void *unwinder, const struct probe_hit *hit, uint64_t frames[FRAME_LIMIT]);
void unwinder_close(struct unwinder *unwinder);
