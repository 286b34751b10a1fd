/* The product's reader finds and inflates the buffers. The records are read here, since a consumer
 * is given fields that the product's reader does not keep. */
#include "tests/windows/standin/trace.h"

#include "decode/etl/file.h"

#include <stdio.h>

enum {
    HOOK_IMAGE_LOAD = 0x030a,
    HOOK_BEFORE_SLEEP = 0x1230,
    HOOK_AFTER_SLEEP = 0x1231,
    GROUP_IMAGE = 0x14
};

struct trace trace = {.first_ticks = 1000000000, .ticks_per_s = 10000000, .cpu_count = 2};

const GUID *group_guid(unsigned group)
{
    static const GUID guids[] = {
        [0x00] = {0x68fdd900, 0x4a3e, 0x11d1, {0x84, 0xf4, 0x00, 0x00, 0xf8, 0x04, 0x64, 0xe3}},
        [0x02] = {0x3d6fa8d3, 0xfe05, 0x11d0, {0x9d, 0xda, 0x00, 0xc0, 0x4f, 0xd7, 0xba, 0x7c}},
        [0x03] = {0x3d6fa8d0, 0xfe05, 0x11d0, {0x9d, 0xda, 0x00, 0xc0, 0x4f, 0xd7, 0xba, 0x7c}},
        [0x05] = {0x3d6fa8d1, 0xfe05, 0x11d0, {0x9d, 0xda, 0x00, 0xc0, 0x4f, 0xd7, 0xba, 0x7c}},
        [0x0b] = {0x01853a65, 0x418f, 0x4f36, {0xae, 0xfc, 0xdc, 0x0f, 0x1d, 0x2f, 0xd2, 0x35}},
        [0x0f] = {0xce1dbfb4, 0x137e, 0x4da6, {0x87, 0xb0, 0x3f, 0x59, 0xaa, 0x10, 0x2c, 0xbc}},
        [0x10] = {0x222962ab, 0x6180, 0x4b88, {0xa8, 0x25, 0x34, 0x6b, 0x75, 0xf2, 0xa2, 0x4a}},
        [0x12] = {0xe43445e0, 0x0903, 0x48c3, {0xb8, 0x78, 0xff, 0x0f, 0xcc, 0xeb, 0xdd, 0x04}},
        [0x14] = {0x2cb15d1d, 0x5fc1, 0x11d2, {0xab, 0xe1, 0x00, 0xa0, 0xc9, 0x11, 0xf5, 0x18}},
        [0x18] = {0xdef2fe46, 0x7bd6, 0x4b80, {0xbd, 0x94, 0xf5, 0x7f, 0xe2, 0x0d, 0x0c, 0xe3}},
        [0x1f] = {0xff1fd2fd, 0x6008, 0x42bb, {0x9e, 0x75, 0x00, 0xa2, 0x00, 0x51, 0xf3, 0xbe}},
    };
    return group < COUNT_OF(guids) && guids[group].Data1 ? &guids[group] : NULL;
}

/* These return the size of the header. */

static size_t read_kernel_header(const uint8_t *bytes, size_t size, struct record *record)
{
    record->hook = load_u16(bytes + 6);
    const GUID *guid = group_guid(record->hook == HOOK_IMAGE_LOAD ? GROUP_IMAGE : bytes[7]);
    if (guid)
        record->provider = *guid;
    record->descriptor = (EVENT_DESCRIPTOR){.Version = bytes[0], .Opcode = bytes[6]};
    record->flags |= EVENT_HEADER_FLAG_CLASSIC_HEADER;
    if (size == 16) {
        record->ticks = load_u64(bytes + 8);
        record->pid = record->tid = UINT32_MAX;
    }
    return size + (size_t)8 * ((bytes[1] & 7u) + (bytes[1] >> 7));
}

static size_t read_classic_header(const uint8_t *bytes, struct record *record)
{
    memcpy(&record->provider, bytes + 24, sizeof(GUID));
    record->descriptor =
        (EVENT_DESCRIPTOR){.Opcode = bytes[4], .Level = bytes[5], .Version = bytes[6]};
    record->flags |= EVENT_HEADER_FLAG_CLASSIC_HEADER;
    return 48;
}

static size_t read_event_header(const uint8_t *bytes, struct record *record)
{
    size_t size = 80;
    memcpy(&record->provider, bytes + 24, sizeof(GUID));
    memcpy(&record->descriptor, bytes + 40, sizeof record->descriptor);
    if (load_u16(bytes + 4) & EVENT_HEADER_FLAG_EXTENDED_INFO) {
        record->flags |= EVENT_HEADER_FLAG_EXTENDED_INFO;
        record->extensions = bytes + size;
        for (bool more = true; more; size += load_u16(bytes + size))
            more = load_u16(bytes + size + 4) & 1;
    }
    return size;
}

