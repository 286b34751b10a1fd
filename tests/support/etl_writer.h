/* Writes synthetic .etl files. It shares no code with the reader. */
#pragma once

#include "decode/support/bytes.h"

#define PROCESSOR_POWER_GUID "0f67e49f-fe51-4e9f-b490-6f2948cc6027"
#define KERNEL_TIMER_GUID "f2d06f08-592d-508c-c3aa-76f396fe18bd"

struct record_header {
    int64_t time_ns;
    unsigned cpu;
    uint32_t pid, tid;
    const char *provider; /* a GUID as text; NULL for a kernel record, whose id is its hook */
    uint16_t id;
    uint8_t version, level, opcode;
    uint8_t pointer_bytes; /* zero for the file's own */
    bool is_classic;       /* a provider's record with the older header, whose id is its opcode */
    uint64_t keywords;
    const struct bytes *metadata; /* a TraceLogging event's; or NULL */
};

struct written_record {
    int64_t time_ns;
    size_t offset, size; /* in the pool; a size of zero stands for a loss */
    unsigned cpu;
};

struct etl_writer {
    /* etl_writer_init gives these their usual values. */
    unsigned cpu_count, os_build, pointer_bytes, buffer_bytes, events_lost;
    uint64_t ticks_per_s;
    bool unfinished; /* as while the session still runs */
    bool wrapped;    /* a circular file, with its newer half first */

    ARRAY(struct written_record) records;
    struct bytes pool;
};

void etl_writer_init(struct etl_writer *writer, unsigned cpu_count);
/* The raw stamp of a moment, as payloads hold it. */
uint64_t etl_ticks(const struct etl_writer *writer, int64_t time_ns);
/* Records may come in any order; those of one instant keep theirs. */
void etl_put(struct etl_writer *writer, struct record_header header, const struct bytes *payload);
/* Starts a new buffer on the CPU, flagged as following lost events. */
void etl_put_loss(struct etl_writer *writer, unsigned cpu, int64_t time_ns);
/* Returns the file, and frees the writer. */
struct bytes etl_finish(struct etl_writer *writer);

void put_guid(struct bytes *out, const char *guid);
/* ASCII or UTF-8 as UTF-16, with its NUL. */
void put_utf16(struct bytes *out, const char *text);
void put_zeros(struct bytes *out, size_t count);
