/* What naming Linux's kernel takes, whether it runs or was recorded. */
#pragma once

#include "decode/image/frames.h"

#define KERNEL_NAME "kernel" /* as a module, of all that was not loaded later */

/* Whether a path is that of the kernel module's file, or is its name in brackets. */
bool kernel_module_is_at(const char *name, const char *path);
/* Names the outermost frame, or adds one. The kernel's own list has the last word on that, so that
 * a routine has the same name with debug files as without. */
void kernel_set_function(struct source_frames *frames, const char *function);
