/* Messages and saves behind an output that takes nothing: here, a pipe that is not yet being read.
 */
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/random_capture.h"
#include "tui/commands/recording_writer.h"
#include "tui/say.h"

#include <fcntl.h>
#include <unistd.h>

struct held_pipe {
    int ends[2];
    size_t filler_bytes;
    struct bytes got;
    uv_thread_t reader;
};

static void hold(struct held_pipe *held)
{
    *held = (struct held_pipe){0};
    assert_int_equal(pipe2(held->ends, O_NONBLOCK), 0);
    while (write(held->ends[1], "12345678", 8) == 8)
        held->filler_bytes += 8;
    fcntl(held->ends[0], F_SETFL, 0);
    fcntl(held->ends[1], F_SETFL, 0);
}

static void read_to_end(void *context)
{
    struct held_pipe *held = context;
    char block[4096];
    for (ssize_t size; (size = read(held->ends[0], block, sizeof block)) > 0;)
        bytes_put(&held->got, block, (size_t)size);
    ARRAY_REMOVE(&held->got, 0, held->filler_bytes);
    close(held->ends[0]);
}

static void let_go(struct held_pipe *held)
{
    assert_int_equal(uv_thread_create(&held->reader, read_to_end, held), 0);
}

static void await_end(struct held_pipe *held)
{
    close(held->ends[1]);
    uv_thread_join(&held->reader);
}

TEST(messages_that_pile_up_are_counted_and_the_newest_get_out)
{
    enum { SAID = WAITING_MESSAGE_LIMIT + 500 };
    struct held_pipe held;
    int real = dup(STDERR_FILENO);
    hold(&held);
    dup2(held.ends[1], STDERR_FILENO);
    say_without_waiting(true);
    for (int i = 1; i <= SAID; i++)
        say("message %d", i);
    let_go(&held);
    say_finish();
    dup2(real, STDERR_FILENO);
    await_end(&held);

    size_t shown = 0, left_out = 0;
    char last[64];
    bytes_put(&held.got, "", 1);
    const char *text = (const char *)held.got.items;
    for (const char *at = text; (at = strstr(at, "waketop: message ")); at++)
        shown++;
    for (const char *at = text; (at = strstr(at, "left out ")); at++)
        left_out += strtoul(at + strlen("left out "), NULL, 10);
    assert_in_range(shown, WAITING_MESSAGE_LIMIT, WAITING_MESSAGE_LIMIT + 1);
    assert_int_equal(shown + left_out, SAID);
    snprintf(last, sizeof last, "waketop: message %d\n", SAID);
    assert_string_equal(text + strlen(text) - strlen(last), last);
    ARRAY_FREE(&held.got);
    close(real);
}

struct save {
    struct model *model;
    struct recording_writer *recording;
    struct span unsaved;
};

static void rescue(void *context, struct span span)
{
    struct save *save = context;
    recording_writer_rescue_history(save->recording, &save->model->history, &save->unsaved,
                                    span.to_ns);
}

static void feed(void *context)
{
    struct save *save = context;
    if (save->recording->ended)
        uv_stop(save->recording->doorbell.loop);
    else if (recording_writer_take_history(save->recording, &save->model->history, &save->unsaved))
        recording_writer_finish(save->recording);
}

/* Saves all of the capture, of which the history forgets most, or cannot read back the first. */
static uint64_t save_into(struct held_pipe *held, const struct random_capture *capture,
                          bool is_damaged)
{
    uv_loop_t loop;
    struct save save = {model_create(&(struct model_settings){.history_bytes = 64 * MIB}), NULL,
                        ALL_TIME};
    struct history *history = &save.model->history;
    read_capture(&capture->file, (struct chunk_sink){model_take, save.model});
    if (is_damaged) {
        free(history->levels[0].items[0].events.bytes);
        history->levels[0].items[0].events.bytes = NULL;
    }
    hold(held);
    uv_loop_init(&loop);
    save.recording =
        recording_writer_start(&loop, &(struct output){.file = held->ends[1]},
                               &(struct recording_writer_settings){PACE_PULLED, {0}, feed, &save});
    recording_writer_take_facts(save.recording, &save.model->facts);
    history->on_forgetting = rescue;
    history->context = &save;
    history->pinned = (struct span){100 * NS_PER_S, 110 * NS_PER_S};
    history->limit_bytes = history_used_bytes(history) / 2;
    history_trim(history);
    assert_true(history->evicted_until_ns > history->pinned.to_ns);

    let_go(held);
    uv_run(&loop, UV_RUN_DEFAULT);
    await_end(held);
    uint64_t dropped_chunks = save.recording->dropped_chunks;
    recording_writer_free(save.recording);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    model_destroy(save.model);
    return dropped_chunks;
}

TEST(a_save_has_what_the_history_forgot_meanwhile_and_counts_what_it_lacks)
{
    uint64_t seed = 5;
    struct random_capture capture = random_capture(&seed, 600 * NS_PER_S);
    struct span span = {0, 599 * NS_PER_S};
    struct held_pipe held;
    assert_int_equal(save_into(&held, &capture, false), 0);
    struct model *saved = model_create(&(struct model_settings){.history_bytes = 64 * MIB});
    read_capture(&held.got, (struct chunk_sink){model_take, saved});
    assert_naive_figures(&capture, span,
                         report_figures(saved, model_figures(saved, span), REPORT_CSV));
    model_destroy(saved);
    ARRAY_FREE(&held.got);

    assert_int_equal(save_into(&held, &capture, true), 1);
    ARRAY_FREE(&held.got);
    random_capture_free(&capture);
}

RUN_TESTS(T(messages_that_pile_up_are_counted_and_the_newest_get_out),
          T(a_save_has_what_the_history_forgot_meanwhile_and_counts_what_it_lacks))
