/* What every command has: the libuv loop, one source, the signals that end it, and a COMMAND. */
#pragma once

#include "sources/source.h"
#include "tui/download_line.h"
#include "tui/options/options.h"

enum { QUIT_SIGNAL_LIMIT = 4 };

struct loop {
    uv_loop_t uv;
    const struct options *options;
    struct source_host host;
    struct source *source;
    const bool *done;
    uv_timer_t timeout;
    uv_prepare_t before_sleep;
    uint64_t sleeps;

    /* Called for Ctrl-C and its kin. Without it, they stop the source, but Ctrl-C first gives up
     * the names that a command is waiting for. */
    void (*on_quit_signal)(void *context);
    bool has_released_signals, was_interrupted;
    bool was_terminated; /* by more than Ctrl-C, so nobody may be there to ask again */
    uv_signal_t signals[QUIT_SIGNAL_LIMIT];

    /* Called when a download of symbols has moved. Without it, standard error tells of them. */
    void (*on_download)(void *context);
    bool is_quiet; /* or nothing does */
    uv_async_t download_bell;
    struct download_line download_line;
    bool is_downloading;
    uint64_t downloaded_ms;   /* when one was last seen to run; zero for never */
    uint64_t awaits_names_ms; /* since when the source has; zero while it does not */
    bool shows_wait_for_names;

    uv_process_t child;
    bool child_is_handle; /* false when an auxiliary collector started it */
    bool has_child, child_was_asked_to_end, child_has_ended;
    int64_t exit_status;
    int exit_signal;
};

/* `host.loop` is filled in. */
void loop_init(struct loop *loop, const struct options *options, struct source_host host);
/* Opens the file, or this machine, in place of any source that is open. */
bool loop_open_source(struct loop *loop, struct fault *fault);
/* Starts the source and the COMMAND, if any, whose standard streams are given; -1 is none. */
bool loop_start(struct loop *loop, const uv_file child_streams[3], struct fault *fault);
bool loop_child_runs(const struct loop *loop);
/* Runs until `*done`. */
void loop_run_until(struct loop *loop, const bool *done);
/* The same, but false once `limit_ms` have passed. */
bool loop_run_at_most(struct loop *loop, const bool *done, uint64_t limit_ms);
/* If the capture has ended, asks COMMAND to end too. Call it before waiting for any output. */
void loop_dismiss_child(struct loop *loop);
/* Does that, and lets a second Ctrl-C end the process at once, since the ending may block. */
void loop_release_signals(struct loop *loop);
/* Once the source is open: stops taking this signal as a request to end. */
void loop_leave_signal(struct loop *loop, int number);
/* Ends a COMMAND that still runs and says how it ended, and closes everything. */
void loop_close(struct loop *loop);

const char *loop_source_name(const struct loop *loop);
/* A report of the model, with what the loop knows filled in. */
struct report loop_report(const struct loop *loop, struct model *model,
                          const struct figures *figures);
