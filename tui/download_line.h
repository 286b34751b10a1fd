/* Tells, on standard error, how the downloads of symbols stand. */
#pragma once

#include "decode/support/id_map.h"
#include "sources/symbols/progress.h"

/* A zeroed one is valid. */
struct download_line {
    struct id_map told; /* hashes of the files' names */
};

/* On a terminal, one line that rewrites itself; elsewhere, one line for each file. `hint` says what
 * Ctrl-C would do. With `awaits_names` the line stays between downloads. */
void download_line_show(struct download_line *line, const struct download_progress *progress,
                        bool awaits_names, const char *hint);
void download_line_close(struct download_line *line);
