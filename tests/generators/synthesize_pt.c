/* Writes into the current folder a synthetic program and its Intel PT trace, in every form:
 *
 *   addresses.txt   what ran
 *   trace.pt        the raw trace
 *   program.exe     the code, as a file that needs relocating
 *   program.bin     the same as loaded, from its base on
 *   program.dmp     a minidump that holds the code, with reply_b patched as a loader might
 *   trace.etl       thread 43 of process 42 at 100 ms, and a wrapped ring of thread 44 at 200 ms
 */
#include "tests/support/dump_builder.h"
#include "tests/support/scenario.h"
#include "tests/support/traced_program.h"

#include <inttypes.h>
#include <stdio.h>

enum { SHORT_TURNS = 20, LONG_TURNS = 400, RING_BYTES = 4096, HEAD = 1234 };

static void write_file(const char *name, struct bytes bytes)
{
    FILE *file = fopen(name, "wb");
    if (!file || fwrite(bytes.items, 1, bytes.count, file) != bytes.count || fclose(file) != 0) {
        perror(name);
        exit(1);
    }
    ARRAY_FREE(&bytes);
}

/* The ring's oldest byte goes at `head`. */
static void put_event(struct bytes *text, int at_ms, unsigned tid, const uint8_t *trace,
                      size_t size, size_t head)
{
    bytes_printf(text,
                 "cpu 0 at %dms kernel 0x1f20 2 ago:1ms u32:42,%u u64:0x2000321 u32:%zu,%zu hex:",
                 at_ms + 1, tid, size, head ? head : size);
    for (size_t i = 0; i < size; i++)
        bytes_printf(text, "%02x", trace[(i + size - head) % size]);
    bytes_printf(text, "\n");
}

static void write_etl(const struct bytes *trace)
{
    struct pt_snapshot *longer = program_traced(LONG_TURNS);
    struct bytes text = {0};
    bytes_printf(
        &text,
        "cpus 2\nlength 1s\nprocess 42 program.exe\nthread 43 42 worker\nimage 42 0x%" PRIx64
        " %d C:\\bin\\program.exe\n"
        "cpu all every 10ms until 1s sleep 5ms 0\n",
        PROGRAM_BASE, PROGRAM_BYTES);
    put_event(&text, 100, 43, trace->items, trace->count, 0);
    put_event(&text, 200, 44, longer->trace.items + longer->trace.count - RING_BYTES, RING_BYTES,
              HEAD);
    write_file("trace.etl", synthesize((const char *)text.items));
    ARRAY_FREE(&text);
    pt_snapshot_release(longer);
}

static void write_code(const struct pt_snapshot *snapshot)
{
    struct dump_builder builder = {0};
    struct bytes loaded = program_as_pe();
    ARRAY_EACH (piece, &snapshot->code)
        memcpy(loaded.items + (piece->address - PROGRAM_BASE), piece->bytes, (size_t)piece->size);
    dump_put_module(&builder, "C:\\bin\\program.exe", PROGRAM_BASE, PROGRAM_BYTES);
    dump_put(&builder, PROGRAM_BASE, loaded.items, loaded.count);
    dump_put_number(&builder, PROGRAM_BASE + AT_REPLY_B, 0xf8, 1); /* clc */
    write_file("program.dmp", dump_build(&builder, DUMP_PROCESS));
    dump_builder_free(&builder);
    memset(loaded.items, 0, AT_MAIN);
    write_file("program.bin", loaded);
    write_file("program.exe", program_as_pe());
}

int main(void)
{
    struct pt_snapshot *snapshot = program_traced(SHORT_TURNS);
    struct addresses run = program_run(SHORT_TURNS, 1);
    struct bytes text = {0};
    for (size_t i = 0; i + 1 < run.count; i++)
        bytes_printf(&text, "%016" PRIx64 "\n", run.items[i]);
    write_file("addresses.txt", text);
    write_etl(&snapshot->trace);
    write_code(snapshot);
    write_file("trace.pt", snapshot->trace);
    snapshot->trace = (struct bytes){0};
    pt_snapshot_release(snapshot);
    ARRAY_FREE(&run);
    return 0;
}
