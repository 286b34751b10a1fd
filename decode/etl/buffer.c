#include "decode/etl/buffer.h"

enum {
    BUFFER_EVENTS_LOST = 0x02,
    BUFFER_BUFFER_LOST = 0x04,
    BUFFER_WIDE_CPU = 0x20,
    BUFFER_COMPRESSED = 0x40,
    BUFFER_TYPE_LIMIT = 16,
    MARKER_RECORD = 0xc0,
    MARKER_MESSAGE = 0x90,
    EVENT_HAS_EXTENSIONS = 0x01,
    EXTENSION_METADATA = 11,
    LONGEST_KERNEL_HEADER_BYTES = 32,
    SECONDS_PER_YEAR = 366 * 24 * 3600,
};

enum record_family { FAMILY_NONE, FAMILY_KERNEL, FAMILY_CLASSIC, FAMILY_EVENT };

/* By byte 2 of a record. Each kind has a 32-bit and a 64-bit form, and one file may mix them. */
static const struct record_shape {
    uint8_t family, header_bytes, time_offset, pointer_bytes;
} record_kinds[] = {
    [1] = {FAMILY_KERNEL, 32, 16, 4},   [2] = {FAMILY_KERNEL, 32, 16, 8},   /* system */
    [3] = {FAMILY_KERNEL, 24, 16, 4},   [4] = {FAMILY_KERNEL, 24, 16, 8},   /* compact */
    [16] = {FAMILY_KERNEL, 16, 8, 4},   [17] = {FAMILY_KERNEL, 16, 8, 8},   /* perfinfo */
    [10] = {FAMILY_CLASSIC, 48, 16, 4}, [20] = {FAMILY_CLASSIC, 48, 16, 8}, /* full */
    [11] = {FAMILY_CLASSIC, 72, 16, 4}, [21] = {FAMILY_CLASSIC, 72, 16, 8}, /* instance */
    [18] = {FAMILY_EVENT, 80, 16, 4},   [19] = {FAMILY_EVENT, 80, 16, 8},   /* event */
};

bool etl_recognise(const uint8_t *start, size_t size)
{
    const uint8_t *record = start + ETL_BUFFER_HEADER_BYTES;
    return size >= ETL_BUFFER_HEADER_BYTES + 8 && (record[2] == 1 || record[2] == 2) &&
           record[3] == 0xc0 && load_u16(record + 6) == 0 && load_u16(record + 4) >= 32 + 264;
}

bool etl_buffer_parse(const uint8_t header[ETL_BUFFER_HEADER_BYTES], struct etl_buffer *buffer)
{
    unsigned flags = load_u16(header + 0x34);
    *buffer = (struct etl_buffer){
        .sequence = load_u64(header + 0x18),
        .stored_bytes = load_u32(header),
        .filled_bytes = load_u32(header + 0x30),
        .cpu = flags & BUFFER_WIDE_CPU ? load_u16(header + 0x28) : header[0x28],
        .logger_id = load_u16(header + 0x2a),
        .compressed = flags & BUFFER_COMPRESSED,
        .follows_loss = flags & (BUFFER_EVENTS_LOST | BUFFER_BUFFER_LOST),
    };
    return buffer->stored_bytes >= ETL_BUFFER_HEADER_BYTES &&
           buffer->stored_bytes <= ETL_BUFFER_LIMIT_BYTES &&
           buffer->filled_bytes >= ETL_BUFFER_HEADER_BYTES &&
           buffer->filled_bytes <=
               (buffer->compressed ? ETL_BUFFER_LIMIT_BYTES : buffer->stored_bytes) &&
           load_u16(header + 0x36) < BUFFER_TYPE_LIMIT;
}

static void read_extensions(struct etw_record *record)
{
    for (bool more = true; more && !record->payload.overrun;) {
        struct reader *payload = &record->payload;
        unsigned item_bytes = read_u16(payload), type = read_u16(payload);
        more = read_u16(payload) & 1;
        unsigned data_bytes = read_u16(payload);
        struct reader item = read_part(payload, item_bytes - 8);
        if (type == EXTENSION_METADATA)
            record->metadata = read_part(&item, data_bytes);
    }
}

static inline __attribute__((always_inline)) void
read_header(const uint8_t *header, enum record_family family, struct etw_record *record)
{
    if (family == FAMILY_KERNEL) {
        /* The version's high byte announces counter values, which come before the payload. */
        unsigned counters = (header[1] & 7u) + (header[1] >> 7);
        if (counters > 0)
            read_skip(&record->payload, (size_t)8 * counters);
        record->provider = ETW_KERNEL;
        record->id = load_u16(header + 6);
        record->version = header[0];
    } else if (family == FAMILY_CLASSIC) {
        etw_identify(record, header + 24, header[4], header[4]);
        record->version = header[6];
    } else {
        etw_identify(record, header + 24, load_u16(header + 40), header[45]);
        record->version = header[42];
        if (load_u16(header + 4) & EVENT_HAS_EXTENSIONS)
            read_extensions(record);
    }
}

static inline __attribute__((always_inline)) void
fill_record(struct etw_record *record, const uint8_t *header, const struct record_shape *kind,
            size_t size, enum record_family family)
{
    /* Member by member: a literal is built on the stack and copied, which stalls. */
    *record = (struct etw_record){0};
    record->payload.next = header + kind->header_bytes;
    record->payload.left = size - kind->header_bytes;
    record->pointer_bytes = kind->pointer_bytes;
    if (kind->time_offset == 16) {
        record->tid = load_u32(header + 8);
        record->pid = load_u32(header + 12);
    }
    if (family != FAMILY_NONE) {
        record->ticks = load_u64(header + kind->time_offset);
        read_header(header, family, record);
    }
}

