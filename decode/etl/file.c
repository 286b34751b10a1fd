#include "decode/etl/file.h"

#include "decode/etl/xpress.h"
#include "decode/event.h"
#include "decode/files/joined.h"

#include <inttypes.h>

enum {
    MODE_CIRCULAR = 0x2,
    MODE_COMPRESSED = 0x04000000,
    MODE_SINGLE_STREAM = 0x10000000,
    CLOCK_SYSTEM_TIME = 2,
    CLOCK_CPU_CYCLES = 3,
    TIME_ZONE_BYTES = 176,
    SCAN_BYTES = 64 * 1024,
    PART_BYTES = 3 * ETL_RECORD_LIMIT_BYTES, /* a record, and the next, and some progress */
};

#define FILETIME_PER_S UINT64_C(10000000)
#define FILETIME_AT_1970 UINT64_C(116444736000000000)

static bool parse_header(const uint8_t *start, size_t size, struct etl_header *header)
{
    struct reader bytes = reader_of(start, size);
    unsigned pointer_bytes = start[ETL_BUFFER_HEADER_BYTES + 2] == 1 ? 4 : 8;
    header->logger_id = load_u16(start + 0x2a);
    read_skip(&bytes, ETL_BUFFER_HEADER_BYTES + 16);
    header->ticks = read_u64(&bytes);
    read_skip(&bytes, 8);

    header->buffer_bytes = read_u32(&bytes);
    read_skip(&bytes, 4);
    header->os_build = read_u32(&bytes);
    header->cpu_count = read_u32(&bytes);
    header->unfinished = read_u64(&bytes) == 0;
    read_skip(&bytes, 8);
    uint32_t mode = read_u32(&bytes);
    header->buffers_written = read_u32(&bytes);
    read_skip(&bytes, 8);
    header->events_lost = read_u32(&bytes);
    uint64_t cpu_mhz = read_u32(&bytes);
    read_skip(&bytes, 2 * pointer_bytes + TIME_ZONE_BYTES + 8);
    uint64_t counter_hz = read_u64(&bytes), start_time = read_u64(&bytes);
    uint32_t clock = read_u32(&bytes);
    header->buffers_lost = read_u32(&bytes);

    header->circular = mode & MODE_CIRCULAR;
    header->compressed = mode & MODE_COMPRESSED;
    header->single_stream = mode & MODE_SINGLE_STREAM;
    header->ticks_per_s = clock == CLOCK_SYSTEM_TIME  ? FILETIME_PER_S
                          : clock == CLOCK_CPU_CYCLES ? cpu_mhz * 1000000
                                                      : counter_hz;
    if (start_time > FILETIME_AT_1970)
        header->start_unix_ns = (uint64_t)to_ns(start_time - FILETIME_AT_1970, 100);
    return !bytes.overrun;
}

bool etl_open(struct etl_file *file, struct file_view view, struct fault *fault)
{
    uint8_t start[ETL_PROBE_BYTES];
    *file = (struct etl_file){.view = view};
    size_t size = view.read_at(view.context, 0, start, sizeof start);
    if (!etl_recognise(start, size) || !parse_header(start, size, &file->header))
        return fault_set(fault, "the trace ends inside its header, so nothing in it can be read; "
                                "copy it again");
    if (file->header.ticks_per_s == 0 || file->header.ticks_per_s > ETW_TICKS_PER_S_LIMIT)
        return fault_set(
            fault, "the trace's header is damaged: its clock ticks %" PRIu64 " times a second",
            file->header.ticks_per_s);
    if (file->header.cpu_count > CPU_LIMIT)
        return fault_set(fault, "the trace's header claims %" PRIu32 " CPUs; the limit is %d",
                         file->header.cpu_count, CPU_LIMIT);
    return true;
}

static size_t read_within(const struct etl_file *file, uint64_t offset, void *out, size_t size)
{
    const struct file_view *view = &file->view;
    return offset < view->size
               ? view->read_at(view->context, offset, out, (size_t)MIN(size, view->size - offset))
               : 0;
}

static bool has_all_buffers(const struct etl_file *file)
{
    const struct etl_header *header = &file->header;
    return !header->unfinished && header->buffers_written > 0 &&
           file->buffers_found >= header->buffers_written;
}

/* Stricter than etl_buffer_parse, since it judges bytes that are probably not a header. */
static bool looks_like_buffer(const struct etl_file *file, const uint8_t *bytes)
{
    const struct etl_header *header = &file->header;
    struct etl_buffer buffer;
    if (!etl_buffer_parse(bytes, &buffer) || buffer.cpu >= MAX(header->cpu_count, 1) ||
        buffer.filled_bytes > header->buffer_bytes || buffer.filled_bytes % 8 != 0)
        return false;
    if (!buffer.compressed)
        return buffer.stored_bytes == header->buffer_bytes;
    return header->compressed && buffer.stored_bytes <= buffer.filled_bytes &&
           buffer.logger_id == header->logger_id;
}

