/* storm_recording SECONDS PERIODS_PER_S [QOS_CHANGES_PER_S] writes a synthetic recording of 8 CPUs
 * to stdout, far faster than it could be recorded. The rates are each CPU's. */
#include "decode/pipeline/pipeline.h"
#include "tests/support/check.h"
#include "views/model/recording_encoder.h"

#include <stdio.h>

enum { CPU_COUNT = 8, STATE_COUNT = 3 };

static void write_chunk(void *file, struct chunk chunk)
{
    fwrite(chunk.bytes, 1, chunk.size, file);
}

/* Idles for a random part of each slot. */
static void put_second(struct batch *batch, unsigned cpu, int64_t start_ns, int64_t slot_ns)
{
    static uint64_t seed = 1;
    for (int64_t at_ns = start_ns; at_ns + slot_ns <= start_ns + NS_PER_S; at_ns += slot_ns) {
        uint8_t state = (uint8_t)random_below(&seed, STATE_COUNT);
        int64_t enter_ns = at_ns + (int64_t)random_below(&seed, (uint64_t)slot_ns / 4);
        int64_t exit_ns = at_ns + slot_ns - 1 - (int64_t)random_below(&seed, (uint64_t)slot_ns / 2);
        event_add(&batch->events, EVENT_IDLE_ENTER, cpu, enter_ns)->idle_enter.state = state;
        event_add(&batch->events, EVENT_IDLE_EXIT, cpu, exit_ns)->idle_exit.state = state;
    }
}

static void put_changes(struct batch *batch, unsigned cpu, int64_t start_ns, int64_t count)
{
    static const struct hwp_request classes[] = {
        {0x7f002f04, 1, 21, 236, 101, 0, 51, 1, ENCODING_HWP, HWP_HAS_RAW | HWP_AUTONOMOUS},
        {0xff001404, 1, 21, 101, 101, 0, 101, 6, ENCODING_HWP, HWP_HAS_RAW | HWP_AUTONOMOUS}};
    static uint64_t seed = 2;
    for (int64_t i = 0; i < count; i++) {
        int64_t slot_ns = NS_PER_S / count;
        struct event *event =
            event_add(&batch->events, EVENT_HWP_REQUEST, CPU_COUNT + cpu,
                      start_ns + i * slot_ns + (int64_t)random_below(&seed, (uint64_t)slot_ns));
        event->about =
            (uint16_t)cpu; /* logged apart from the idle events, which keeps both in order */
        event->request = classes[i % 2];
    }
}

int main(int argument_count, char **arguments)
{
    int64_t seconds = argument_count >= 3 ? strtol(arguments[1], NULL, 10) : 0;
    int64_t rate = argument_count >= 3 ? strtol(arguments[2], NULL, 10) : 0;
    int64_t changes = argument_count > 3 ? strtol(arguments[3], NULL, 10) : 0;
    if (seconds < 1 || rate < 1 || rate > 1000000 || changes > 1000000) {
        fputs("usage: storm_recording SECONDS PERIODS_PER_S [QOS_CHANGES_PER_S] >FILE\n", stderr);
        return 2;
    }
    static struct recording_encoder encoder;
    static struct pipeline pipeline;
    struct batch batch = {0};
    encoder.out = (struct chunk_sink){write_chunk, stdout};
    recording_encoder_begin(&encoder);
    pipeline_init(&pipeline, (struct chunk_sink){recording_encoder_take, &encoder});
    pipeline_set_basis(&pipeline, BASIS_TRANSITIONS, "synthetic");
    for (unsigned cpu = 0; cpu < CPU_COUNT; cpu++) {
        struct event fact = event_make(FACT_CPU, cpu, 0);
        pipeline_declare_cpu(&pipeline, cpu);
        fact_put(&pipeline.facts, &fact, NULL);
    }
    for (int64_t second = 0; second < seconds; second++) {
        for (unsigned cpu = 0; cpu < CPU_COUNT; cpu++) {
            put_second(&batch, cpu, second * NS_PER_S, NS_PER_S / rate);
            put_changes(&batch, cpu, second * NS_PER_S, changes);
        }
        pipeline_add(&pipeline, &batch);
        pipeline_release(&pipeline, second * NS_PER_S);
    }
    pipeline_finish(&pipeline, seconds * NS_PER_S);
    recording_encoder_finish(&encoder);
    pipeline_free(&pipeline);
    batch_free(&batch);
    return fflush(stdout) != 0 || ferror(stdout);
}
