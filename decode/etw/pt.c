#include "decode/etw/pt.h"

#include "decode/pt/ipt.h"

bool etw_decode_pt(struct payload *payload)
{
    struct reader *bytes = &payload->bytes;
    struct pt_snapshot_sink sink = payload->decoder->snapshots;
    int64_t trigger_ns = etw_clock_ns(&payload->decoder->clock, read_u64(bytes));
    struct pt_snapshot_header header = {.time_ns = MAX(MIN(trigger_ns, payload->time_ns), 0)};
    header.pid = read_u32(bytes);
    header.tid = read_u32(bytes);
    header.windows_options = read_u64(bytes);
    uint32_t size = read_u32(bytes), head = read_u32(bytes);
    const uint8_t *ring = read_bytes(bytes, size);
    struct ipt_options options = ipt_options_split(header.windows_options);
    bool is_full = size == options.ring_bytes;
    if (bytes->overrun || (is_full && head > size))
        return false;
    if (!sink.take)
        return true;
    struct pt_snapshot *snapshot = pt_snapshot_create();
    header.mtc_period = options.mtc_period;
    snapshot->header = header;
    pt_snapshot_copy_ring(snapshot, ring, size, is_full ? head : size);
    sink.take(sink.context, snapshot);
    return true;
}
