/* Where a command's result goes: a new file, a device, or standard output. */
#pragma once

#include "decode/support/fault.h"

#include <uv.h>

/* One of the first three. A file that is to be replaced stays until output_commit. */
enum output_mode {
    OUTPUT_NEW = 0,          /* refuses an existing file */
    OUTPUT_REPLACE_TEXT = 1, /* refuses one that may be a recording, a trace or a dump */
    OUTPUT_REPLACE = 2,
    /* Added to one of the last two: it has no name until committed, and every user may read it. */
    OUTPUT_PUBLIC = 4,
};

struct output {
    uv_file file;
    enum output_mode mode;
    bool is_regular; /* a file of ours, not a stream or a device */
    char *path;      /* NULL for standard output */
    char *draft;     /* the name that it has until committed, if that differs */
    bool has_lost_reader;
};

/* A NULL path, like "-", is standard output. */
bool output_open(struct output *output, const char *path, enum output_mode mode,
                 struct fault *fault);
/* Gives the file its name. Writing may go on afterwards. */
bool output_commit(struct output *output, struct fault *fault);
bool output_write(struct output *output, const void *data, size_t size, struct fault *fault);
/* The same for a long listing. When its reader has gone, as `head` does, that is false with no
 * fault. */
bool output_stream(struct output *output, const void *data, size_t size, struct fault *fault);
/* Commits, and waits until the disk has it. */
bool output_close(struct output *output, struct fault *fault);
/* For an output that was opened and then not needed: leaves the folder as it was found. */
void output_discard(struct output *output);
const char *output_name(const struct output *output);

bool output_is_same_file(const char *path, const char *other_path);
