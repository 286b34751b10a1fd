/* What /proc says of one process. */
#pragma once

#include "decode/support/basics.h"

#include <limits.h>

/* A thread of the process that still has its memory, or zero. Once the main thread has ended, /proc
 * shows none under the process's own id. */
uint32_t procfs_living_thread(uint32_t pid);
/* Opens a file about the process's memory, such as "maps", through such a thread. Negative, with
 * errno set, when it cannot. */
int procfs_open_memory(uint32_t pid, const char *name);
/* Opens the regular file that is mapped at `base`, and gives a path to it. That is `path` unless
 * the file was deleted or replaced, as by an upgrade, when only root can. Negative if it cannot. */
int procfs_open_module(uint32_t pid, const char *path, uint64_t base, char found[PATH_MAX]);
/* Reads the start of a file as text. False, and empty, when there is none. */
bool procfs_read(uint32_t pid, const char *name, char *text, size_t size);
/* The number after "KEY:" in a thread's status file, or -1. Of a list, it is the last. */
int64_t procfs_status_number(uint32_t tid, const char *key);

struct process_stat {
    char name[64];
    uint32_t parent_pid;
    uint64_t start_ticks; /* on the clock of procfs_now_ticks */
    uint64_t stack_end;   /* where its program's stack began; zero when we may not know */
};

/* False once the process has ended, even if it has not been waited for. */
bool procfs_read_stat(uint32_t pid, struct process_stat *stat);
uint64_t procfs_now_ticks(void);
/* The first process for which `matches` holds, or zero. */
uint32_t procfs_find(bool (*matches)(uint32_t pid, const void *context), const void *context);
/* Whether the process is seen to be in another namespace of this kind, such as "net", than ours. */
bool procfs_is_apart(uint32_t pid, const char *kind);
