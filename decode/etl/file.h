/* An .etl file: a chain of buffers, the first of which opens with the session's header. */
#pragma once

#include "decode/etl/buffer.h"
#include "decode/support/bytes.h"
#include "decode/support/fault.h"
#include "decode/support/file_view.h"

enum { ETL_PROBE_BYTES = 512 };

struct etl_header {
    uint64_t ticks, ticks_per_s, start_unix_ns; /* the first and the last name one moment */
    uint32_t buffer_bytes, os_build, cpu_count, buffers_written, events_lost, buffers_lost;
    uint16_t logger_id;
    bool unfinished; /* the session had not stopped when this header was written */
    bool circular, compressed;
    bool single_stream; /* records do not say which CPU logged them */
};

struct etl_file {
    struct file_view
        view; /* its size shrinks to the trace's, once other bytes are found to follow */
    struct etl_header header;
    uint64_t next_offset, buffers_found, damaged_bytes;
    bool cut;
    struct bytes stored, inflated;
};

bool etl_open(struct etl_file *file, struct file_view view, struct fault *fault);
/* Finds the next buffer in file order, stepping over damage. False at the end. */
bool etl_next_buffer(struct etl_file *file, struct etl_buffer *buffer);
/* As many of the buffer's records as can be read. They last until the next call. */
struct etl_records etl_load(struct etl_file *file, const struct etl_buffer *buffer);
/* The same in parts that fit the processor's cache. Give it zeroed records first, and then the
 * same again, walked to their end, while they have `unloaded_bytes`. */
void etl_load_part(struct etl_file *file, const struct etl_buffer *buffer,
                   struct etl_records *records);
void etl_close(struct etl_file *file);
