/* Where work is handed to another thread. */
#include "decode/pt/tracer.h"
#include "sources/live/collector.h"
#include "tests/support/check.h"

struct pt_rig {
    uv_loop_t loop;
    uv_async_t doorbell;
    struct live_settings settings;
    struct collector_context context;
    void *collector;
    struct batch batch;
    unsigned chunks;
    struct live_request reply; /* to each chunk, if it has a kind */
};

static void take_chunk(void *context, struct chunk chunk)
{
    struct pt_rig *rig = context;
    (void)chunk;
    rig->chunks++;
    if (rig->reply.kind)
        pt_collector.serve(rig->collector, &rig->reply);
}

static void open_pt(struct pt_rig *rig)
{
    assert_int_equal(uv_loop_init(&rig->loop), 0);
    uv_async_init(&rig->loop, &rig->doorbell, NULL);
    rig->context = (struct collector_context){.loop = &rig->loop,
                                              .settings = &rig->settings,
                                              .sink = {take_chunk, rig},
                                              .doorbell = &rig->doorbell};
    rig->collector = pt_collector.open(&rig->context, &(struct fault){0});
    assert_non_null(rig->collector);
}

static void await_chunks(struct pt_rig *rig, unsigned count)
{
    while (rig->chunks < count) {
        uv_run(&rig->loop, UV_RUN_ONCE);
        pt_collector.poll(rig->collector, &rig->batch);
    }
}

static void close_pt(struct pt_rig *rig)
{
    pt_collector.close(rig->collector);
    batch_free(&rig->batch);
    uv_close((uv_handle_t *)&rig->doorbell, NULL);
    uv_run(&rig->loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&rig->loop), 0);
}

TEST(the_sink_of_pt_may_answer_with_a_request)
{
    struct pt_rig rig = {.reply = {REQUEST_PT_SIZE, .amount = DEFAULT_RING_BYTES}};
    open_pt(&rig);
    pt_collector.serve(rig.collector, &rig.reply);
    await_chunks(&rig, 3);
    assert_int_equal(rig.chunks, 3);
    close_pt(&rig);
}

RUN_TESTS(T(the_sink_of_pt_may_answer_with_a_request))
