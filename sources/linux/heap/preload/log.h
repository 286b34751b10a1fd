/* A process's log of records in its family's arena. */
#pragma once

#include "sources/linux/heap/preload/preload.h"

struct shared_process *log_begin(void);
/* Returns a new record, or zero when the arena is full. waketop sees it after log_publish. */
uint32_t log_append(enum record_kind kind, size_t size);
void log_publish(void);

static inline void *record_at(uint32_t record)
{
    return &setup.arena->units[record];
}
