/* Recordings: what goes in comes out, and damage costs only what it touched. */
#include "decode/files/file_kind.h"
#include "decode/recording/index.h"
#include "sources/files/etl.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/random_capture.h"
#include "tests/support/scenario.h"
#include "views/text/format.h"

#include <string.h>

#define WHOLE ((struct span){0})
#define SIX_SECONDS                                                                                \
    "cpus 2\nlength 6s\nstate C1 1 1us 1us 9\ncpu all at 1ms every 100ms until 6s sleep 50ms 0\n"

static void assert_same_report(const struct bytes *original, struct span window,
                               const struct bytes *recording)
{
    char *expected = without_source(report_capture(original, window, REPORT_CSV));
    char *found = without_source(report_capture(recording, WHOLE, REPORT_CSV));
    assert_string_equal(found, expected);
    free(expected);
    free(found);
}

TEST(a_recording_reports_what_it_recorded)
{
    for (uint64_t round = 0; round < 12; round++) {
        uint64_t seed = round;
        struct random_capture capture = random_capture(&seed, 130 * NS_PER_S);
        struct span window = round % 3 ? random_window(&seed, &capture) : WHOLE;
        struct bytes recording = record_capture(&capture.file, window);
        assert_same_report(&capture.file, window, &recording);
        ARRAY_FREE(&recording);
        random_capture_free(&capture);
    }
}

TEST(every_kind_of_idle_event_and_fact_survives)
{
    struct bytes trace = synthesize_named("laptop"), recording = record_capture(&trace, WHOLE);
    struct bytes copy = record_capture(&recording, WHOLE);
    assert_same_report(&trace, WHOLE, &recording);
    assert_same_report(&trace, WHOLE, &copy);
    ARRAY_FREE(&trace);
    ARRAY_FREE(&recording);
    ARRAY_FREE(&copy);
}

static void compare_with_origin(void *count, struct chunk chunk)
{
    struct segment_codec codec = {0};
    struct segment copied = {0}, decoded = {0};
    if (!chunk.origin)
        return;
    assert_true(segment_decode(&codec, chunk, &copied));
    assert_true(segment_decode(&codec, chunk_at(chunk.bytes), &decoded));
    assert_memory_equal(&copied.span, &decoded.span, sizeof decoded.span);
    assert_int_equal(copied.lanes.count, decoded.lanes.count);
    for (size_t i = 0; i < decoded.lanes.count; i++) {
        const struct segment_lane *a = &copied.lanes.items[i], *b = &decoded.lanes.items[i];
        assert_true(a->cpu == b->cpu && a->opening.since_ns == b->opening.since_ns &&
                    a->opening.activity == b->opening.activity &&
                    a->opening.seen == b->opening.seen && a->opening.target == b->opening.target);
        assert_int_equal(a->events.count, b->events.count);
        for (size_t at = 0; at < b->events.count; at++, ++*(size_t *)count) {
            const struct event *one = &a->events.items[at], *other = &b->events.items[at];
            assert_memory_equal(one, other, offsetof(struct event, about) + sizeof one->about);
            assert_memory_equal(one->words, other->words, sizeof one->words);
        }
    }
    segment_free(&copied);
    segment_free(&decoded);
    segment_codec_free(&codec);
}

TEST(a_chunk_s_origin_gives_what_its_bytes_do)
{
    static const char *const scenarios[] = {"laptop", "noisy", "hybrid"};
    for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
        size_t count = 0;
        struct bytes trace = synthesize_named(scenarios[i]);
        struct reading reading = {.file = view_of(&trace),
                                  .sink = {compare_with_origin, &count},
                                  .symbols = symbols_open()};
        file_read_etl(&reading);
        symbols_close(reading.symbols);
        assert_true(count > 1000);
        ARRAY_FREE(&trace);
    }
}

