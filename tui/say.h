/* Messages on standard error. They may quote file names and traces, so they are cleaned here.
 *
 * A thread writes them, since a paused terminal or a full pipe may hold a write for ever. Call
 * these from the main thread only. */
#pragma once

#include "decode/support/basics.h"

/* How many messages may wait for standard error. Beyond that the oldest go, and are counted. */
enum { WAITING_MESSAGE_LIMIT = 4096 };

/* "waketop: ..." and a newline. */
void say(const char *format, ...) PRINTF_LIKE(1, 2);
/* One line that each call overwrites, and the next `say` erases. Only on a terminal. */
void say_progress(const char *format, ...) PRINTF_LIKE(1, 2);
void say_progress_done(void);
/* Such a line about something that holds the command up. It stands in place of the other, and
 * outlasts a `say`, until it is given as "". */
void say_waiting(const char *text);
bool say_has_terminal(void);

/* While this is set, nothing here waits. Otherwise `say` and say_progress_done give standard error
 * a moment, so that what follows on standard output comes after them. */
void say_without_waiting(bool is_set);
/* Call before the process ends: waits until all is written, or after say_hurry, until it stalls. */
void say_finish(void);
/* The process has been asked to end. */
void say_hurry(void);
