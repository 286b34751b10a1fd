/* Opens a file or a pipe, and runs its reader off the loop. */
#pragma once

#include "sources/source.h"

/* Opens a trace or a recording that starts `offset` bytes into a file, and is known by its content;
 * "-" is standard input. Blocks until the first bytes have come. */
struct source *file_source_open(const struct source_host *host, const char *path, uint64_t offset,
                                const struct pt_settings *pt, struct fault *fault);
/* Before starting a recording that was opened by its index: check its chunks, deliver only
 * snapshots and new names. */
void file_source_only_verify(struct source *source);
