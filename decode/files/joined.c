#include "decode/files/joined.h"

#include "decode/batch.h"
#include "decode/etl/buffer.h"
#include "decode/recording/chunk.h"

#include <inttypes.h>

enum {
    STEP_BYTES = 64 * 1024,
    /* Opening the first capture must not wait for all that may follow it. */
    SURVEY_LIMIT_BYTES = 64 * 1024 * 1024,
    STREAM_SURVEY_LIMIT_BYTES = 1024 * 1024,
    LISTED_LIMIT = 8,
};

enum file_kind joined_capture_starting_at(const uint8_t *bytes, size_t size)
{
    struct etl_buffer buffer;
    uint32_t version;
    if (size < FILE_HEADER_BYTES)
        return FILE_KIND_NONE;
    if (bytes[1] == 'W' && recording_header_check(bytes, size, &version) == FILE_RECORDING)
        return FILE_KIND_RECORDING;
    /* A program may hold these names too, but not with a version or a size after them. */
    uint32_t number = load_u32(bytes + 8);
    if (memcmp(bytes, "MDMP\x93\xa7", 6) == 0 ||
        ((memcmp(bytes, "PAGEDU64", 8) == 0 || memcmp(bytes, "PAGEDUMP", 8) == 0) &&
         (number == 0xf || number == 0xc)))
        return FILE_KIND_DUMP;
    if (memcmp(bytes, "PERFILE2", 8) == 0 && (number == 16 || number == 104))
        return FILE_KIND_PERF_DATA;
    if (etl_recognise(bytes, size) && etl_buffer_parse(bytes, &buffer) && !buffer.compressed)
        return FILE_KIND_ETL;
    return FILE_KIND_NONE;
}

/* Reads each byte once and in order, so that it serves a stream too. */
struct joint_search {
    struct file_view file;
    uint64_t offset, limit; /* of the next place to look at, and of the first not to */
    struct bytes window;
    size_t at; /* where `offset` is in the window */
    bool has_ended, has_data;
};

static size_t bytes_ahead(struct joint_search *search)
{
    struct bytes *window = &search->window;
    while (window->count - search->at < JOINT_BYTES && !search->has_ended) {
        ARRAY_REMOVE(window, 0, search->at);
        search->at = 0;
        uint64_t offset = search->offset + window->count;
        size_t size = search->file.read_at(search->file.context, offset,
                                           bytes_put_space(window, STEP_BYTES), STEP_BYTES);
        window->count -= STEP_BYTES - size;
        search->has_ended = size == 0;
    }
    return window->count - search->at;
}

/* Stops one byte into the capture that it finds. */
static enum file_kind search_next(struct joint_search *search)
{
    enum file_kind kind = FILE_KIND_NONE;
    for (size_t size; !kind && search->offset < search->limit && (size = bytes_ahead(search));) {
        const uint8_t *bytes = search->window.items + search->at++;
        kind = joined_capture_starting_at(bytes, size);
        search->has_data |= bytes[0] != 0;
        search->offset++;
    }
    return kind;
}

uint64_t joined_find(struct file_view file, uint64_t from, uint64_t to)
{
    struct joint_search search = {.file = file, .offset = from, .limit = to};
    bool is_found = search_next(&search) != FILE_KIND_NONE;
    ARRAY_FREE(&search.window);
    return is_found ? search.offset - 1 : to;
}

static void list_later_ones(struct joint_search *search, uint64_t skipped_bytes, struct bytes *text)
{
    unsigned count = 0;
    for (; count < LISTED_LIMIT && search_next(search); count++)
        bytes_printf(text, "%s%" PRIu64, count ? ", " : " Others start at byte ",
                     skipped_bytes + search->offset - 1);
    if (count > 0)
        bytes_printf(text, search->offset < search->file.size ? ", and perhaps later." : ".");
}

void joined_describe_rest(struct file_view file, uint64_t skipped_bytes, uint64_t end,
                          struct bytes *text)
{
    bool is_stream = file.size == 0;
    if (!is_stream && end >= file.size)
        return;
    struct joint_search search = {
        .file = file,
        .offset = end,
        .limit = end + (is_stream ? STREAM_SURVEY_LIMIT_BYTES : SURVEY_LIMIT_BYTES)};
    enum file_kind kind = search_next(&search);
    if (kind) {
        bytes_printf(
            text,
            "The input holds more than one capture, and only one was read. To open the next, "
            "%s, add --offset %" PRIu64 ".",
            file_kind_name(kind), skipped_bytes + search.offset - 1);
        if (!is_stream)
            list_later_ones(&search, skipped_bytes, text);
    } else if (bytes_ahead(&search) > 0) {
        bytes_printf(text,
                     "The capture ends at byte %" PRIu64 " of the input, and what follows was left "
                     "out. No other starts in the next %" PRIu64
                     " MiB, and the search stopped there.",
                     skipped_bytes + end, (search.offset - end) / MIB);
    } else if (search.has_data) {
        bytes_printf(text,
                     "The capture ends at byte %" PRIu64 " of the input. What follows, %" PRIu64
                     " byte%s of no known kind, was left out.",
                     skipped_bytes + end, search.offset - end, plural(search.offset - end));
    }
    ARRAY_FREE(&search.window);
}

void joined_note_rest(struct file_view file, uint64_t skipped_bytes, uint64_t end,
                      struct bytes *facts)
{
    struct bytes text = {0};
    joined_describe_rest(file, skipped_bytes, end, &text);
    if (text.count > 0)
        fact_put_note(facts, NOTE_FILE_REST, "%s", (const char *)text.items);
    ARRAY_FREE(&text);
}
