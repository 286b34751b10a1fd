/* perf.data files, plain and piped. No file that one names is opened. */
#include "tests/fuzz/harness.h"

#include "decode/perf/data.h"
#include "decode/pt/packets.h"
#include "tests/support/check.h"

void fuzz(const struct bytes *input)
{
    struct perf_data data;
    struct packet_census census;
    perf_data_open(&data, view_of(input));
    for (size_t i = 0; i < data.buffers.count; i++) {
        struct snapshot *snapshot = perf_data_snapshot(&data, &data.buffers.items[i], 1);
        packets_count(&snapshot->trace, &census);
        snapshot_release(snapshot);
    }
    perf_data_close(&data);
}

static void put_record(struct bytes *out, uint32_t type, size_t size, const char *hex)
{
    size_t end = out->count + size;
    put_integer(out, type, 6);
    put_integer(out, size, 2);
    put_hex(out, hex);
    while (out->count < end)
        put_u8(out, 0);
}

static void put_records(struct bytes *out)
{
    put_record(out, 70, 144, "0100000000000000 0600000000000000 1f00000000000000 aaaaaa6a00000000");
    put_record(out, 3, 24, "07000000 07000000 6563686f");
    put_record(out, 10, 80, "07000000 07000000 0000400000000000 0010000000000000");
    put_record(out, 80, 48, "0900000000000000 18000000 47656e75696e65496e74656c 2c362c39342c33");
    for (int i = 0; i < 2; i++) {
        put_record(out, 71, 48, i ? "1800000000000000 1800000000000000" : "1800000000000000");
        put_hex(out, "0282028202820282 0282028202820282 0223 0c 0000000000");
    }
}

void plant_seeds(void)
{
    enum { HEADER_BYTES = 104, RECORDS_BYTES = 440 };
    static const uint64_t header[] = {HEADER_BYTES,
                                      16,
                                      HEADER_BYTES,
                                      16,
                                      HEADER_BYTES,
                                      RECORDS_BYTES,
                                      0,
                                      0,
                                      1 << 2 | 1 << 9,
                                      0,
                                      0,
                                      0};
    struct bytes piped = {0}, plain = {0};
    put_bytes(&piped, "PERFILE2", 8);
    put_integer(&piped, 16, 8);
    put_records(&piped);
    plant(piped);
    put_bytes(&plain, "PERFILE2", 8);
    for (size_t i = 0; i < COUNT_OF(header); i++)
        put_integer(&plain, header[i], 8);
    put_records(&plain);
    put_hex(&plain, "6800000000000000 9000000000000000 6800000000000000 2000000000000000");
    plant(plain);
}
