/* The socket on which programs that load the preloaded library announce themselves. Nothing waits
 * on it: a connection keeps until the next refresh, even past its process's end. */
#pragma once

#include "decode/support/array.h"
#include "sources/linux/heap/preload/shared.h"

struct listener {
    int socket;
    char name[WORD_LENGTH + 1], key[WORD_LENGTH + 1];
    ARRAY(int) callers; /* connected, but with nothing sent yet */
};

struct announcement {
    uint32_t pid, uid;
    enum obstacle obstacle;
    char program[NAME_BYTES];
    int arena_file; /* or negative; it is closed after the call */
};

struct announcement_sink {
    void (*take)(void *context, const struct announcement *announcement);
    void *context;
};

/* Sets errno when it fails. Close it either way. */
bool listener_open(struct listener *self);
/* Passes on what has come with the right key, oldest first. */
void listener_hear(struct listener *self, struct announcement_sink sink);
void listener_close(struct listener *self);
