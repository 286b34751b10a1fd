#include "tests/support/etl_writer.h"

#include "decode/support/text.h"
#include "tests/support/check.h"

#include <string.h>

#define ORIGIN_TICKS UINT64_C(5000000000)
#define START_FILETIME UINT64_C(134116992000000000) /* 2026-01-01 00:00:00 UTC */

enum { HEADER_BYTES = 72, FLAG_EVENTS_LOST = 0x02, FLAG_WIDE_CPU = 0x20, TYPE_HEADER = 4 };

void put_zeros(struct bytes *out, size_t count)
{
    memset(bytes_put_space(out, count), 0, count);
}

void put_guid(struct bytes *out, const char *guid)
{
    bytes_put_integer(out, strtoul(guid, NULL, 16), 4);
    bytes_put_integer(out, strtoul(guid + 9, NULL, 16), 2);
    bytes_put_integer(out, strtoul(guid + 14, NULL, 16), 2);
    char rest[17] = "";
    text_append(rest, sizeof rest, "%.4s%.12s", guid + 19, guid + 24);
    put_hex(out, rest);
}

void put_utf16(struct bytes *out, const char *text)
{
    for (uint32_t code; (code = text_next_code(&text));) {
        if (code >= 0x10000)
            bytes_put_integer(out, 0xd7c0 + (code >> 10), 2);
        bytes_put_integer(out, code >= 0x10000 ? 0xdc00 + (code & 0x3ff) : code, 2);
    }
    bytes_put_integer(out, 0, 2);
}

static void put_numbers(struct bytes *out, size_t size, size_t count, const uint64_t *values)
{
    for (size_t i = 0; i < count; i++)
        bytes_put_integer(out, values[i], size);
}

#define PUT(out, size, ...)                                                                        \
    put_numbers(out, size, sizeof((uint64_t[]){__VA_ARGS__}) / 8, (uint64_t[]){__VA_ARGS__})

void etl_writer_init(struct etl_writer *writer, unsigned cpu_count)
{
    *writer = (struct etl_writer){.cpu_count = cpu_count,
                                  .os_build = 22621,
                                  .pointer_bytes = 8,
                                  .buffer_bytes = 8192,
                                  .ticks_per_s = 10000000};
}

uint64_t etl_ticks(const struct etl_writer *writer, int64_t time_ns)
{
    return ORIGIN_TICKS + (uint64_t)(time_ns / NS_PER_S) * writer->ticks_per_s +
           (uint64_t)(time_ns % NS_PER_S) * writer->ticks_per_s / NS_PER_S;
}

static void put_record(const struct etl_writer *writer, struct bytes *out,
                       struct record_header header, const struct bytes *payload)
{
    bool wide = (header.pointer_bytes ? header.pointer_bytes : writer->pointer_bytes) == 8;
    uint64_t ticks = etl_ticks(writer, header.time_ns);
    size_t start = out->count;
    if (header.provider && header.is_classic) {
        PUT(out, 2, 48 + payload->count, wide ? 0xc014 : 0xc00a, header.id, header.version);
        PUT(out, 4, header.tid, header.pid);
        PUT(out, 8, ticks);
        put_guid(out, header.provider);
        PUT(out, 8, 0);
    } else if (header.provider) {
        size_t item_bytes = header.metadata ? (8 + header.metadata->count + 7) / 8 * 8 : 0;
        PUT(out, 2, 80 + item_bytes + payload->count, 0xc012 + wide,
            (wide ? 0x40 : 0x20) | (item_bytes > 0), 0);
        PUT(out, 4, header.tid, header.pid);
        PUT(out, 8, ticks);
        put_guid(out, header.provider);
        PUT(out, 2, header.id);
        PUT(out, 1, header.version, 0, header.level, header.opcode, 0, 0);
        PUT(out, 8, header.keywords, 0, 0, 0);
        if (header.metadata) {
            PUT(out, 2, item_bytes, 11, 0, header.metadata->count);
            bytes_put(out, header.metadata->items, header.metadata->count);
            put_zeros(out, item_bytes - 8 - header.metadata->count);
        }
    } else if (header.pid || header.tid || header.id >> 8 == 0) {
        PUT(out, 2, header.version, 0xc001 + wide, 32 + payload->count, header.id);
        PUT(out, 4, header.tid, header.pid);
        PUT(out, 8, ticks, 0);
    } else {
        PUT(out, 2, header.version, 0xc010 + wide, 16 + payload->count, header.id);
        PUT(out, 8, ticks);
    }
    bytes_put(out, payload->items, payload->count);
    put_zeros(out, (8 - (out->count - start) % 8) % 8);
}

