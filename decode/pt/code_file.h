/* libipt keeps its cache of decoded blocks, which is worth a factor of several, only for code
 * that it reads from a named file. So a snapshot's code is written to one. */
#pragma once

#include "decode/pt/snapshot.h"

struct pt_image;

/* The temporary files that a program may lend for that. */
struct code_files {
    /* Returns a handle, or NULL. The path lasts as long. */
    void *(*create)(const void *bytes, size_t size, const char **path);
    void (*remove)(void *handle);
};

/* Call before any thread starts. */
void code_files_lend(const struct code_files *files);

struct code_file {
    void *handle;
    struct pt_image_section_cache *sections;
};

/* Adds the snapshot's code to the image, if files were lent and the trace is long enough. */
void code_file_open(struct code_file *file, const struct pt_snapshot *snapshot,
                    struct pt_image *image);
/* After the image has been freed. Takes a zeroed one. */
void code_file_close(struct code_file *file);
