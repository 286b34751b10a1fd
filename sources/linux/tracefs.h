/* Tracepoint ids and field offsets, which differ from kernel to kernel. */
#pragma once

#include "decode/perf/ring.h"

/* Returns tracefs's root folder, or a negative errno. Where it is not mounted, this makes a
 * detached mount, which no mount table shows and which goes with the descriptor; but never
 * under lockdown. */
int tracefs_open(int root);

/* Returns zero, or a negative errno: -ENOENT when this kernel lacks the tracepoint or a field. */
int tracefs_read_format(int tracefs, enum tracepoint tracepoint, struct tracepoint_format *format);
