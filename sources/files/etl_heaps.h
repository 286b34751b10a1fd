/* The heaps in an .etl file. All but the first of these do nothing when given NULL. */
#pragma once

#include "decode/etw/decoder.h"
#include "decode/pipeline/pipeline.h"
#include "sources/files/reading.h"

struct etl_heaps;

/* For a file that has heap records, once the decoder's clock is set. It reads the file through
 * once more, for what may come last: modules, the ends of processes and cached stacks. */
struct etl_heaps *etl_heaps_open(struct reading *reading, struct etw_decoder *decoder,
                                 struct pipeline *pipeline, int64_t end_ns);
/* Adds the samples up to the watermark, and returns how far the pipeline may now be released. */
int64_t etl_heaps_release(struct etl_heaps *self, int64_t watermark_ns);
/* Adds the last samples, waits for the names, and frees it. */
void etl_heaps_finish(struct etl_heaps *self);
