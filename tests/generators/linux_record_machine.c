/* linux_record_machine FOLDER: writes a moment's recording of the machine whose sys/, proc/ and
 * dev/ lie in that folder. */
#include "sources/live/live.h"
#include "sources/source.h"
#include "tests/support/fake_registers.h"
#include "views/model/recording_encoder.h"

#include <stdio.h>

static void write_chunk(void *context, struct chunk chunk)
{
    fwrite(chunk.bytes, 1, chunk.size, context);
}

static void ignore_update(void *context)
{
    (void)context;
}

int main(int count, char **arguments)
{
    static struct recording_encoder encoder;
    struct fault fault = {0};
    uv_loop_t loop;
    if (count != 2)
        return 2;
    uv_loop_init(&loop);
    encoder.out = (struct chunk_sink){write_chunk, stdout};
    recording_encoder_begin(&encoder);
    struct source *source = live_open(
        &(struct source_host){
            .loop = &loop, .sink = {recording_encoder_take, &encoder}, .on_update = ignore_update},
        &(struct live_settings){.interval_ns = NS_PER_S,
                                .duration_ns = 10 * NS_PER_MS,
                                .collect = COLLECT_IDLE | COLLECT_HWP,
                                .root = arguments[1]},
        &fault);
    if (!source) {
        fprintf(stderr, "%s\n", fault.text);
        return 1;
    }
    source->operations->start(source);
    while (!source->ended)
        uv_run(&loop, UV_RUN_ONCE);
    source->operations->close(source);
    uv_run(&loop, UV_RUN_DEFAULT);
    recording_encoder_finish(&encoder);
    return uv_loop_close(&loop) != 0;
}
