/* Opening files on a process's word. They are opened with its user's rights and not with root's, so
 * that it cannot have waketop read what it may not read itself. Everything here may block. */
#pragma once

#include "decode/support/basics.h"

enum { ROOT_PATH_BYTES = 32 };

struct process_owner {
    uint32_t uid, gid;
};

/* The ids with which a thread opens files. False, with `owner` unchanged, once it has ended. */
bool owner_read(uint32_t tid, struct process_owner *owner);
/* Gives "/proc/TID/root", if the thread is seen to have another root or other mounts than ours. */
bool owner_find_root(uint32_t tid, char root[ROOT_PATH_BYTES]);

/* Opens a place with O_PATH, which has no effect on what is there. No link leads out of the folder
 * `root`. Negative if it cannot. */
int owner_open_place(struct process_owner owner, const char *root, const char *path, int flags);
/* Opens a place for reading, if it is a regular file: a FIFO would block, and a device might act.
 * Either way it closes the place, which may be negative. */
int owner_open_file(struct process_owner owner, int place);
