#include "decode/dump/sessions.h"

#include "decode/dump/memory.h"
#include "decode/dump/reading.h"
#include "decode/event.h"
#include "decode/support/text.h"

enum {
    SESSION_LIMIT = 256,
    BUFFER_LIMIT = 32768,
    RECORD_LIMIT = 65536, /* of secondary data */
    RECORD_HEADER_BYTES = 0x20,
    BLOB_HEADER_BYTES = 0x20,
    SESSION_HEADER_BYTES = 0x30,
    SESSION_MAGIC = 0x01ebafe1,
    LOGGER_SLOTS = 64,
    BUFFER_LINKS_OFFSET = 0x38,
    BUFFER_STATE_COMPRESSED = 5,
    MODE_SINGLE_STREAM = 0x10000000,
    CLOCK_SYSTEM_TIME = 2,
    CLOCK_CPU_CYCLES = 3,
};

/* The events of all the buffers are in memory at once. */
#define USED_LIMIT_BYTES (32 * MIB)

/* 2b88b710-1c93-4f7c-b06c-655ecc50decc */
static const uint8_t etw_blob_guid[GUID_BYTES] = {0x10, 0xb7, 0x88, 0x2b, 0x93, 0x1c, 0x7c, 0x4f,
                                                  0xb0, 0x6c, 0x65, 0x5e, 0xcc, 0x50, 0xde, 0xcc};

/* `reference` is a FILETIME and then the session's clock at that time. */
static struct dump_session make_session(const struct kernel *kernel, const char *name,
                                        uint32_t mode, uint64_t clock, const uint8_t *reference)
{
    struct dump_session session = {
        .ticks_per_s = clock == CLOCK_SYSTEM_TIME  ? 10000000
                       : clock == CLOCK_CPU_CYCLES ? kernel->mhz * 1000000
                                                   : kernel->counter_hz,
        .reference_unix_ns = dump_filetime_to_unix_ns(load_u64(reference)),
        .reference_ticks = load_u64(reference + 8),
        .single_stream = mode & MODE_SINGLE_STREAM,
    };
    if (session.ticks_per_s > ETW_TICKS_PER_S_LIMIT)
        session.ticks_per_s = 0;
    text_copy(session.name, sizeof session.name, name);
    return session;
}

/* False unless one of the session's buffers starts there. */
static bool read_buffer_header(struct dump *dump, const struct dump_session *session,
                               struct object place, uint8_t header[ETL_BUFFER_HEADER_BYTES])
{
    return kernel_object_read(dump, place, header, ETL_BUFFER_HEADER_BYTES) &&
           load_u32(header) == session->buffer_bytes && load_u16(header + 0x2a) == session->id &&
           session->buffer_bytes >= ETL_BUFFER_HEADER_BYTES;
}

/* Adds it to the newest session. False when there is no more room. */
static bool add_buffer(struct dump *dump, struct dump_sessions *sessions, struct object place,
                       const uint8_t *header, uint32_t used_bytes)
{
    struct dump_session *session = &sessions->items[sessions->count - 1];
    sessions->used_bytes += used_bytes;
    if (++sessions->buffer_count > BUFFER_LIMIT || sessions->used_bytes > USED_LIMIT_BYTES) {
        text_append(dump->limitation, sizeof dump->limitation,
                    "%sOnly the first %zu MiB, or %d, of the dump's ETW buffers were read.",
                    dump->limitation[0] ? " " : "", USED_LIMIT_BYTES / MIB, BUFFER_LIMIT);
        return false;
    }
    uint16_t cpu = load_u16(header + 0x28);
    if (cpu >= (dump->cpu_count ? dump->cpu_count : CPU_LIMIT))
        dump_damaged(dump, "An ETW buffer belongs to no processor, and is left out.");
    else if (load_u32(header + 0x2c) != BUFFER_STATE_COMPRESSED)
        *ARRAY_PUSH(&session->buffers) =
            (struct dump_buffer){place, MAX(used_bytes, ETL_BUFFER_HEADER_BYTES), cpu, 0};
    return true;
}