TEST(the_index_gives_the_same_answers_as_a_scan)
{
    uint64_t seed = 5;
    struct random_capture capture = random_capture(&seed, 300 * NS_PER_S);
    struct bytes recording = record_capture(&capture.file, WHOLE);
    struct model *model = model_create(&(struct model_settings){.history_bytes = MIB});
    assert_true(model_open_index(model, view_of(&recording)));
    for (int i = 0; i < 20; i++) {
        struct span window = random_window(&seed, &capture);
        assert_naive_figures(&capture, window,
                             report_figures(model, model_figures(model, window), REPORT_CSV));
    }
    recording.count--;
    assert_false(model_open_index(model, view_of(&recording)));
    model_destroy(model);
    ARRAY_FREE(&recording);
    random_capture_free(&capture);
}

static struct bytes record_six_seconds(void)
{
    struct bytes trace = synthesize(SIX_SECONDS), recording = record_capture(&trace, WHOLE);
    ARRAY_FREE(&trace);
    return recording;
}

/* The seconds of events that end at or before `offset`, by the documented layout alone. */
static int64_t seconds_before(const struct bytes *file, size_t offset)
{
    int64_t seconds = 0;
    for (size_t at = 16; at < offset;) {
        uint32_t type = load_u32(file->items + at + 4);
        at += 20 + load_u32(file->items + at + 8);
        seconds += type == 1 && at <= offset;
    }
    return seconds;
}

TEST(cut_at_any_byte_it_gives_every_whole_chunk)
{
    struct bytes recording = record_six_seconds();
    assert_int_equal(seconds_before(&recording, recording.count), 6);
    for (size_t size = 8; size < recording.count; size++) {
        struct bytes cut = {array_duplicate(recording.items, size), size, size};
        const char *csv = report_capture(&cut, WHOLE, REPORT_CSV);
        int64_t seconds = seconds_before(&recording, size);
        assert_figure(csv, "source,,truncated", "true");
        assert_int_equal(figure(csv, "source,,duration_ns"), seconds * NS_PER_S);
        if (seconds > 0)
            assert_int_equal(figure(csv, "idle,1,periods"), seconds * 10);
        ARRAY_FREE(&cut);
    }
    ARRAY_FREE(&recording);
}

TEST(a_flipped_byte_costs_one_chunk_which_shows_as_a_gap)
{
    struct bytes recording = record_six_seconds();
    int gaps = 0;
    for (size_t at = 0; at < recording.count; at++) {
        recording.items[at] ^= 0x40;
        const char *csv = report_capture(&recording, WHOLE, REPORT_CSV);
        int64_t unknown_s = figure(csv, "idle,1,unknown_ns") / NS_PER_S;
        assert_contains(csv, "The recording is damaged");
        assert_in_range(unknown_s, 0, 1);
        assert_int_equal(figure(csv, "idle,1,periods"), 60 - 10 * unknown_s);
        assert_figure(csv, "idle,1,states.0.name", "C1");
        gaps += unknown_s > 0;
        recording.items[at] ^= 0x40;
    }
    assert_true(gaps > 6 * CHUNK_HEADER_BYTES);
    ARRAY_FREE(&recording);
}

static void put_chunk(struct bytes *file, uint32_t type, const char *hex)
{
    struct bytes chunk = {0};
    chunk_begin(&chunk);
    put_hex(&chunk, hex);
    append_chunk(file, chunk_finish(&chunk, type));
    ARRAY_FREE(&chunk);
}

TEST(what_a_later_version_adds_is_skipped)
{
    struct bytes file = {0};
    recording_header_put(&file, 1);
    put_chunk(&file, 999, "0123456789");
    /* A fact of kind 127, and then the basis with two fields more than it has today. */
    put_chunk(&file, CHUNK_FACTS, "0e 0e 7f0000 0105 00  410000 03010707 00");
    /* 200 ns on CPU 0: an entry at 10 with a field too many, kind 63 twice, and an exit at 50. */
    put_chunk(&file, CHUNK_EVENTS,
              "00 c801 01  0606 000000ff0004  0404 023fbf03  0404 0a0a0a14  0101 00  0303 000000"
              "0c0c 0701000000000009 020102 00");
    put_chunk(&file, CHUNK_END, "0000000000000000");
    const char *csv = report_capture(&file, WHOLE, REPORT_CSV);
    assert_figure(csv, "idle,0,states.1.period_ns", "40");
    assert_lacks(csv, "\nwarnings,");
    ARRAY_FREE(&file);
}

