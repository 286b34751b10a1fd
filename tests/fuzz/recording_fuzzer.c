/* Recordings, by a scan and by their index. Checksums are mended first, and the seeds' columns are
 * stored plain, so that mutations reach what lies behind both. */
#include "decode/recording/column.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/outputs.h"
#include "tests/support/crash.h"
#include "tests/support/power_story.h"
#include "tests/support/sampled_gauge_table.h"
#include "tests/support/traced_program.h"

static struct bytes with_good_checksums(const struct bytes *input)
{
    struct bytes file = {0}, chunk = {0};
    struct reader rest = bytes_reader(input);
    recording_header_put(&file, FORMAT_VERSION);
    read_skip(&rest, FILE_HEADER_BYTES);
    for (const uint8_t *header; (header = read_bytes(&rest, CHUNK_HEADER_BYTES));) {
        struct reader payload = read_part(&rest, MIN(load_u32(header + 8), rest.left));
        chunk_begin(&chunk);
        bytes_put(&chunk, payload.next, payload.left);
        append_chunk(&file, chunk_finish(&chunk, load_u32(header + 4)));
    }
    ARRAY_FREE(&chunk);
    return file;
}

void fuzz(const struct bytes *input)
{
    struct bytes file = with_good_checksums(input);
    struct rig rig;
    rig_open(&rig, NULL, 20, 2);
    if (model_open_index(rig.model, view_of(&file))) {
        exercise(&rig);
    } else {
        rig_close(&rig);
        exercise_file(&file, FILE_KIND_RECORDING);
        exercise_outputs(&file);
        struct bytes part = record_capture(&file, (struct span){NS_PER_MS, NS_PER_S});
        ARRAY_FREE(&part);
    }
    ARRAY_FREE(&file);
}

static void append_plain(void *seed, struct chunk chunk)
{
    struct reader payload = chunk_payload(chunk);
    struct compressor compressor = {0};
    struct bytes plain = {0}, column = {0};
    chunk_begin(&plain);
    for (int i = 0; chunk_type(chunk) == CHUNK_EVENTS && i < 3; i++)
        bytes_put_varint(&plain, read_varint(&payload));
    while (payload.left > 0 && column_read(&compressor, &payload, &column))
        column_put(&compressor, &plain, &column, false);
    append_chunk(seed, chunk_finish(&plain, chunk_type(chunk)));
    column_free_compressor(&compressor);
    ARRAY_FREE(&plain);
    ARRAY_FREE(&column);
}

static void plant_both(struct bytes trace)
{
    struct bytes plain = {0};
    recording_header_put(&plain, FORMAT_VERSION);
    read_capture(&trace, (struct chunk_sink){append_plain, &plain});
    plant(plain);
    plant(record_capture(&trace, (struct span){0}));
    ARRAY_FREE(&trace);
}

/* Two threads that were traced together, with source lines. */
static void plant_snapshots(void)
{
    struct bytes seed = {0};
    recording_header_put(&seed, FORMAT_VERSION);
    for (uint32_t thread = 1; thread <= 2; thread++) {
        struct pt_snapshot *snapshot = program_with_lines(1);
        snapshot->header.tid += thread;
        snapshot->header.armed_threads = snapshot->header.running_threads = 2;
        ARRAY_EACH (piece, &snapshot->code)
            piece->size = AT_REPLY_B + 16 - AT_MAIN; /* the rest is zeros */
        blob_send(snapshot, thread, (struct chunk_sink){append_chunk, &seed});
    }
    plant(seed);
}

void plant_seeds(void)
{
    plant_snapshots();
    each_small_scenario(plant_both);
    plant_both(crash_file(deep_idle_crash(), DUMP_TRIAGE + 1));
    plant_both(sampled_gauges_record((struct gauge_variant){0}));
    plant_both(
        sampled_gauges_record((struct gauge_variant){.sleeps = true, .loses_first_cpus = true}));
    plant_both(power_story_record(
        (struct power_story){.sleeps = true, .held_packages = 1, .cycle_ns = 5 * NS_PER_S}));
    plant_both(power_story_record((struct power_story){
        .has_only_battery = true, .is_plugged_in = true, .cycle_ns = 5 * NS_PER_S}));
}
