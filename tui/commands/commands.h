/* What the commands share. Each command returns an exit status, having said why if it failed. */
#pragma once

#include "sources/files/output.h"
#include "tui/loop.h"

/* Opens -o, or standard output. It never lets the result replace the input. With `may_replace` it
 * replaces an earlier text, and any other file only with --force. */
bool command_open_result(const struct options *options, bool may_replace, struct output *output,
                         struct fault *fault);
/* Writes text, and closes the output. */
bool command_deliver_text(struct output *output, const struct bytes *text, struct fault *fault);
/* A COMMAND's standard streams when there is no screen. */
void command_choose_child_streams(const struct options *options, uv_file streams[3]);
/* Shows how far a file has been read, once that has taken long enough to wonder. */
void command_show_reading(const struct loop *loop, uint64_t started_ms);
/* False when the file could not be read to its end. */
bool command_check_reading(const struct loop *loop, struct fault *fault);
bool command_fail_empty_window(const struct options *options, int64_t capture_ns,
                               struct fault *fault);
/* `file` is optional, and says whose they are. */
void command_say_warnings(const struct model *model, const char *file);
enum exit_status command_exit_status(const struct fault *fault);
