/* Makes a large snapshot, and decodes it with nothing but libipt.
 *
 *   pt_cost enlarge IN.wtr OUT.wtr MB   repeats the recording's trace up to that size
 *   pt_cost instructions|blocks IN.wtr  prints how many ran, and the CPU seconds of the loop
 */
#include "sources/pt/system.h"
#include "tests/support/capture.h"

#include <intel-pt.h>
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

static struct model *load(const char *path)
{
    struct model *model = model_create(&(struct model_settings){0});
    struct bytes file = {0};
    FILE *in = fopen(path, "rb");
    for (size_t got = in != NULL; got > 0; file.count -= MIB - got)
        got = fread(bytes_put_space(&file, MIB), 1, MIB, in);
    if (in)
        fclose(in);
    read_capture(&file, (struct chunk_sink){model_take, model});
    ARRAY_FREE(&file);
    if (model->pt.snapshots.count != 1)
        exit(1);
    return model;
}

static void write_chunk(void *file, struct chunk chunk)
{
    fwrite(chunk.bytes, 1, chunk.size, file);
}

/* Its chunks are left uncompressed, since a trace that repeats would shrink to nothing. */
static int enlarge(struct pt_snapshot *snapshot, const char *path, size_t size)
{
    struct bytes *trace = &snapshot->trace, header = {0}, end = {0};
    bytes_put(trace, "\x02\xf3", 2); /* an overflow: the program's end did not call its start */
    size_t once = trace->count;
    FILE *out = fopen(path, "wb");
    if (!out)
        return 1;
    ARRAY_RESERVE(trace, size);
    while (trace->count + once <= size)
        bytes_put(trace, trace->items, once);
    trace->count -= 2;
    recording_header_put(&header, FORMAT_VERSION);
    fwrite(header.items, 1, header.count, out);
    snapshot->header.remark[0] = '\0';
    blob_send(snapshot, 1, (struct chunk_sink){write_chunk, out});
    write_chunk(out, index_encode_end(&end, 0));
    return fclose(out) != 0;
}

/* As ptxed does it: from files, through the section cache.  */
static struct pt_image *map_code(const struct pt_snapshot *snapshot)
{
    struct pt_image *image = pt_image_alloc(NULL);
    struct pt_image_section_cache *cache = pt_iscache_alloc(NULL);
    pt_iscache_set_limit(cache, UINT32_MAX);
    ARRAY_EACH (module, &snapshot->modules) {
        uint8_t *bytes = array_allocate((size_t)module->size, 1);
        const char *path = NULL;
        for (size_t at = 0; at < module->size; at += CODE_PAGE_BYTES)
            pt_snapshot_read_code(snapshot, module->base + at, bytes + at,
                                  MIN(CODE_PAGE_BYTES, (size_t)module->size - at));
        os_code_files.create(bytes, (size_t)module->size, &path);
        pt_image_add_cached(image, cache,
                            pt_iscache_add_file(cache, path, 0, module->size, module->base), NULL);
        free(bytes);
    }
    return image;
}

static uint64_t count_instructions(const struct pt_config *config, struct pt_image *image)
{
    struct pt_insn_decoder *decoder = pt_insn_alloc_decoder(config);
    struct pt_event event;
    struct pt_insn instruction;
    uint64_t count = 0;
    pt_insn_set_image(decoder, image);
    for (int status = pt_insn_sync_forward(decoder); status >= 0;) {
        if (status & pts_event_pending)
            status = pt_insn_event(decoder, &event, sizeof event);
        else
            count += (status = pt_insn_next(decoder, &instruction, sizeof instruction)) >= 0;
    }
    return count;
}

static uint64_t count_blocks(const struct pt_config *config, struct pt_image *image)
{
    struct pt_block_decoder *decoder = pt_blk_alloc_decoder(config);
    struct pt_event event;
    struct pt_block block;
    uint64_t count = 0;
    pt_blk_set_image(decoder, image);
    for (int status = pt_blk_sync_forward(decoder); status >= 0;) {
        if (status & pts_event_pending)
            status = pt_blk_event(decoder, &event, sizeof event);
        else if ((status = pt_blk_next(decoder, &block, sizeof block)) >= 0)
            count += block.ninsn;
    }
    return count;
}

int main(int count, char **arguments)
{
    struct pt_config config;
    if (count != 3 && count != 5)
        return 2;
    struct pt_snapshot *snapshot = load(arguments[2])->pt.snapshots.items[0];
    if (count == 5)
        return enlarge(snapshot, arguments[3], strtoul(arguments[4], NULL, 10) * MIB);
    pt_config_init(&config);
    config.begin = snapshot->trace.items;
    config.end = config.begin + snapshot->trace.count;
    struct pt_image *image = map_code(snapshot);
    clock_t started = clock();
    uint64_t ran =
        (strcmp(arguments[1], "blocks") == 0 ? count_blocks : count_instructions)(&config, image);
    printf("%" PRIu64 " %f\n", ran, (double)(clock() - started) / CLOCKS_PER_SEC);
    return 0;
}