static bool starts_session(const struct dump *dump, uint64_t offset)
{
    uint8_t magic[4];
    return dump_read_file(dump, offset, magic, sizeof magic) && load_u32(magic) == SESSION_MAGIC;
}

/* Reads the session at *offset, and moves that past it. False when no other can follow. */
static bool read_triage_session(struct kernel *kernel, struct dump_sessions *sessions,
                                uint64_t *offset, uint64_t end)
{
    struct dump *dump = kernel->dump;
    uint8_t head[SESSION_HEADER_BYTES], header[ETL_BUFFER_HEADER_BYTES];
    char name[PATH_BYTES];
    if (!starts_session(dump, *offset) || !dump_read_file(dump, *offset, head, sizeof head))
        return false;
    uint64_t name_bytes = load_u32(head + 0x14);
    dump_read_file_text(dump, *offset + sizeof head, name_bytes, name);
    struct dump_session *session = ARRAY_PUSH(sessions);
    *session = make_session(kernel, name, load_u32(head + 8), load_u32(head + 0xc), head + 0x20);
    session->id = load_u32(head + 4);
    session->buffer_bytes = load_u32(head + 0x10);

    /* Up to build 22000 at least, the name is followed by as many bytes of junk. */
    struct object place = {*offset + sizeof head + name_bytes, true};
    if (place.at != end && !starts_session(dump, place.at) &&
        !read_buffer_header(dump, session, place, header))
        place.at += name_bytes;
    while (place.at < end && read_buffer_header(dump, session, place, header)) {
        uint32_t current = load_u32(header + 8);
        uint32_t used = current > session->buffer_bytes ? load_u32(header + 4) : current;
        if (used < sizeof header || used > MIN(session->buffer_bytes, end - place.at))
            break;
        if (!add_buffer(dump, sessions, place, header, used)) {
            *offset = end;
            return false;
        }
        place.at += used;
    }
    *offset = place.at;
    return true;
}

static void read_etw_blob(struct kernel *kernel, struct dump_sessions *sessions, uint64_t offset,
                          uint64_t end)
{
    struct dump *dump = kernel->dump;
    uint8_t head[BLOB_HEADER_BYTES];
    if (end - offset < sizeof head || !dump_read_file(dump, offset, head, sizeof head))
        return;
    kernel->mhz = load_u32(head + 8);
    kernel->counter_hz = load_u64(head + 0x18);
    offset += sizeof head;
    for (bool more = true; more && offset < end && sessions->count < SESSION_LIMIT;)
        more = read_triage_session(kernel, sessions, &offset, end);
    if (offset != end && end <= dump->file.size)
        dump_damaged(dump, "Its ETW buffers stop making sense before their end.");
}

static void read_secondary_data(struct kernel *kernel, struct dump_sessions *sessions)
{
    struct dump *dump = kernel->dump;
    uint64_t offset = dump->kernel.secondary_offset;
    uint8_t head[RECORD_HEADER_BYTES];
    bool has_read_etw = false;
    if (!dump_read_file(dump, offset, head, 16) || memcmp(head, "DumpBlob", 8) != 0)
        return;
    offset += load_u32(head + 8);
    for (size_t i = 0; i < RECORD_LIMIT && dump_read_file(dump, offset, head, sizeof head) &&
                       load_u32(head) == sizeof head;
         i++) {
        uint64_t data = offset + sizeof head + load_u32(head + 0x18), size = load_u32(head + 0x14);
        dump_expect(dump, data, size);
        if (!has_read_etw && size > 0 && memcmp(head + 4, etw_blob_guid, GUID_BYTES) == 0) {
            read_etw_blob(kernel, sessions, data, data + size);
            has_read_etw = true;
        }
        offset = data + size + load_u32(head + 0x1c);
    }
}

/* A node of the list either points at its buffer or lies inside it, depending on the build. */
static bool find_buffer(struct dump *dump, const struct dump_session *session, uint64_t node,
                        struct object *place, uint8_t header[ETL_BUFFER_HEADER_BYTES])
{
    *place = (struct object){0};
    dump_read_number(dump, node + 0x10, 8, &place->at);
    if (read_buffer_header(dump, session, *place, header))
        return true;
    place->at = node - BUFFER_LINKS_OFFSET;
    return read_buffer_header(dump, session, *place, header);
}

