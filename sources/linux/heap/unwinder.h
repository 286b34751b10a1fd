/* Unwinds copies of a stack: by the call frame information of the process's modules, and where
 * there is none by frame pointers. It may block. */
#pragma once

#include "decode/heap/probes.h"
#include "sources/linux/heap/code_space.h"

struct unwinder {
    struct code_space *space;
    int memory;          /* the process's, or negative */
    struct id_map sites; /* what the code is like at return addresses that have no rules */
    int64_t next_listing_ns;
};

void unwinder_open(struct unwinder *self, struct code_space *space);
/* As a probe_decoder's `unwind`. The space must stand at the hit's time. */
size_t unwinder_unwind(struct unwinder *self, const struct probe_hit *hit,
                       uint64_t frames[FRAME_LIMIT]);
void unwinder_close(struct unwinder *self);
