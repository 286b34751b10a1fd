/* The clock by which files are dated. */
#pragma once

#include "decode/support/basics.h"

#include <time.h>

/* A file's date may be this much off, since the kernel often reads it only at its ticks. */
#define FILE_CLOCK_TICK_NS (10 * NS_PER_MS)

static inline int64_t file_clock_ns(struct timespec time)
{
    return to_ns((uint64_t)MAX(time.tv_sec, 0), NS_PER_S) + time.tv_nsec;
}

static inline int64_t file_clock_ago_ns(int64_t age_ns)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return file_clock_ns(now) - age_ns;
}