TEST(a_newer_format_is_refused_by_name)
{
    struct bytes file = {0};
    struct fault fault;
    recording_header_put(&file, FORMAT_VERSION + 1);
    assert_int_equal(file_kind_identify(file.items, file.count, &fault), FILE_KIND_NONE);
    assert_contains(fault.text, "format version 2");
    ARRAY_FREE(&file);
}

/* A chunk whose checksum is right and whose contents are not, as a faulty writer would leave. */
TEST(nonsense_behind_a_good_checksum_is_survived)
{
    struct bytes recording = record_six_seconds(), forged = {0};
    uint64_t seed = 9;
    int noticed = 0;
    for (int round = 0; round < 1500; round++) {
        struct bytes file = {array_duplicate(recording.items, recording.count), recording.count, 0};
        size_t at = FILE_HEADER_BYTES;
        for (uint64_t skips = random_below(&seed, 15); skips > 0; skips--)
            at += chunk_at(file.items + at).size;
        struct reader payload = chunk_payload(chunk_at(file.items + at));
        chunk_begin(&forged);
        bytes_put(&forged, payload.next, payload.left);
        forged.items[CHUNK_HEADER_BYTES + random_below(&seed, payload.left)] =
            (uint8_t)random_below(&seed, 256);
        struct chunk chunk = chunk_finish(&forged, chunk_type(chunk_at(file.items + at)));
        memcpy(file.items + at, chunk.bytes, chunk.size);
        struct rig rig;
        rig_open(&rig, &file, 80, 24);
        noticed += strstr(rig_keys(&rig, "2 n"), "made no sense") != NULL;
        rig_close(&rig);
        free(file.items);
    }
    assert_true(noticed > 100);
    ARRAY_FREE(&recording);
    ARRAY_FREE(&forged);
}

/* Keys may be added, so each row of the old report must be among today's. */
static void assert_has_rows(const char *csv, char *rows)
{
    for (char *row = strchr(rows, '\n'), *end; (end = strchr(row + 1, '\n')); row = end) {
        char kept = end[1];
        end[1] = '\0';
        assert_contains(csv, row);
        end[1] = kept;
    }
}

/* The index places no blobs: the pass that verifies the file brings them. */
static void take_blob(void *model, struct chunk chunk)
{
    if (chunk_type(chunk) == CHUNK_BLOB)
        model_take(model, chunk);
}

/* These files are never made again: they stand for those that users keep. */
TEST(every_released_version_opens_whole)
{
    for (unsigned version = 1; version <= FORMAT_VERSION; version++) {
        struct bytes file = read_test_file(format_word("recordings/version-%u.wtr", version).text);
        struct bytes rows = read_test_file(format_word("recordings/version-%u.csv", version).text);
        assert_has_rows(report_capture(&file, WHOLE, REPORT_CSV), (char *)rows.items);

        struct model *model = model_create(&(struct model_settings){.history_bytes = 64 * MIB});
        assert_true(model_open_index(model, view_of(&file)));
        read_capture(&file, (struct chunk_sink){take_blob, model});
        assert_has_rows(report_figures(model, model_figures(model, model->span), REPORT_CSV),
                        (char *)rows.items);
        model_destroy(model);
        ARRAY_FREE(&file);
        ARRAY_FREE(&rows);
    }
}

RUN_TESTS(T(a_recording_reports_what_it_recorded), T(every_kind_of_idle_event_and_fact_survives),
          T(a_chunk_s_origin_gives_what_its_bytes_do),
          T(the_index_gives_the_same_answers_as_a_scan),
          T(cut_at_any_byte_it_gives_every_whole_chunk),
          T(a_flipped_byte_costs_one_chunk_which_shows_as_a_gap),
          T(what_a_later_version_adds_is_skipped), T(a_newer_format_is_refused_by_name),
          T(every_released_version_opens_whole), T(nonsense_behind_a_good_checksum_is_survived))