/* Returns the record's size, or zero at the end of the buffer. The file is trusted. */
static size_t read_record(const uint8_t *bytes, struct record *record)
{
    unsigned kind = bytes[2];
    bool is_kernel = (kind >= 1 && kind <= 4) || kind == 16 || kind == 17;
    bool is_narrow = kind == 1 || kind == 3 || kind == 10 || kind == 16 || kind == 18;
    size_t size = load_u16(bytes + (is_kernel ? 4 : 0)), header_size;
    if (bytes[3] != 0xc0)
        return 0;
    record->flags = EVENT_HEADER_FLAG_PROCESSOR_INDEX |
                    (is_narrow ? EVENT_HEADER_FLAG_32_BIT_HEADER : EVENT_HEADER_FLAG_64_BIT_HEADER);
    if (size >= 24) {
        record->tid = load_u32(bytes + 8);
        record->pid = load_u32(bytes + 12);
        record->ticks = load_u64(bytes + 16);
    }
    if (is_kernel)
        header_size = read_kernel_header(bytes, kind <= 2 ? 32 : kind <= 4 ? 24 : 16, record);
    else if (kind == 10 || kind == 20)
        header_size = read_classic_header(bytes, record);
    else
        header_size = read_event_header(bytes, record);
    record->payload = bytes + header_size;
    record->size = (uint16_t)(size - header_size);
    return (size + 7) & ~(size_t)7;
}

static void read_buffer(struct reader contents, uint16_t cpu)
{
    const uint8_t *bytes =
        array_duplicate(contents.next, contents.left); /* the records point into it */
    for (size_t at = 0, size = 1; size > 0 && at + 16 <= contents.left; at += size) {
        struct record record = {.cpu = cpu, .position = (uint32_t)trace.records.count};
        size = read_record(bytes + at, &record);
        if (size > 0 && !trace.header.payload)
            trace.header = record;
        else if (size > 0 && !IsEqualGUID(&record.provider, group_guid(0)))
            *ARRAY_PUSH(&trace.records) = record;
    }
} /* NOLINT(clang-analyzer-unix.Malloc): it lasts as long as the process */

static size_t read_at(void *file, uint64_t offset, void *out, size_t size)
{
    return _fseeki64(file, (int64_t)offset, SEEK_SET) == 0 ? fread(out, 1, size, file) : 0;
}

static int by_time(const void *a, const void *b)
{
    const struct record *one = a, *other = b;
    return one->ticks != other->ticks ? ORDER(one->ticks, other->ticks)
                                      : ORDER(one->position, other->position);
}

static void find_sleeps(void)
{
    uint64_t from_ticks = 0;
    ARRAY_EACH (record, &trace.records) {
        if (record->hook == HOOK_BEFORE_SLEEP)
            from_ticks = record->ticks;
        else if (record->hook == HOOK_AFTER_SLEEP && from_ticks)
            *ARRAY_PUSH(&trace.sleeps) = (struct stretch){from_ticks, record->ticks};
    }
}

uint64_t awake_ticks(uint64_t ticks)
{
    uint64_t slept_ticks = 0;
    ARRAY_EACH (sleep, &trace.sleeps)
        slept_ticks += CLAMP(ticks, sleep->from_ticks, sleep->to_ticks) - sleep->from_ticks;
    return ticks - slept_ticks;
}

bool trace_load(void)
{
    if (!setting("TRACE"))
        return true;
    FILE *stream = fopen(setting("TRACE"), "rb");
    if (!stream)
        return violation(false, "cannot open %s", setting("TRACE"));
    _fseeki64(stream, 0, SEEK_END);
    struct file_view view = {
        .read_at = read_at, .context = stream, .size = (uint64_t)_ftelli64(stream)};
    struct etl_file file;
    struct fault fault = {0};
    bool opened = etl_open(&file, view, &fault);
    for (struct etl_buffer buffer; opened && etl_next_buffer(&file, &buffer);)
        read_buffer(etl_load(&file, &buffer).bytes, buffer.cpu);
    ARRAY_SORT(&trace.records, by_time);
    find_sleeps();
    trace.first_ticks = trace.records.count ? trace.records.items[0].ticks : file.header.ticks;
    trace.ticks_per_s = file.header.ticks_per_s;
    trace.cpu_count = file.header.cpu_count;
    etl_close(&file);
    fclose(stream);
    return opened || violation(false, "%s", fault.text);
}
