/* Between the framing of a ring or a file, and the decoders of its tracepoints. */
#pragma once

#include "decode/perf/attributes.h"
#include "decode/perf/ring.h"

struct sample {
    struct perf_decoder *decoder;
    const struct tracepoint_use *use; /* each of its fields lies within `raw` */
    struct reader raw;
    unsigned cpu;
    int64_t time_ns;
    struct batch *out;
};

/* Its decoder sets raw.overrun, and adds nothing, when a field's contents lie outside the sample.
 * Without such a tracepoint, no sample has `least_bytes`. */
struct tracepoint_use tracepoint_use(const struct perf_decoder *decoder, uint16_t id);

/* As perf_decode, for one record of a file. Its CPU must be below CPU_LIMIT. */
void perf_decode_entry(struct perf_decoder *decoder, const struct perf_entry *entry,
                       struct batch *out);
