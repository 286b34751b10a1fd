/* ETW payloads without a file around them, so that every mutation lands in one.
 *
 * The input is a run of records: u8 provider, u16 id, u8 version, u8 CPU, u8 thread, a varint of
 * ticks since the last, and two parts, the payload and its TraceLogging metadata. */
#include "decode/etl/file.h"
#include "decode/etw/decoder.h"
#include "decode/pipeline/pipeline.h"
#include "tests/fuzz/harness.h"

void fuzz(const struct bytes *input)
{
    struct etw_decoder *decoder = array_allocate(1, sizeof *decoder);
    struct pipeline *pipeline = array_allocate(1, sizeof *pipeline);
    struct reader records = bytes_reader(input);
    struct etw_record record = {.pointer_bytes = input->count % 2 ? 4 : 8};
    struct batch batch = {0};
    struct rig rig;
    rig_open(&rig, NULL, 20, 2);
    decoder->clock.ticks_per_s = 10000000;
    pipeline_init(pipeline, (struct chunk_sink){model_take, rig.model});
    pipeline_set_basis(pipeline, input->count % 3 ? BASIS_TRANSITIONS : BASIS_CONTEXT_SWITCHES,
                       "fuzz");
    pipeline->finds_wakers = true;
    while (records.left > 0 && !records.overrun) {
        record.provider = read_u8(&records) % (ETW_HEAP_SNAPSHOT + 1);
        record.id = read_u16(&records);
        record.version = read_u8(&records);
        record.cpu = read_u8(&records) % 8;
        record.pid = record.tid = read_u8(&records);
        record.ticks += read_varint(&records) % UINT32_MAX;
        record.payload = read_part(&records, read_varint(&records));
        record.metadata = read_part(&records, read_varint(&records));
        pipeline_declare_cpu(pipeline, record.cpu);
        etw_decode(decoder, &record, &batch);
        pipeline_add(pipeline, &batch);
    }
    pipeline_finish(pipeline, etw_clock_ns(&decoder->clock, record.ticks) + 1);
    exercise(&rig);
    pipeline_free(pipeline);
    batch_free(&batch);
    free(pipeline);
    free(decoder);
}

static void put_record(struct bytes *seed, const struct etw_record *record)
{
    bytes_put_u8(seed, record->provider);
    bytes_put_integer(seed, record->id, 2);
    bytes_put_u8(seed, record->version);
    bytes_put_u8(seed, (uint8_t)record->cpu);
    bytes_put_u8(seed, (uint8_t)record->tid);
    bytes_put_varint(seed, 100);
    bytes_put_varint(seed, record->payload.left);
    bytes_put(seed, record->payload.next, record->payload.left);
    bytes_put_varint(seed, record->metadata.left);
    bytes_put(seed, record->metadata.next, record->metadata.left);
}

static void plant_records(struct bytes trace)
{
    struct etl_file file;
    struct etl_buffer buffer;
    struct etw_record record;
    struct bytes seed = {0};
    etl_open(&file, view_of(&trace), &(struct fault){0});
    while (etl_next_buffer(&file, &buffer))
        for (struct etl_records records = etl_load(&file, &buffer);
             etl_records_next(&records, &record);)
            if (record.cpu < 4 && seed.count < 8 * KIB)
                put_record(&seed, &record);
    etl_close(&file);
    ARRAY_FREE(&trace);
    plant(seed);
}

void plant_seeds(void)
{
    each_small_scenario(plant_records);
}
