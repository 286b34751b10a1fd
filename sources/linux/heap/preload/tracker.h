/* Which blocks are sampled, and which of those are live. */
#pragma once

#include "sources/linux/heap/preload/preload.h"

/* The bytes that this thread may still allocate before the next is sampled. */
extern PER_THREAD uint64_t bytes_to_sample;

/* Returns false if this process cannot be traced. */
bool tracker_prepare(void);
/* Begins the process's log and tables, if that is yet to be done. Returns whether it is traced. */
bool tracker_begin(void);
void tracker_forget_thread(void);
/* For an allocation of at least bytes_to_sample. */
void tracker_add(void *address, size_t size, struct caller caller);
/* Returns the block, or one whose address is zero. */
struct block tracker_remove(void *address, const void *return_address);
/* Undoes a removal, after a realloc that failed. */
void tracker_restore(struct block block);
