/* What /proc says of one process. */
#pragma once

#include "decode/support/basics.h"

/* A thread of the process that still has its memory, or zero. Once the main thread has ended, /proc
 * shows none under the process's own id. */
uint32_t procfs_living_thread(uint32_t pid);
/* Opens a file about the process's memory, such as "maps", through such a thread. Negative, with
 * errno set, when it cannot. */
int procfs_open_memory(uint32_t pid, const char *name);
/* Reads the start of a file as text. False, and empty, when there is none. */
bool procfs_read(uint32_t pid, const char *name, char *text, size_t size);
/* The number after "KEY:" in a thread's status file, or -1. Of a list, it is the last. */
int64_t procfs_status_number(uint32_t tid, const char *key);