/* Moves on to the next thing that looks like a buffer. Zeros are space not yet written. */
static void step_over_damage(struct etl_file *file)
{
    uint64_t start = file->next_offset, offset = start;
    bool only_zeros = true, found = false;
    while (!found && offset < file->view.size) {
        ARRAY_RESERVE(&file->stored, SCAN_BYTES);
        const uint8_t *bytes = file->stored.items;
        size_t size = read_within(file, offset, file->stored.items, SCAN_BYTES), at = 0;
        for (; at + ETL_BUFFER_HEADER_BYTES <= size; at++) {
            found = offset + at > start && looks_like_buffer(file, bytes + at);
            if (found)
                break;
            only_zeros &= bytes[at] == 0;
        }
        offset = at > 0 || found ? offset + at : file->view.size;
    }
    uint64_t to = MIN(offset + found, file->view.size);
    file->next_offset = offset;
    if (!found && only_zeros)
        return;
    uint64_t joint = joined_find(file->view, start, to);
    if (joint < to)
        file->view.size = joint;
    else if (!found && has_all_buffers(file))
        file->view.size = start;
    else
        file->damaged_bytes += offset - start;
}

/* Another capture may start where the buffer ends, or inside it if the trace was cut there. */
static void look_past(struct etl_file *file, const struct etl_buffer *buffer)
{
    uint8_t next[JOINT_BYTES];
    size_t size = read_within(file, file->next_offset, next, sizeof next);
    if (joined_capture_starting_at(next, size)) {
        file->view.size = file->next_offset;
    } else if (file->next_offset != file->view.size &&
               (size < ETL_BUFFER_HEADER_BYTES ||
                !etl_buffer_parse(next, &(struct etl_buffer){0}))) {
        uint64_t to = MIN(file->next_offset, file->view.size);
        uint64_t joint = joined_find(file->view, buffer->offset + 1, to);
        file->view.size = joint < to ? joint : file->view.size;
    }
}

bool etl_next_buffer(struct etl_file *file, struct etl_buffer *buffer)
{
    while (file->next_offset < file->view.size) {
        uint8_t header[ETL_BUFFER_HEADER_BYTES];
        uint64_t offset = file->next_offset;
        if (read_within(file, offset, header, sizeof header) < sizeof header) {
            if (has_all_buffers(file))
                file->view.size = offset;
            else
                file->cut = true;
            break;
        }
        if (!etl_buffer_parse(header, buffer) || buffer->cpu >= CPU_LIMIT) {
            step_over_damage(file);
            continue;
        }
        /* A damaged length that is merely too long would swallow the buffers after it. */
        if (!buffer->compressed && buffer->stored_bytes > file->header.buffer_bytes &&
            buffer->filled_bytes <= file->header.buffer_bytes && offset > 0)
            buffer->stored_bytes = file->header.buffer_bytes;
        buffer->offset = offset;
        file->next_offset += buffer->stored_bytes;
        look_past(file, buffer);
        file->cut |= file->next_offset > file->view.size;
        file->buffers_found++;
        return true;
    }
    file->cut |= !file->header.circular && file->damaged_bytes == 0 &&
                 file->buffers_found < file->header.buffers_written;
    return false;
}

struct etl_records etl_load(struct etl_file *file, const struct etl_buffer *buffer)
{
    size_t filled = buffer->filled_bytes - ETL_BUFFER_HEADER_BYTES;
    size_t stored = buffer->compressed ? buffer->stored_bytes - ETL_BUFFER_HEADER_BYTES : filled;
    ARRAY_RESERVE(&file->stored, stored + 1);
    size_t size =
        read_within(file, buffer->offset + ETL_BUFFER_HEADER_BYTES, file->stored.items, stored);
    struct reader contents = reader_of(file->stored.items, size);
    if (buffer->compressed) {
        ARRAY_RESERVE(&file->inflated, filled + 1);
        contents =
            reader_of(file->inflated.items, xpress_inflate(contents, file->inflated.items, filled));
    }
    return (struct etl_records){.bytes = contents,
                                .cpu = buffer->cpu,
                                .ticks_per_s = file->header.ticks_per_s,
                                .incomplete = contents.left < filled};
}

void etl_load_part(struct etl_file *file, const struct etl_buffer *buffer,
                   struct etl_records *records)
{
    if (buffer->compressed) {
        *records = etl_load(file, buffer);
        return;
    }
    size_t rest = records->unloaded_bytes ? records->unloaded_bytes + records->bytes.left
                                          : buffer->filled_bytes - ETL_BUFFER_HEADER_BYTES;
    size_t wanted = MIN(rest, PART_BYTES);
    ARRAY_RESERVE(&file->stored, wanted + 1);
    size_t size =
        read_within(file, buffer->offset + buffer->filled_bytes - rest, file->stored.items, wanted);
    records->bytes = reader_of(file->stored.items, size);
    records->cpu = buffer->cpu;
    records->ticks_per_s = file->header.ticks_per_s;
    records->incomplete = size < wanted;
    records->unloaded_bytes = records->incomplete ? 0 : rest - size;
}

void etl_close(struct etl_file *file)
{
    ARRAY_FREE(&file->stored);
    ARRAY_FREE(&file->inflated);
}