static bool has_buffer(const struct dump_session *session, struct object place)
{
    ARRAY_EACH (buffer, &session->buffers)
        if (buffer->place.at == place.at)
            return true;
    return false;
}

static void read_logger(struct kernel *kernel, struct dump_sessions *sessions, struct object logger,
                        const char *name)
{
    struct dump *dump = kernel->dump;
    struct list_walk walk = {.head = kernel_member(kernel, logger, LOGGER_BUFFERS).at};
    uint8_t head[16], reference[16], header[ETL_BUFFER_HEADER_BYTES];
    uint64_t clock;
    kernel_object_read(dump, logger, head, sizeof head);
    kernel_object_read(dump, kernel_member(kernel, logger, LOGGER_REFERENCE), reference,
                       sizeof reference);
    kernel_read(kernel, logger, LOGGER_CLOCK, 4, &clock);
    struct dump_session *session = ARRAY_PUSH(sessions);
    *session = make_session(kernel, name, load_u32(head + 0xc), clock, reference);
    session->id = load_u32(head);
    session->buffer_bytes = load_u32(head + 4);

    while (walk.steps <= BUFFER_LIMIT && dump_list_next(dump, &walk)) {
        struct object place;
        if (!find_buffer(dump, session, walk.node, &place, header) || has_buffer(session, place))
            continue;
        uint32_t used = load_u32(header + 4) ? load_u32(header + 4) : load_u32(header + 8);
        if (!add_buffer(dump, sessions, place, header, MIN(used, session->buffer_bytes)))
            break;
    }
    if (walk.loops)
        dump_damaged(dump, "Its list of ETW buffers runs in a loop.");
}

static void find_kernel_logger(struct kernel *kernel, struct dump_sessions *sessions)
{
    uint64_t slots;
    if (!kernel->logger_data ||
        !dump_read_number(kernel->dump, kernel->logger_data + 0x10, 8, &slots))
        return;
    for (uint64_t slot = 0; slot < LOGGER_SLOTS; slot++) {
        struct object logger = {0};
        char name[PATH_BYTES];
        dump_read_number(kernel->dump, slots + 8 * slot, 8, &logger.at);
        dump_read_string(kernel->dump, kernel_member(kernel, logger, LOGGER_NAME).at, name);
        if (strcmp(name, "Circular Kernel Context Logger") == 0) {
            read_logger(kernel, sessions, logger, name);
            return;
        }
    }
}

void sessions_find(struct kernel *kernel, struct dump_sessions *sessions)
{
    *sessions = (struct dump_sessions){0};
    if (kernel->dump->format == DUMP_TRIAGE)
        read_secondary_data(kernel, sessions);
    else
        find_kernel_logger(kernel, sessions);
}

struct etl_records sessions_load(struct dump *dump, const struct dump_session *session,
                                 const struct dump_buffer *buffer, struct bytes *room)
{
    size_t wanted = buffer->used_bytes - ETL_BUFFER_HEADER_BYTES;
    uint64_t at = buffer->place.at + ETL_BUFFER_HEADER_BYTES;
    ARRAY_RESERVE(room, wanted + 1);
    size_t size = buffer->place.in_file
                      ? dump->file.read_at(dump->file.context, at, room->items, wanted)
                      : dump_read(dump, at, room->items, wanted);
    /* Without a frequency the records are only counted, so any rate will do. */
    return (struct etl_records){.bytes = reader_of(room->items, size),
                                .cpu = buffer->cpu,
                                .ticks_per_s = session->ticks_per_s ? session->ticks_per_s
                                                                    : ETW_TICKS_PER_S_LIMIT,
                                .incomplete = size < wanted};
}

void sessions_free(struct dump_sessions *sessions)
{
    ARRAY_EACH (session, sessions)
        ARRAY_FREE(&session->buffers);
    ARRAY_FREE(sessions);
}
