/* Walking a stack by remembered rules, with no lock and no call. */
#pragma once

#include "sources/linux/heap/preload/preload.h"

struct walked {
    uint64_t hash;
    uint32_t depth;
};

void walk_prepare(void);
bool walk_begin(void);
struct walked walk_stack(struct caller caller);
/* With the table lock held. Returns how many it stored. */
uint32_t walk_frames(struct caller caller, uint64_t *frames, uint32_t limit);
/* Whether the allocator made this call while it served another, which is then the one to count. */
bool walk_is_nested(struct caller caller);
/* For a block that the loader frees, which may be its last trace of a module. */
void walk_forget_module(const void *block);
