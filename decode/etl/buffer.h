/* One ETW buffer: its header, and the records in it. */
#pragma once

#include "decode/etw/record.h"

enum {
    ETL_BUFFER_HEADER_BYTES = 72,
    ETL_BUFFER_LIMIT_BYTES = 64 * 1024 * 1024,
    ETL_RECORD_LIMIT_BYTES = 64 * 1024,
};

struct etl_buffer {
    uint64_t offset, sequence;
    uint32_t stored_bytes; /* in the file; both sizes count the header */
    uint32_t filled_bytes; /* after inflation */
    uint16_t cpu, logger_id;
    bool compressed, follows_loss;
};

/* An .etl file has no magic number: it is known by the shape of its first buffer and record. */
bool etl_recognise(const uint8_t *start, size_t size);
/* False when the bytes cannot be a buffer's header. Leaves `offset` to the caller. */
bool etl_buffer_parse(const uint8_t header[ETL_BUFFER_HEADER_BYTES], struct etl_buffer *buffer);

/* Walks a buffer's inflated contents, without its header. Set the first four members. */
struct etl_records {
    struct reader bytes;
    uint16_t cpu;
    uint64_t ticks_per_s;
    bool incomplete; /* the bytes end before the buffer does */
    /* Bytes that follow these. Until there are none, the walk stops where it needs them. */
    size_t unloaded_bytes;
    /* Optional. Kernel records of other hooks may be stepped over, which is much faster. */
    const struct hook_set *wanted;

    /* These cover the records that were stepped over too. Ticks are zero until one has a time. */
    uint64_t count, previous_ticks, earliest_ticks, latest_ticks;
    bool damaged; /* a record was unreadable or out of time, and was left out */
};

/* A record without a time of its own has zero ticks. */
bool etl_records_next(struct etl_records *records, struct etw_record *record);