void etl_put(struct etl_writer *writer, struct record_header header, const struct bytes *payload)
{
    size_t offset = writer->pool.count;
    put_record(writer, &writer->pool, header, payload);
    size_t size = writer->pool.count - offset;
    *ARRAY_PUSH(&writer->records) =
        (struct written_record){header.time_ns, offset, size, header.cpu};
    while (writer->buffer_bytes < HEADER_BYTES + size)
        writer->buffer_bytes *= 2;
}

void etl_put_loss(struct etl_writer *writer, unsigned cpu, int64_t time_ns)
{
    *ARRAY_PUSH(&writer->records) = (struct written_record){time_ns, writer->pool.count, 0, cpu};
}

struct open_buffer {
    struct bytes records;
    unsigned flags, type;
};

static void flush(const struct etl_writer *writer, struct bytes *file, unsigned cpu,
                  struct open_buffer *buffer)
{
    size_t filled = HEADER_BYTES + buffer->records.count, padding = writer->buffer_bytes - filled;
    if (buffer->records.count == 0)
        return;
    PUT(file, 4, writer->buffer_bytes, filled, filled, 0);
    PUT(file, 8, 0, file->count / writer->buffer_bytes, 0);
    PUT(file, 2, cpu, 2);
    PUT(file, 4, 0, filled);
    PUT(file, 2, buffer->flags | FLAG_WIDE_CPU, buffer->type);
    put_zeros(file, 16);
    bytes_put(file, buffer->records.items, buffer->records.count);
    memset(bytes_put_space(file, padding), 0xff, padding);
    buffer->records.count = buffer->flags = 0;
}

static struct bytes header_buffer(const struct etl_writer *writer, size_t buffers_written)
{
    struct bytes payload = {0}, out = {0};
    struct open_buffer buffer = {.type = TYPE_HEADER};
    PUT(&payload, 4, writer->buffer_bytes, 0x0501000a, writer->os_build, writer->cpu_count);
    PUT(&payload, 8, writer->unfinished ? 0 : START_FILETIME + 1);
    PUT(&payload, 4, 156250, 0, writer->wrapped ? 0x02000002 : 0x02000001, buffers_written, 1,
        writer->pointer_bytes, writer->events_lost, 3000);
    put_zeros(&payload, 2 * writer->pointer_bytes + 176);
    PUT(&payload, 8, START_FILETIME, writer->ticks_per_s, START_FILETIME);
    PUT(&payload, 4, 1, 0);
    put_utf16(&payload, "synthetic");
    put_utf16(&payload, "synthetic.etl");
    put_record(writer, &buffer.records, (struct record_header){.version = 2}, &payload);
    flush(writer, &out, 0, &buffer);
    ARRAY_FREE(&payload);
    ARRAY_FREE(&buffer.records);
    return out;
}

static int in_time_order(const void *one, const void *other)
{
    const struct written_record *a = one, *b = other;
    return a->time_ns != b->time_ns ? ORDER(a->time_ns, b->time_ns)
           : a->offset != b->offset ? ORDER(a->offset, b->offset)
                                    : ORDER(a->size, b->size);
}

struct bytes etl_finish(struct etl_writer *writer)
{
    struct open_buffer *buffers = array_allocate(writer->cpu_count, sizeof *buffers);
    struct bytes body = {0};
    ARRAY_SORT(&writer->records, in_time_order);
    ARRAY_EACH (record, &writer->records) {
        struct open_buffer *buffer = &buffers[record->cpu];
        assert_in_range(record->cpu, 0, writer->cpu_count - 1);
        if (record->size == 0 ||
            HEADER_BYTES + buffer->records.count + record->size > writer->buffer_bytes)
            flush(writer, &body, record->cpu, buffer);
        buffer->flags |= record->size == 0 ? FLAG_EVENTS_LOST : 0;
        bytes_put(&buffer->records, writer->pool.items + record->offset, record->size);
    }
    for (unsigned cpu = 0; cpu < writer->cpu_count; cpu++) {
        flush(writer, &body, cpu, &buffers[cpu]);
        ARRAY_FREE(&buffers[cpu].records);
    }
    size_t count = body.count / writer->buffer_bytes;
    size_t turn = writer->wrapped ? count / 2 * writer->buffer_bytes : 0;
    struct bytes file = header_buffer(writer, count + 1);
    if (body.items) {
        bytes_put(&file, body.items + turn, body.count - turn);
        bytes_put(&file, body.items, turn);
    }
    free(buffers);
    ARRAY_FREE(&body);
    ARRAY_FREE(&writer->records);
    ARRAY_FREE(&writer->pool);
    return file;
}
