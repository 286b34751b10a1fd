/* A small file of sysfs that is read at every refresh. Opening one costs several times as much as
 * reading it, so some are kept open. */
#pragma once

#include "decode/support/bytes.h"

/* Those of one collector. */
struct polled_files {
    int root;
    size_t room; /* for more to be kept open */
};

/* A zeroed one is valid. */
struct polled_file {
    int descriptor;
    bool is_kept;
};

/* Keeps up to so many open, unless descriptors are scarce. */
struct polled_files polled_file_plan(int root, size_t most);
/* Its first line, or "" and false. The path is used only if the file is not open or has been
 * replaced, as a CPU's files are when it has been offline. */
bool polled_file_read(struct polled_files *files, struct polled_file *file, char *out, size_t size,
                      const char *format, ...) PRINTF_LIKE(5, 6);
void polled_file_close(struct polled_files *files, struct polled_file *file);
