#include "decode/heap/snapshot.h"

#include "decode/heap/blocks.h"

#define SNAPSHOT_LIMIT_BYTES (1024 * MIB)

enum { SEGMENT_FRAMES = 8, HEAP_END_ADDRESS = 0x1234cdef };

struct tables {
    ARRAY(struct reader) segments;
    struct id_map segment_by_id, stack_by_id;
};

void heap_snapshot_add_chunk(struct heap_snapshot *snapshot, uint32_t sequence, struct reader bytes)
{
    size_t at = ARRAY_POSITION(&snapshot->chunks, sequence);
    if (snapshot->size + bytes.left > SNAPSHOT_LIMIT_BYTES ||
        (at < snapshot->chunks.count && snapshot->chunks.items[at].sequence == sequence))
        return;
    struct snapshot_chunk *chunk = ARRAY_INSERT(&snapshot->chunks, at);
    chunk->sequence = sequence;
    bytes_put(&chunk->bytes, bytes.next, bytes.left);
    snapshot->size += bytes.left;
}

void heap_snapshot_add_end(struct heap_snapshot *snapshot, uint32_t total_size, int64_t time_ns)
{
    snapshot->end_count++;
    snapshot->announced_size = MAX(snapshot->announced_size, total_size);
    snapshot->ended_ns = MAX(snapshot->ended_ns, time_ns);
}

static void read_segment(struct reader *stream, struct tables *tables)
{
    unsigned count = read_u32(stream) >> 24;
    uint64_t id = read_u64(stream);
    *ARRAY_PUSH(&tables->segments) = read_part(stream, (uint64_t)8 * count);
    id_map_put(&tables->segment_by_id, id, (uint32_t)tables->segments.count);
    stream->overrun |= count > SEGMENT_FRAMES;
}

static void read_stack(struct reader *stream, struct tables *tables, struct heap_profile *profile)
{
    unsigned count = read_u32(stream) >> 24;
    uint64_t id = read_u64(stream), frames[FRAME_LIMIT];
    size_t depth = 0;
    for (unsigned first = 0; first < count; first += SEGMENT_FRAMES) {
        uint32_t slot = id_map_get(&tables->segment_by_id, read_u64(stream));
        struct reader segment =
            slot && tables->segments.items ? tables->segments.items[slot - 1] : (struct reader){0};
        while (segment.left > 0 && depth < MIN(count, FRAME_LIMIT))
            frames[depth++] = read_u64(&segment);
    }
    id_map_put(&tables->stack_by_id, id, heap_profile_stack(profile, frames, depth));
}

static void read_heap(struct reader *stream, const struct tables *tables,
                      struct stack_totals *totals)
{
    unsigned version = read_u16(stream), pointer_bytes = read_u16(stream);
    read_skip(stream, 4 + 8 + 8);
    uint64_t reserved_bytes = read_u64(stream);
    totals[VALUE_RESERVED].bytes += MIN(reserved_bytes, BLOCK_SIZE_LIMIT);
    totals[VALUE_RESERVED].blocks++;
    stream->overrun |= version != 2 || pointer_bytes != 8;
    while (!stream->overrun) {
        uint64_t address = read_u64(stream), id = read_u64(stream), size = read_u64(stream);
        if (address == HEAP_END_ADDRESS && (uint32_t)size == UINT32_MAX)
            return;
        uint32_t stack = id ? id_map_get(&tables->stack_by_id, id) : 0;
        totals[stack ? stack : STACK_NONE].bytes += MIN(size, BLOCK_SIZE_LIMIT);
        totals[stack ? stack : STACK_NONE].blocks++;
    }
}

static bool read_stream(struct reader stream, struct heap_profile *profile, struct fault *fault)
{
    uint32_t segment_count = read_u32(&stream), stack_count = read_u32(&stream);
    unsigned version = read_u16(&stream), pointer_bytes = read_u16(&stream);
    if (version != 1 || pointer_bytes != 8)
        return fault_set(fault, "its layout is not known (version %u, from a %u-bit process)",
                         version, 8 * pointer_bytes);
    struct tables tables = {0};
    for (uint32_t i = 0; i < segment_count && !stream.overrun; i++)
        read_segment(&stream, &tables);
    for (uint32_t i = 0; i < stack_count && !stream.overrun; i++)
        read_stack(&stream, &tables, profile);
    struct stack_totals *totals = array_allocate(profile->stacks.count, sizeof *totals);
    while (stream.left > 0 && !stream.overrun)
        read_heap(&stream, &tables, totals);
    for (size_t id = 0; id < profile->stacks.count && !stream.overrun; id++)
        profile->stacks.items[id].totals = totals[id];
    free(totals);
    ARRAY_FREE(&tables.segments);
    id_map_free(&tables.segment_by_id);
    id_map_free(&tables.stack_by_id);
    return !stream.overrun || fault_set(fault, "its bytes do not fit the known layout");
}

bool heap_snapshot_read(const struct heap_snapshot *snapshot, struct heap_profile *profile,
                        struct fault *fault)
{
    size_t count = snapshot->chunks.count;
    if (!heap_snapshot_has_ended(snapshot) || count == 0 ||
        snapshot->size < snapshot->announced_size ||
        snapshot->chunks.items[count - 1].sequence != (int64_t)count - 1)
        return fault_set(fault, "parts of it were lost, and only %zu bytes came", snapshot->size);
    struct bytes stream = {0};
    ARRAY_RESERVE(&stream, snapshot->size);
    ARRAY_EACH (chunk, &snapshot->chunks)
        bytes_put(&stream, chunk->bytes.items, chunk->bytes.count);
    bool fits = read_stream(bytes_reader(&stream), profile, fault);
    ARRAY_FREE(&stream);
    return fits;
}

void heap_snapshot_free(struct heap_snapshot *snapshot)
{
    ARRAY_EACH (chunk, &snapshot->chunks)
        ARRAY_FREE(&chunk->bytes);
    ARRAY_FREE(&snapshot->chunks);
}