static bool read_record(struct reader *bytes, struct etw_record *record)
{
    static const struct record_shape message = {FAMILY_NONE, 8, 0, 8};
    const uint8_t *header = bytes->next;
    size_t left = bytes->left;
    if (left < 8)
        return false;
    const struct record_shape *kind = &message;
    if (header[3] == MARKER_RECORD && header[2] < COUNT_OF(record_kinds))
        kind = &record_kinds[header[2]];
    else if (header[3] != MARKER_MESSAGE)
        return false;
    size_t size = load_u16(header + (kind->family == FAMILY_KERNEL ? 4 : 0));
    if (kind->header_bytes == 0 || size < kind->header_bytes || size > left)
        return false;

    fill_record(record, header, kind, size, kind->family);
    size_t padded = MIN((size + 7) & ~(size_t)7, left);
    bytes->next = header + padded;
    bytes->left = left - padded;
    return true;
}

static bool jumps(const struct etl_records *records, uint64_t ticks)
{
    uint64_t previous = records->previous_ticks;
    return !previous ||
           (ticks >= previous ? ticks - previous : previous - ticks) > records->ticks_per_s;
}

/* Time runs forward within a buffer. One damaged stamp must not stretch the whole trace, so a
 * record that jumps is believed only when its successor agrees. */
static bool is_out_of_time(const struct etl_records *records, uint64_t ticks)
{
    uint64_t previous = records->previous_ticks, second = records->ticks_per_s;
    if (previous && (ticks < previous || (ticks - previous) / second > SECONDS_PER_YEAR))
        return true;
    struct reader ahead = records->bytes;
    struct etw_record next;
    if (!read_record(&ahead, &next) || next.ticks == 0 || etw_is_header_group(&next))
        return false;
    if (next.ticks < ticks)
        return ticks - next.ticks > second && next.ticks >= previous;
    return !previous && (next.ticks - ticks) / second > SECONDS_PER_YEAR;
}

/* The usual record is a kernel's, soon after the one before. This steps over the unwanted ones and
 * reads the next, or returns false at one that is in any way unusual. */
static inline bool next_usual_record(struct etl_records *records, struct etw_record *record)
{
    const uint8_t *next = records->bytes.next, *end = next + records->bytes.left;
    uint64_t count = 0, previous_ticks = records->previous_ticks;
    bool is_found = false;
    while (!is_found && end - next >= LONGEST_KERNEL_HEADER_BYTES) {
        unsigned marked_kind = load_u16(next + 2) - (MARKER_RECORD << 8u);
        if (marked_kind >= COUNT_OF(record_kinds))
            break;
        const struct record_shape *kind = &record_kinds[marked_kind];
        size_t size = load_u16(next + 4), padded = (size + 7) & ~(size_t)7;
        uint16_t hook = load_u16(next + 6);
        uint64_t ticks = load_u64(next + kind->time_offset);
        if (kind->family != FAMILY_KERNEL || hook >> 8 == 0 || size < kind->header_bytes ||
            padded > (size_t)(end - next) || ticks < previous_ticks ||
            ticks - previous_ticks > records->ticks_per_s)
            break;
        is_found = !records->wanted || hook_set_has(records->wanted, hook);
        if (is_found)
            fill_record(record, next, kind, size, FAMILY_KERNEL);
        next += padded;
        previous_ticks = ticks;
        count++;
    }
    records->bytes.next = next;
    records->bytes.left = (size_t)(end - next);
    records->count += count;
    records->previous_ticks = previous_ticks;
    records->latest_ticks = MAX(records->latest_ticks, previous_ticks);
    return is_found;
}

static void note_time(struct etl_records *records, uint64_t ticks)
{
    records->earliest_ticks = records->previous_ticks ? MIN(records->earliest_ticks, ticks) : ticks;
    records->latest_ticks = MAX(records->latest_ticks, ticks);
    records->previous_ticks = ticks;
}

static bool next_may_be_unloaded(const struct etl_records *records)
{
    return records->unloaded_bytes > 0 && records->bytes.left < ETL_RECORD_LIMIT_BYTES;
}

static __attribute__((noinline)) bool next_record(struct etl_records *records,
                                                  struct etw_record *record)
{
    for (size_t left; left = records->bytes.left, read_record(&records->bytes, record);) {
        bool has_time = record->ticks != 0 && !etw_is_header_group(record);
        if (has_time && jumps(records, record->ticks)) {
            if (next_may_be_unloaded(records)) {
                records->unloaded_bytes += left;
                records->bytes.left = 0;
                return false;
            }
            if (is_out_of_time(records, record->ticks)) {
                records->damaged = true;
                continue;
            }
        }
        if (has_time)
            note_time(records, record->ticks);
        records->count++;
        return true;
    }
    if (next_may_be_unloaded(records))
        return false;
    records->unloaded_bytes = 0;
    bool is_padding = records->bytes.left < 8 || load_u32(records->bytes.next) == UINT32_MAX;
    records->damaged |= !is_padding || records->incomplete;
    records->bytes.left = 0;
    return false;
}

bool etl_records_next(struct etl_records *records, struct etw_record *record)
{
    bool is_found = (records->previous_ticks && next_usual_record(records, record)) ||
                    next_record(records, record);
    record->cpu = records->cpu;
    return is_found;
}
