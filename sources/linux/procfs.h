/* What /proc says of one process. */
#pragma once

#include "decode/image/address.h"

#include <limits.h>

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

/* An executable part of an address space, as /proc or a perf record tells of it. */
struct code_mapping {
    struct address_range range;
    uint64_t file_offset;
    uint64_t header; /* where the file's first byte is mapped; zero if not known */
    uint64_t inode;
    int64_t made_unix_ns; /* zero if not known */
    const char *path;     /* as the kernel spells it, so also "/a (deleted)" or "[vdso]" */
};

struct code_mapping_sink {
    void (*take)(void *context, const struct code_mapping *mapping); /* it lasts for the call */
    void *context;
};

/* In order of address. */
void procfs_list_code(uint32_t pid, struct code_mapping_sink sink);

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
