/* The socket on which programs that load the preloaded library announce themselves.
 *
 * A thread takes each arena as it comes. Until then it counts against its user's limit on
 * descriptors in flight, past which that user's programs can pass none of their own. */
#pragma once

#include "decode/support/array.h"
#include "decode/support/fault.h"
#include "sources/linux/heap/preload/shared.h"

#include <uv.h>

struct announcement {
    uint32_t pid, uid, gid;
    enum obstacle obstacle;
    char program[NAME_BYTES];
    int arena_file; /* or negative */
};

struct announcements {
    struct announcement *items;
    size_t count, capacity;
};

struct listener {
    char name[WORD_LENGTH + 1], key[WORD_LENGTH + 1];

    /* The rest is its own. */
    int socket, tickets, stop_file;
    uv_thread_t thread;
    uv_sem_t begun;
    bool has_thread;
    uv_mutex_t lock;    /* over what follows */
    ARRAY(int) callers; /* connected, but with nothing sent yet */
    struct announcements heard;
    bool is_overrun;
};

/* Close it either way. */
bool listener_open(struct listener *self, struct fault *fault);
/* Lets the thread hear, once the command has started. Until then libuv closes descriptors in a way
 * that ThreadSanitizer does not see, which would take the reuse of their numbers for a race. */
void listener_begin(struct listener *self);
/* Replaces the list with all that has come with the right key, oldest first. The files are the
 * caller's. Returns false if some were lost, for want of descriptors. */
bool listener_take(struct listener *self, struct announcements *list);
void listener_close(struct listener *self);
