/* The two formulas of sampling. The maths library is not used: loading it would put its names, such
 * as y1 and gamma, ahead of a plug-in's own. */
#pragma once

#include "sources/linux/heap/preload/preload.h"

/* A sampled block stands for one over its chance of being sampled. */
struct weight {
    uint64_t bytes, block_parts;
};

/* Each byte is as likely to be sampled as any other, so the gaps between samples are exponential.
 */
uint64_t sampling_gap(uint64_t random, uint64_t mean);
/* `bytes` is not zero. With a mean of zero, every block is sampled. */
struct weight sampling_weigh(uint64_t bytes, uint64_t mean);
