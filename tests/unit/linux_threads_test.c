/* Where work is handed to another thread. */
#include "decode/pt/tracer.h"
#include "sources/live/collector.h"
#include "sources/symbols/symbols.h"
#include "tests/support/check.h"
#include "tui/commands/recording_writer.h"

#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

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

static struct rlimit usual_stack;

/* A thread's stack is as large as this limit, and no address space has room for that. */
static int forbid_threads(void **state)
{
    (void)state;
    return getrlimit(RLIMIT_STACK, &usual_stack) ||
           setrlimit(RLIMIT_STACK, &(struct rlimit){(rlim_t)1 << 60, usual_stack.rlim_max});
}

static int allow_threads(void **state)
{
    (void)state;
    return setrlimit(RLIMIT_STACK, &usual_stack);
}

static void assert_one_note(const struct bytes *facts, const char *part)
{
    struct reader reader = bytes_reader(facts);
    struct event fact;
    char text[TEXT_LIMIT_BYTES];
    assert_true(fact_next(&reader, &fact, text));
    assert_int_equal(fact.kind, FACT_NOTE);
    assert_contains(text, part);
    assert_int_equal(reader.left, 0);
}

TEST(pt_says_that_it_has_no_thread)
{
    struct pt_rig rig = {0};
    open_pt(&rig);
    pt_collector.serve(rig.collector, &(struct live_request){.kind = REQUEST_PT_SNAPSHOT});
    await_chunks(&rig, 1);
    assert_one_note(&rig.batch.facts, "cannot start a thread to trace: ");
    close_pt(&rig);
}

TEST(symbols_say_that_they_have_no_thread_and_are_not_awaited)
{
    struct symbols *symbols = symbols_open();
    struct bytes facts = {0};
    symbols_request(symbols, 7, 0x1000);
    symbols_request(symbols, 7, 0x2000);
    assert_true(symbols_await(symbols, true, NS_PER_S));
    symbols_take(symbols, &facts);
    assert_one_note(&facts, "cannot start a thread to read symbols: ");
    ARRAY_FREE(&facts);
    symbols_close(symbols);
}

static void stop_loop(void *loop)
{
    uv_stop(loop);
}

TEST(a_recording_without_a_thread_ends_with_a_fault_and_no_file)
{
    char folder[] = "/tmp/waketop-XXXXXX", path[64];
    uv_loop_t loop;
    struct output output;
    assert_non_null(mkdtemp(folder));
    snprintf(path, sizeof path, "%s/run.wtr", folder);
    assert_int_equal(uv_loop_init(&loop), 0);
    assert_true(output_open(&output, path, OUTPUT_NEW, &(struct fault){0}));
    struct recording_writer *writer = recording_writer_start(
        &loop, &output, &(struct recording_writer_settings){PACE_WAITED, {0}, stop_loop, &loop});
    recording_writer_take_facts(writer, &(struct fact_table){0});
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_true(writer->ended);
    assert_contains(writer->fault.text, "cannot start a thread to write the recording: ");
    assert_int_equal(rmdir(folder), 0);
    recording_writer_free(writer);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(uv_loop_close(&loop), 0);
}

#define WITHOUT_THREADS(name) cmocka_unit_test_setup_teardown(name, forbid_threads, allow_threads)

RUN_TESTS(T(the_sink_of_pt_may_answer_with_a_request),
          WITHOUT_THREADS(pt_says_that_it_has_no_thread),
          WITHOUT_THREADS(symbols_say_that_they_have_no_thread_and_are_not_awaited),
          WITHOUT_THREADS(a_recording_without_a_thread_ends_with_a_fault_and_no_file))
